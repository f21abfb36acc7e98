package sender

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

const (
	// A flush of any size aims at this many round trips: few enough for a far
	// Redis, and small enough not to hold up the other jobs for long.
	flushTrips = 3

	// These bound the deltas that a flush puts into one shard's part of a trip.
	minBudget, maxBudget = 500, 8000

	// maxChecks bounds the marks that it checks there.
	maxChecks = 4096
)

// Flush is one request to send all earlier hits.
type Flush struct {
	audit  bool
	done   chan struct{}
	shards atomic.Int32 // that have yet to finish
	err    atomic.Pointer[error]
}

// Flush begins to send all hits so far. With audit it also checks every mark, and
// repairs what Redis has forgotten.
func (s *Sender) Flush(audit bool) *Flush {
	f := &Flush{audit: audit, done: make(chan struct{})}
	f.shards.Store(store.Shards)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.inboxes {
		s.inboxes[i].flushes = append(s.inboxes[i].flushes, f)
	}
	s.waiting = allShards
	s.startWorker()
	return f
}

// Wait returns the outcome of the flush.
func (f *Flush) Wait(ctx context.Context) error {
	if err := errs.Wait(ctx, f.done); err != nil {
		return err
	}
	return errs.Unavailable(f.Err())
}

// Err returns the first failure so far.
func (f *Flush) Err() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

// FlushErrors returns how many round trips have made a flush fail.
func (s *Sender) FlushErrors() int64 { return s.flushErrors.Load() }

// FlushedUntil returns the time before which all of this server's hits are in Redis.
func (s *Sender) FlushedUntil() int64 {
	until := s.parts[0].flushedUntil.Load()
	for i := range s.parts {
		until = min(until, s.parts[i].flushedUntil.Load())
	}
	return until
}

// StartAt sets FlushedUntil, before the first flush.
func (s *Sender) StartAt(now int64) {
	for i := range s.parts {
		s.parts[i].flushedUntil.Store(now)
	}
}

// flusher is the flush that is under way in one shard, if it has callers.
type flusher struct {
	callers  []*Flush
	began    int64
	trips    int
	budget   int
	maySeal  bool
	extended bool
	broken   map[*outbox.Stream]bool // failed by themselves, and wait for the next flush
	err      error
}

// begin comes before the other jobs' plans, so that it sees only what earlier trips left unsent.
func (f *flusher) begin(p *Part) {
	if len(f.callers) == 0 {
		return
	}
	if f.trips++; f.trips == 1 {
		f.began, _ = p.Shard.Buffer().Clock().Read()
		deltas := p.Shard.BeginFlush() * len(slices.Collect(p.Shard.Buffer().Layout().Levels()))
		for _, st := range p.Shard.Outbox.Due() {
			deltas += st.Backlog(flushTrips * maxBudget)
		}
		f.budget = max(minBudget, min(deltas/flushTrips+1, maxBudget))
		if slices.ContainsFunc(f.callers, func(c *Flush) bool { return c.audit }) {
			p.Shard.Outbox.CheckAll()
		}
	} else if f.trips > flushTrips {
		f.budget = min(2*f.budget, maxBudget) // keys have many slots each, or there is much to repair
	}
	f.maySeal = !f.backlog(p)
}

// backlog reports whether some batch that could be sent is not acknowledged.
func (f *flusher) backlog(p *Part) bool {
	return slices.ContainsFunc(p.Shard.Outbox.Due(), func(st *outbox.Stream) bool { return st.Behind() && !f.broken[st] })
}

func (f *flusher) seal(p *Part) {
	if f.maySeal {
		p.Shard.SealDue(f.budget)
		p.Shard.FinishSealing()
	}
}

func (f *flusher) offer(t *trip, p *Part) {
	if len(f.callers) == 0 {
		return
	}
	budget, checks := 2*f.budget, maxChecks // twice, for what the calls cost beside their deltas
	for _, st := range p.Shard.Outbox.Due() {
		switch behind := st.Behind(); {
		case f.broken[st]:
		case behind && budget > 0 && !slices.Contains(p.awaited, st):
			budget -= t.offer(p, st, budget)
		case !behind && checks > 0:
			checks -= t.offer(p, st, 0)
		}
	}
}

func (f *flusher) giveUp(st *outbox.Stream, err error) {
	if len(f.callers) == 0 {
		return
	}
	if f.broken == nil {
		f.broken = make(map[*outbox.Stream]bool)
	}
	f.broken[st], f.err = true, cmp.Or(f.err, err)
}

func (f *flusher) settle(t *trip, p *Part, serverErr error) {
	extended := f.extended
	if f.extended = false; len(f.callers) == 0 {
		return
	}
	unfinished := func(st *outbox.Stream) bool { return !f.broken[st] }
	if serverErr == nil && (extended || p.Shard.HasDue() || slices.ContainsFunc(p.Shard.Outbox.Due(), unfinished)) {
		return
	}
	err := cmp.Or(serverErr, f.err)
	if p.Shard.EndFlush(); err == nil {
		p.flushedUntil.Store(f.began)
	} else {
		t.failed++
	}
	for _, c := range f.callers {
		if err != nil {
			c.err.CompareAndSwap(nil, &err)
		}
		if c.shards.Add(-1) == 0 {
			t.ended = append(t.ended, c)
		}
	}
	*f = flusher{}
}
