package sender

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

// probeEvery is how often callers can have a Redis that is failing or slow tried again.
const probeEvery = 100 * time.Millisecond

// link is what the round trips to one server have shown. It gives no verdict on a
// slow server: each caller holds the delay against its own patience.
type link struct {
	failure     atomic.Pointer[failure] // of the last trip
	lastTook    atomic.Int64
	silentSince atomic.Int64 // when the first trip since the last answer began
	probing     atomic.Bool
	probedAt    atomic.Int64
}

type failure struct {
	err   error
	shard int
}

func (s *Sender) linkOf(shard int) *link { return &s.links[shard%len(s.links)] }

func (l *link) begin(parts []*Part, now time.Duration) {
	l.silentSince.CompareAndSwap(0, int64(now))
	for _, p := range parts {
		p.sentAt.Store(int64(now))
	}
}

func (l *link) end(t *trip, took time.Duration, notReady error) {
	l.silentSince.Store(0)
	var failed *failure
	for _, p := range t.parts {
		p.sentAt.Store(0)
		if err := t.serverError(p); err != nil && failed == nil {
			failed = &failure{err, p.index}
		}
	}
	switch {
	case notReady != nil:
		l.failure.Store(&failure{notReady, t.parts[0].index})
	case len(t.writes)+len(t.reads) > 0:
		l.failure.Store(failed)
		l.lastTook.Store(int64(took))
	}
}

// Failure returns the error of the last round trip to a shard's server.
func (s *Sender) Failure(shard int) error {
	if f := s.linkOf(shard).failure.Load(); f != nil {
		return f.err
	}
	return nil
}

// LastDelay returns how long the last round trip to a shard's server took.
func (s *Sender) LastDelay(shard int) time.Duration {
	return time.Duration(s.linkOf(shard).lastTook.Load())
}

// Delay is LastDelay, or how long Redis has now left a trip unanswered if that is longer.
func (s *Sender) Delay(shard int) time.Duration {
	l := s.linkOf(shard)
	return max(s.LastDelay(shard), s.since(l.silentSince.Load()), s.since(s.parts[shard].sentAt.Load()))
}

// LongestWait returns the age of the oldest round trip in flight.
func (s *Sender) LongestWait() (longest time.Duration) {
	for i := range s.parts {
		longest = max(longest, s.since(s.parts[i].sentAt.Load()))
	}
	return longest
}

func (s *Sender) since(elapsed int64) time.Duration {
	if elapsed == 0 {
		return 0
	}
	return s.elapsed() - time.Duration(elapsed)
}

// Probe has Failure and Delay brought up to date, unless that was just done.
func (s *Sender) Probe(shard int) {
	l := s.linkOf(shard)
	if at := l.probedAt.Load(); (at != 0 && s.since(at) < probeEvery) || l.probing.Swap(true) {
		return
	}
	l.probedAt.Store(int64(s.elapsed()))
	if f := l.failure.Load(); f != nil {
		shard = f.shard
	}
	s.Submit(shard, probe{l})
}

// probe repeats a write that failed, since a full Redis still answers reads.
type probe struct{ link *link }

func (probe) Plan(p *Part) {
	due := p.Shard.Outbox.Due()
	if i := slices.IndexFunc(due, (*outbox.Stream).Behind); i >= 0 {
		p.await(due[i])
		return
	}
	_, slot := p.Shard.Buffer().Clock().Read()
	p.ReadRaw([]store.Read{{Bucket: store.Bucket{Shard: p.index, Index: level.BucketOf(slot)}}})
}

func (j probe) Settle(*Part) bool {
	j.link.probing.Store(false)
	return true
}

func (j probe) Fail(p *Part, _ error) { j.Settle(p) }
