// Package sender gathers jobs into round trips to Redis. It knows how to flush
// a buffer, and nothing of what any other job is for.
//
// A shard is in one round trip at a time, which is what lets it trust each mark
// that it reads. Every trip serves all of a shard's jobs, so none can starve
// another, and those that come during one trip share the next.
package sender

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/store"
)

const (
	// To one server, more trips than eagerTrips are in flight only if they start
	// tripSpacing apart. So a near Redis gets large trips, and a far one no waiting.
	eagerTrips  = 2
	tripSpacing = time.Millisecond

	allShards = 1<<store.Shards - 1
)

// Job is work on one shard that needs Redis. Its methods are called under that
// shard's lock, and the jobs of a shard take their turns in order of arrival.
type Job interface {
	// Plan adds the job's commands to a round trip.
	Plan(*Part)

	// Settle takes the replies. Unless the job is done, it is planned again.
	Settle(*Part) (done bool)

	// Fail ends the job, planned or not, because Redis failed as a whole.
	Fail(*Part, error)
}

// Config describes a Sender. The last two are needed only if it writes.
type Config struct {
	Buffer *buffer.Buffer
	Store  *store.Store

	// Ready is called before each round trip, which fails with its error.
	Ready func() error

	// RolledBack is called, under a shard's lock, when Redis has forgotten a write.
	RolledBack func()

	// Flushed is called, under no lock, with the outcome of each Flush.
	Flushed func(error)
}

// Sender is safe for concurrent use. Its goroutines end after Close.
type Sender struct {
	cfg         Config
	links       []link // one, or on a cluster one for each shard
	parts       [store.Shards]Part
	started     time.Time
	accepted    atomic.Bool
	flushErrors atomic.Int64
	wake        chan struct{}

	mu            sync.Mutex
	inboxes       [store.Shards]inbox
	waiting, busy uint32 // a bit for each shard
	trips         int    // in flight
	holds         int
	lastStart     time.Duration
	starting      bool // a worker is on its way to take a trip
	idle          bool // one is waiting on wake
	closed        bool
}

// inbox is the work that has come since a shard's last trip began.
type inbox struct {
	jobs    []Job
	flushes []*Flush
}

// New returns a Sender with nothing to do.
func New(cfg Config) *Sender {
	s := &Sender{cfg: cfg, links: make([]link, 1), started: time.Now(), wake: make(chan struct{}, 1)}
	if cfg.Store.Clustered() {
		s.links = make([]link, store.Shards)
	}
	for i := range s.parts {
		s.parts[i].index = i
	}
	return s
}

// Submit queues a job. The caller may hold the shard's lock.
func (s *Sender) Submit(shard int, job Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inboxes[shard].jobs = append(s.inboxes[shard].jobs, job)
	s.waiting |= 1 << shard
	s.startWorker()
}

// Hold keeps a round trip from being started for new jobs until Release, so that they share one.
func (s *Sender) Hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds++
}

// Release ends a Hold.
func (s *Sender) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds--
	s.startWorker()
}

// Close lets the goroutines end. Jobs that come later are still done.
func (s *Sender) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.idle {
		s.idle, s.starting = false, true
		s.wake <- struct{}{}
	}
}

// Accepted reports whether Redis has ever taken a write.
func (s *Sender) Accepted() bool { return s.accepted.Load() }

func (s *Sender) elapsed() time.Duration { return time.Since(s.started) + 1 } // never 0

// next returns the shards of the round trip that can start now. It needs mu.
func (s *Sender) next() uint32 {
	ready := s.waiting &^ s.busy
	switch {
	case len(s.links) > 1:
		return ready & -ready // each shard goes alone, so that a dead primary stalls only its own
	case ready != 0 && s.trips >= eagerTrips && s.elapsed()-s.lastStart < tripSpacing:
		return 0
	}
	return ready
}

// startWorker needs mu.
func (s *Sender) startWorker() {
	if s.starting || s.holds > 0 || s.next() == 0 {
		return
	}
	if s.starting = true; s.idle {
		s.idle = false
		s.wake <- struct{}{}
	} else {
		go s.work()
	}
}

// work makes round trips while any can start. One worker then stays, since a new
// goroutine would have to grow its stack for go-redis.
func (s *Sender) work() {
	t := trip{sender: s}
	defer t.endContext()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.starting = false; ; {
		if shards := s.next(); shards != 0 {
			s.take(&t, shards)
			s.mu.Unlock()
			if t.run(); len(t.parts) > 1 {
				runtime.Gosched() // lets the callers that it answered come back in time for the next trip
			}
			s.mu.Lock()
			s.release(&t)
			continue
		}
		if s.idle || s.closed {
			return
		}
		s.idle = true
		s.mu.Unlock()
		<-s.wake
		s.mu.Lock()
		s.starting = false
	}
}

func (s *Sender) take(t *trip, shards uint32) {
	s.waiting, s.busy = s.waiting&^shards, s.busy|shards
	s.trips, s.lastStart = s.trips+1, s.elapsed()
	for t.parts = t.parts[:0]; shards != 0; shards &= shards - 1 {
		i := bits.TrailingZeros32(shards)
		p, in := &s.parts[i], &s.inboxes[i]
		p.jobs = append(p.jobs, in.jobs...)
		clear(in.jobs)
		if in.jobs = in.jobs[:0]; len(p.flush.callers) == 0 {
			p.flush.callers, in.flushes = in.flushes, nil
		}
		t.parts = append(t.parts, p)
	}
	s.startWorker()
}

func (s *Sender) release(t *trip) {
	s.trips--
	for _, p := range t.parts {
		s.busy &^= 1 << p.index
		if len(p.jobs)+len(p.flush.callers)+len(s.inboxes[p.index].flushes) > 0 {
			s.waiting |= 1 << p.index
		}
	}
}
