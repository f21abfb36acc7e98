package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

// lane carries some shards' traffic to Redis, one exchange at a time. That
// order is what lets it trust each mark that it reads, and callers who arrive
// during one exchange share the next.
type lane struct {
	engine *Engine
	shards []*shard
	wake   chan struct{}

	through  atomic.Int64 // every hit from before this time is in Redis
	down     atomic.Bool  // the last exchange failed or is overdue
	patience atomic.Int64 // if it was overdue, the timeout that an exchange now has to beat

	mu      sync.Mutex
	running bool
	inbox   inbox
}

// inbox is the work that has come since the lane last looked.
type inbox struct {
	round   *round
	errands []*errand
	refresh bool // bring the watched views up to date
	ping    bool // find out whether Redis is back
}

// round is one flush of a lane. It takes as many exchanges as it needs.
type round struct {
	audit bool // also check every mark
	done  chan struct{}
	err   error

	began   int64                   // on Redis's clock; 0 if that was not known
	started bool                    // the dirty entries have become due
	broken  map[*outbox.Stream]bool // failed by themselves, and wait for the next round
}

// post changes the inbox and sees that the lane will look at it.
func (l *lane) post(change func(*inbox)) {
	l.mu.Lock()
	change(&l.inbox)
	if !l.running {
		l.running = true
		go l.run()
	}
	l.mu.Unlock()
	signal(l.wake)
}

// flush returns a round that has not begun, and so covers every hit until now.
func (l *lane) flush(audit bool) (r *round) {
	l.post(func(in *inbox) {
		if in.round == nil {
			in.round = &round{done: make(chan struct{})}
		}
		r = in.round
		r.audit = r.audit || audit
	})
	return r
}

func (l *lane) run() {
	x := exchange{lane: l, engine: l.engine}
	for l.collect(&x) {
		x.run()
	}
}

// collect waits for work and hands it to x. It is false once the engine is
// closed and there is none; a later post starts the lane again.
func (l *lane) collect(x *exchange) bool {
	for {
		l.mu.Lock()
		in := &l.inbox
		if x.round == nil {
			x.round, in.round = in.round, nil
		}
		n := min(len(in.errands), max(0, store.MaxFields-len(x.errands)))
		x.errands = append(x.errands, in.errands[:n]...)
		left := copy(in.errands, in.errands[n:])
		clear(in.errands[left:])
		x.refresh, x.ping = in.refresh, in.ping
		in.errands, in.refresh, in.ping = in.errands[:left], false, false
		busy := x.round != nil || len(x.errands) > 0 || x.refresh || x.ping || x.reloading
		if l.running = busy || !l.engine.closed.Load(); busy || !l.running {
			l.mu.Unlock()
			return busy
		}
		l.mu.Unlock()
		<-l.wake
	}
}

// begin starts a round, and reports whether it has anything to do. Without
// Redis's clock it can only tell that much.
func (l *lane) begin(r *round) (work bool) {
	e := l.engine
	r.started = e.presence.joined.Load()
	synced := e.presence.synced.Load()
	now, slot := e.clock.Read()
	if synced {
		r.began = now
	}
	for _, s := range l.shards {
		s.mu.Lock()
		if r.started {
			s.outbox.Expire(store.BucketOf(e.oldestKept(slot)))
			s.due, s.dirty, s.grown = s.dirty, nil, 0
		}
		if r.audit {
			s.outbox.CheckAll()
		}
		work = work || len(s.due)+len(s.dirty)+len(s.outbox.Due()) > 0
		s.mu.Unlock()
	}
	return work
}

func (l *lane) end(r *round) {
	if r.err != nil {
		l.engine.health.flushErrors.Add(1)
		for _, s := range l.shards {
			s.mu.Lock()
			s.abandonRoundLocked()
			s.mu.Unlock()
		}
	} else if r.began != 0 {
		l.through.Store(r.began)
	}
	l.engine.health.report(l, r.err)
	close(r.done)
}

// flushLanes begins a round on every lane.
func (e *Engine) flushLanes(audit bool) []*round {
	rounds := make([]*round, len(e.lanes))
	for i, l := range e.lanes {
		rounds[i] = l.flush(audit)
	}
	return rounds
}

// awaitRounds waits for all the rounds and returns the first failure.
func awaitRounds(ctx context.Context, rounds []*round) (first error) {
	for _, r := range rounds {
		if err := wait(ctx, r.done); err != nil {
			return err
		}
		if first == nil {
			first = r.err
		}
	}
	return unavailable(first)
}
