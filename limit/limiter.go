// Package limit enforces rate limits across servers, over true sliding windows
// and periods of the calendar, on an aggregator.Counter.
//
// Admitted hits are ordinary hits of that Counter, so Count, Series and Top
// report on them. Refused ones do not stay counted.
package limit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unique"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/ring"
)

// ErrTooLarge is an n above some rule's Max, which can never pass. It is also an
// aggregator.ErrInvalid, and comes with a Decision that names the Rule.
var ErrTooLarge = fmt.Errorf("%w: n can never fit", aggregator.ErrInvalid)

// Limiter decides whether a key may have more hits. Most callers want only Allow.
//
// An exact decision reserves the hits in Redis, reads the windows, and cancels the
// reservation if one is over. Whoever came first is seen by all who came later, so
// the fleet never admits more than Max. Concurrent calls share a round trip.
//
// A Limiter is safe for concurrent use, and lives as long as its Counter.
type Limiter struct {
	desk     *desk
	cfg      Config
	rules    []rule
	smallest *rule // by Max
	slack    int64 // hits that the fleet may admit unseen
	short    bool  // some rule is
	sliding  bool  // the same

	fineSlots int64  // for which its short rules need the fine level
	name      string // of its lines, if it is Wait's

	// shape is equal for limiters whose rules differ only in Max. They read the
	// same slots, and share what memory knows of a key.
	shape unique.Handle[string]

	lateAt atomic.Int64 // the Counter's age when Redis was last too slow for this Limiter

	lastPlan atomic.Pointer[readPlan]
	lastAnd  atomic.Pointer[pairing]
	forWait  atomic.Pointer[Limiter]
}

func newLimiter(d *desk, rules []rule, cfg Config) *Limiter {
	l := &Limiter{desk: d, cfg: cfg, rules: rules, smallest: &rules[0]}
	reaches := make([]string, len(rules))
	for i := range rules {
		r := &rules[i]
		if r.Max < l.smallest.Max {
			l.smallest = r
		}
		if r.short() {
			l.fineSlots = max(l.fineSlots, r.steps/clock.Ticks+1)
		}
		reaches[i], l.short, l.sliding = r.reach(), l.short || r.short(), l.sliding || r.calendar == nil
	}
	slices.Sort(reaches)
	l.shape = unique.Make(strings.Join(slices.Compact(reaches), ","))
	return l
}

// Counter returns the Counter that holds the Limiter's counts.
func (l *Limiter) Counter() *aggregator.Counter { return (*aggregator.Counter)(l.desk.node) }

// Slack returns the Slack of its Config.
func (l *Limiter) Slack() float64 { return l.cfg.Slack }

// Allow admits and counts n hits if every rule has room for them all. With n = 0
// it only looks, and is Allowed if one hit would be.
//
// An outage is no error: the decision follows OnOutage and is Degraded. The errors
// are a bad key or n, ErrTooLarge, a Counter that is closed or that Redis has only
// ever refused, and the end of ctx. With any of them nothing is counted.
func (l *Limiter) Allow(ctx context.Context, key string, n int64) (d Decision, err error) {
	err = l.allow(ctx, &d, key, n)
	if l.cfg.Observe != nil {
		l.cfg.Observe(ctx, key, d, err)
	}
	return d, err
}

// Peek returns the decision that a call for one hit would get, with the room as it
// is. It counts nothing, and Observe does not hear of it.
func (l *Limiter) Peek(ctx context.Context, key string) (d Decision, err error) {
	err = l.allow(ctx, &d, key, 0)
	d.admission = admission{}
	return d, err
}

func (l *Limiter) allow(ctx context.Context, d *Decision, key string, n int64) error {
	if decided, err := l.withoutRedis(d, key, n, true); decided || err != nil {
		return err
	}
	r := l.desk.newRequest(l, key, n)
	err := decide(ctx, []*request{r})
	if err == nil {
		*d = r.decision
	}
	l.desk.recycle(r)
	return err
}

// withoutRedis checks a call, and decides it if the rules alone or memory can.
func (l *Limiter) withoutRedis(d *Decision, key string, n int64, mayAdmit bool) (decided bool, err error) {
	if n < 0 {
		return false, fmt.Errorf("%w: n is %d, and must not be negative", aggregator.ErrInvalid, n)
	}
	if err := buffer.CheckKey(key); err != nil {
		return false, err
	}
	if most := l.smallest; most.Max > 0 && n > most.Max {
		d.Rule, d.refuses = most.Rule, true
		return false, fmt.Errorf("%w: it is %d, and a rule's Max is %d", ErrTooLarge, n, most.Max)
	}
	s, e := l.desk.buffer.LockKey(key)
	if err = l.desk.buffer.Writable(); err == nil {
		decided = l.fromMemory(d, s, e, min(n, ring.MaxAdd), mayAdmit)
	}
	s.Unlock()
	return decided, err
}

// patience returns how long to wait for one answer from Redis.
func (l *Limiter) patience(age time.Duration) time.Duration {
	if l.cfg.Timeout != 0 {
		return l.cfg.Timeout
	}
	return max(defaultTimeout, startTimeout-age)
}
