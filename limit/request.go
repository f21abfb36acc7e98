package limit

import (
	"context"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/store"
)

// request is one key's part in a call that needs Redis. It makes one or more round
// trips, each to reserve its hits or only to look. While it is queued, the shard's
// lock guards it.
type request struct {
	limiter *Limiter
	key     string
	shard   int
	n       int64
	joint   bool // other keys can refuse the call
	details []detail

	state    requestState
	usage    *usage // that its hits are noted in
	stamp    buffer.Stamp
	answered chan struct{}
	timer    *time.Timer
	sent     bool // in the call's current round
	orphaned bool // the queue may still hold it

	// The outcome of its last round trip.
	decision Decision
	firm     bool  // a refusal does not depend on this server's other calls
	vague    bool  // its ResetAt may be too late
	failure  error // Redis is away, and OnOutage decides from now on
}

type requestState uint8

const (
	idle      requestState = iota
	looking                // queued, to read only
	waiting                // to be reserved
	reserved               // its hits are counted, and not yet judged
	undecided              // they fit, and the other keys have yet to
)

func (d *desk) newRequest(l *Limiter, key string, n int64) *request {
	r, ok := d.requests.Get().(*request)
	if !ok {
		r = &request{answered: make(chan struct{}, 1)}
	}
	r.limiter, r.key, r.shard, r.n = l, key, store.ShardOf(key), n
	return r
}

func (d *desk) recycle(r *request) {
	if !r.orphaned {
		*r = request{answered: r.answered, timer: r.timer}
		d.requests.Put(r)
	}
}

// enter moves the request to another state, and its hits to that state's tally.
func (r *request) enter(state requestState, u *usage) {
	if tally := r.tally(); tally != nil {
		*tally -= r.n
	}
	r.state, r.usage = state, u
	if tally := r.tally(); tally != nil {
		*tally += r.n
	}
}

func (r *request) tally() *int64 {
	switch r.state {
	case waiting:
		return &r.usage.waiting
	case reserved:
		return &r.usage.unjudged
	case undecided:
		return &r.usage.undecided
	default:
		return nil
	}
}

// claim notes that the request is about to reserve, unless memory shows no room
// for it. Hits that are reserved in vain could get other calls refused.
func (r *request) claim(regardless bool) bool {
	l := r.limiter
	s := l.desk.buffer.Lock(r.shard)
	defer s.Unlock()
	u := l.usageOf(s, s.Entry(r.key))
	now, slot := l.desk.clock.Read()
	u.use(now, slot)
	for i, tick := 0, l.desk.clock.TickOf(now); i < len(l.rules) && !regardless; i++ {
		if rule := &l.rules[i]; u.since(rule.first(tick))+u.waiting+r.n > rule.Max {
			return false
		}
	}
	if r.n > 0 {
		r.enter(waiting, u)
	}
	return true
}

// submit queues the request: to reserve if it may and has made its claim, and else to look.
func (r *request) submit(reserve bool) {
	d := r.limiter.desk
	s := d.buffer.Lock(r.shard)
	defer s.Unlock()
	if !reserve || r.state != waiting {
		r.enter(looking, nil)
	}
	d.queues[r.shard].add(s, r)
}

// await waits for the answer. If none comes in time, the request fails.
func (r *request) await(ctx context.Context, wait time.Duration) {
	select {
	case <-r.answered:
		return
	default:
	}
	if r.timer == nil {
		r.timer = time.NewTimer(wait)
	} else {
		r.timer.Reset(wait)
	}
	defer r.timer.Stop()
	var err error
	select {
	case <-r.answered:
		return
	case <-ctx.Done():
		err = ctx.Err()
	case <-r.timer.C:
		err = errLate
		r.limiter.lateAt.Store(int64(r.limiter.desk.node.Age()))
	}
	s := r.limiter.desk.buffer.Lock(r.shard)
	if r.queued() {
		r.fail(s, err)
		r.orphaned = true
	}
	s.Unlock()
	<-r.answered
}

func (r *request) queued() bool { return r.state != idle && r.state != undecided }

func (r *request) answer(state requestState) {
	r.enter(state, r.usage)
	r.answered <- struct{}{}
}

// fail cancels the reservation, if it was made, whether or not Redis has it.
func (r *request) fail(s *buffer.Shard, err error) {
	if r.state == reserved {
		r.limiter.desk.queues[r.shard].change(s, adjustment{key: r.key, stamp: r.stamp, n: -r.n})
	}
	r.failure = err
	r.answer(idle)
}

// settle ends a request's part in a round of reservations: it commits or cancels
// its hits, or gives up its claim.
func (r *request) settle(commit bool) {
	if r.state == idle && (commit || r.decision.admission.limiter == nil) {
		return
	}
	s := r.limiter.desk.buffer.Lock(r.shard)
	defer s.Unlock()
	r.enter(idle, nil)
	if a := &r.decision.admission; !commit && a.limiter != nil {
		a.setCost(s, 0, true)
		r.decision.Remaining, *a = r.decision.Remaining+r.n, admission{}
	}
}
