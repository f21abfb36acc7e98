package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/limit/internal/usage"
	"github.com/hitring/hitring/limit/internal/window"
	"github.com/hitring/hitring/store"
)

// ErrLate is the Failure of a request that Redis did not answer in time.
var ErrLate = errors.New("no reply within the Timeout")

// Request is one key's part in a call that needs Redis. It makes one or more round
// trips, each to reserve its hits or only to look. From Submit until Await returns,
// the shard's lock guards it.
type Request struct {
	Rules *window.Set
	Key   string
	Shard int
	N     int64
	Joint bool // other keys can refuse the call

	// The outcome of its last round trip.
	Verdict   window.Verdict
	Admission Admission
	Firm      bool  // a refusal does not depend on this server's other calls
	Vague     bool  // its Reset may be too late
	Failure   error // Redis did not answer

	queue    *queue
	details  []window.Detail
	state    requestState
	usage    *usage.Usage // that its hits are noted in
	stamp    buffer.Stamp
	answered chan struct{}
	timer    *time.Timer
	orphaned bool // the queue may still hold it
}

type requestState uint8

const (
	idle      requestState = iota
	looking                // queued, to read only
	waiting                // to be reserved
	reserved               // its hits are counted, and not yet judged
	undecided              // they fit, and the other keys have yet to
)

// Prepare makes a Request that is new or cleared one for n hits on a key.
func (qs *Queues) Prepare(r *Request, rules *window.Set, key string, n int64) {
	if r.answered == nil {
		r.answered = make(chan struct{}, 1)
	}
	r.Rules, r.Key, r.Shard, r.N = rules, key, store.ShardOf(key), n
	r.queue = &qs.shards[r.Shard]
}

// Clear readies a settled Request for another call, if it can be used again.
func (r *Request) Clear() (reusable bool) {
	if r.orphaned {
		return false
	}
	*r = Request{answered: r.answered, timer: r.timer}
	return true
}

func (r *Request) lock() *buffer.Shard { return r.queue.all.buffer.Lock(r.Shard) }

// enter moves the request to another state, and its hits to that state's tally.
func (r *Request) enter(state requestState, u *usage.Usage) {
	if tally := r.tally(); tally != nil {
		*tally -= r.N
	}
	r.state, r.usage = state, u
	if tally := r.tally(); tally != nil {
		*tally += r.N
	}
}

func (r *Request) tally() *int64 {
	switch r.state {
	case waiting:
		return &r.usage.Waiting
	case reserved:
		return &r.usage.Unjudged
	case undecided:
		return &r.usage.Undecided
	default:
		return nil
	}
}

// Claim notes that the request is about to reserve, unless memory shows no room
// for it. Hits that are reserved in vain could get other calls refused.
func (r *Request) Claim(regardless bool) bool {
	s, c := r.lock(), r.queue.all.clock
	defer s.Unlock()
	u := usage.Of(r.Rules, s, s.Entry(r.Key))
	now, slot := c.Read()
	if u.Use(now, slot); !regardless && !u.Fits(r.Rules, c.TickOf(now), r.N) {
		return false
	}
	if r.N > 0 {
		r.enter(waiting, u)
	}
	return true
}

// Submit queues the request: to reserve if it may and has made its claim, and else to look.
func (r *Request) Submit(reserve bool) {
	s := r.lock()
	defer s.Unlock()
	if !reserve || r.state != waiting {
		r.enter(looking, nil)
	}
	r.queue.add(s, r)
}

// Await waits for the answer. If none comes in time, the request fails.
func (r *Request) Await(ctx context.Context, wait time.Duration) {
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
		err = cmp.Or(ctx.Err(), ErrLate)
	}
	s := r.lock()
	if r.queued() {
		r.fail(s, err)
		r.orphaned = true
	}
	s.Unlock()
	<-r.answered
}

func (r *Request) queued() bool { return r.state != idle && r.state != undecided }

func (r *Request) answer(state requestState) {
	r.enter(state, r.usage)
	r.answered <- struct{}{}
}

// fail cancels the reservation, if it was made, whether or not Redis has it.
func (r *Request) fail(s *buffer.Shard, err error) {
	if r.state == reserved {
		r.queue.change(s, adjustment{key: r.Key, stamp: r.stamp, n: -r.N})
	}
	r.Failure = err
	r.answer(idle)
}

// Settle ends a request's part in a round of reservations: it commits or cancels
// its Admission, or gives up its claim.
func (r *Request) Settle(commit bool) (cancelled bool) {
	cancelled = !commit && r.Admission.Made()
	if r.state == idle && !cancelled {
		return false
	}
	s := r.lock()
	defer s.Unlock()
	if r.enter(idle, nil); cancelled {
		r.Admission.setCost(s, 0, true)
		r.Admission = Admission{}
	}
	return cancelled
}
