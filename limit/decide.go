package limit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/health"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/limit/internal/queue"
)

// maxRounds bounds the round trips of a call whose refusals keep proving unfounded.
const maxRounds = 12

// request is a Request with its Limiter, and with the Decision so far. Once it has a
// Failure, OnOutage decides it.
type request struct {
	queue.Request
	limiter  *Limiter
	decision Decision
	sent     bool // in the call's current round
}

func (l *Limiter) newRequest(key string, n int64) *request {
	r, ok := l.desk.requests.Get().(*request)
	if !ok {
		r = new(request)
	}
	r.limiter = l
	l.desk.queues.Prepare(&r.Request, l.rules, key, n)
	return r
}

func (r *request) recycle() {
	if d := r.limiter.desk; r.Clear() {
		r.limiter, r.decision = nil, Decision{}
		d.requests.Put(r)
	}
}

func (r *request) await(ctx context.Context, wait time.Duration) {
	l := r.limiter
	switch r.Await(ctx, wait); {
	case r.Failure == nil && r.Admission.Made():
		l.fill(&r.decision, &r.Verdict, r.N)
	case r.Failure == nil:
		l.fill(&r.decision, &r.Verdict, 0)
	case errors.Is(r.Failure, queue.ErrLate):
		l.lateAt.Store(int64(l.desk.node.Age()))
	}
}

func (r *request) settle(commit bool) {
	if r.Settle(commit) {
		r.decision.Remaining += r.N
	}
	r.decision.admission = r.Admission
}

// call is requests that pass together or not at all.
type call []*request

// decide runs a call to its end, which leaves each request with its decision.
//
// Most calls reserve, find room and commit, in one round trip. A call that memory
// shows no room for looks first. One that is refused cancels and looks again, since
// the hits in its way may have been reservations that were refused too.
func decide(ctx context.Context, c call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for i, r := range c {
		if !r.limiter.desk.node.Enter() {
			c[:i].leave()
			return aggregator.ErrClosed
		}
	}
	defer c.leave()
	began := c.age()
	if err := c.run(ctx, began); err != nil {
		return err
	}
	latency := c.age() - began
	for _, r := range c {
		if r.decision.Latency = latency; r.decision.Degraded {
			r.limiter.desk.node.Health().Add(health.Degraded, 1, r.Failure)
		}
	}
	return nil
}

// age is the call's clock, which is quicker to read than the time of day.
func (c call) age() time.Duration { return c[0].limiter.desk.node.Age() }

func (c call) leave() {
	for _, r := range c {
		r.limiter.desk.node.Leave()
	}
}

func (c call) run(ctx context.Context, began time.Duration) error {
	var (
		looksOwed, roomSeen, cancels int
		refused                      bool // by the last round
	)
	for round := 1; ; round++ {
		reserve := !refused && c.claim(roomSeen >= 2)
		answered := c.trip(ctx, reserve)
		if refused && !answered && c.refused() {
			return nil // a refusal from Redis stands, even unconfirmed
		}
		if err := c.decideFailed(ctx, reserve); err != nil {
			c.settle(false)
			return err
		}
		refused = c.refused()
		onlyLooks := !slices.ContainsFunc(c, func(r *request) bool { return r.N > 0 })
		if !refused && (reserve || (onlyLooks && answered)) {
			c.settle(true)
			return nil
		}
		c.settle(false)
		switch {
		case !refused:
			roomSeen, looksOwed = roomSeen+1, 0
			c.backOff(ctx, cancels, (c.age()-began)/time.Duration(round))
			continue
		case reserve && !onlyLooks:
			// By a second look, those who raced this call for its other keys have cancelled too.
			cancels, looksOwed = cancels+1, min(len(c), 2)
		default:
			looksOwed--
		}
		if c.refusedForGood(looksOwed > 0) || round >= maxRounds || c.age()-began > c[0].limiter.patience() {
			return nil
		}
	}
}

func (c call) refused() bool {
	return slices.ContainsFunc(c, func(r *request) bool { return !r.decision.Allowed })
}

// claim reports whether all requests that Redis can answer have made their claim.
func (c call) claim(regardless bool) bool {
	for _, r := range c {
		if r.Failure == nil {
			r.Failure = r.outage()
		}
		if r.Failure == nil && !r.Claim(regardless) {
			return false
		}
	}
	return true
}

// trip takes the requests to Redis together, and reports whether it answered all.
func (c call) trip(ctx context.Context, reserve bool) (answered bool) {
	answered = true
	if len(c) > 1 {
		c.eachSender((*sender.Sender).Hold)
	}
	for _, r := range c {
		if r.Failure == nil {
			r.Failure = r.outage()
		}
		if r.sent = r.Failure == nil; r.sent {
			r.Submit(reserve)
		}
	}
	if len(c) > 1 {
		c.eachSender((*sender.Sender).Release)
	}
	var sent time.Duration
	if len(c) > 1 {
		sent = c.age()
	}
	for i, r := range c {
		if r.sent {
			wait := r.limiter.patience()
			if i > 0 {
				wait -= c.age() - sent
			}
			r.await(ctx, wait)
		}
		answered = answered && r.Failure == nil
	}
	return answered
}

func (c call) eachSender(visit func(*sender.Sender)) {
	for _, r := range c {
		visit(r.limiter.desk.sender)
	}
}

// decideFailed has OnOutage decide the requests that Redis did not answer.
func (c call) decideFailed(ctx context.Context, reserve bool) error {
	for _, r := range c {
		if r.Failure == nil {
			continue
		}
		if err := cmp.Or(ctx.Err(), r.fatal()); err != nil {
			return err
		}
		r.settle(false) // it may have made a claim
		r.byPolicy(reserve)
	}
	return nil
}

func (c call) settle(commit bool) {
	for _, r := range c {
		r.settle(commit)
	}
}

// refusedForGood reports whether another look could not change the answer.
func (c call) refusedForGood(lookOwed bool) (final bool) {
	for _, r := range c {
		switch {
		case r.decision.Allowed:
		case r.decision.Degraded:
			return true
		case r.Vague:
			return false
		case r.Firm:
			final = !lookOwed
		}
	}
	return final
}

// backOff lets one of two calls that have refused each other go first.
func (c call) backOff(ctx context.Context, cancels int, trip time.Duration) {
	if cancels == 0 || len(c) == 1 && cancels == 1 {
		return
	}
	pause := time.NewTimer(c[0].limiter.desk.node.Jitter(trip << min(cancels, 3)))
	defer pause.Stop()
	select {
	case <-pause.C:
	case <-ctx.Done():
	}
}
