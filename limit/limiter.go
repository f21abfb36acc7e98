// Package limit enforces rate limits across servers, over true sliding windows,
// on an aggregator.Counter.
//
// Admitted hits are ordinary hits of that Counter, so Count, Series and Top
// report on them. Refused ones do not stay counted.
package limit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/engine"
)

const (
	// refuseFor is how long a key that was over is refused from memory, and so
	// how late a Reset or Refund on another server can take effect.
	refuseFor = time.Second

	// admitFor is how long slack is spent on one read of Redis. The bound does
	// not depend on it, only how stale Remaining can be.
	admitFor = 5 * time.Second
)

// Limiter decides whether a key may have more hits. Most callers want only Allow.
//
// An exact decision adds the hits in Redis, reads the window, and takes them
// back if it is over. Whoever came first is seen by all who came later, so the
// fleet never admits more than Max. Concurrent calls share a round trip.
//
// A Limiter is safe for concurrent use, and lives as long as its Counter.
type Limiter struct {
	engine  *engine.Engine
	rules   []rule
	window  int64 // the longest rule's, in slots
	most    int64 // the smallest Max
	slack   int64 // hits that the fleet may admit unseen
	policy  Policy
	timeout time.Duration
}

// New returns a Limiter that keeps its counts in c. Limiters on one counter see
// each other's hits on the same key. From now on this server is among those that
// divide the Slack, and what remains in an outage.
func New(c *aggregator.Counter, cfg Config) (*Limiter, error) {
	if c == nil {
		return nil, fmt.Errorf("%w: the Counter is nil", aggregator.ErrInvalid)
	}
	l, err := cfg.limiter((*engine.Engine)(c))
	if err != nil {
		return nil, err
	}
	l.engine.Limit()
	return l, nil
}

// Allow admits and counts n hits if every rule has room for them all. With n = 0
// it only looks, and is Allowed if one hit would be.
//
// Trouble with Redis is no error: the decision follows OnOutage and is Degraded.
// The errors are a bad key, an n above a rule's Max, a Counter that is closed or
// misconfigured, and the end of ctx. With any of them nothing is counted.
func (l *Limiter) Allow(ctx context.Context, key string, n int64) (d Decision, err error) {
	if n < 0 || n > l.most {
		return d, fmt.Errorf("%w: n is %d, and must be from 0 to the smallest Max, %d", aggregator.ErrInvalid, n, l.most)
	}
	if err := engine.CheckKey(key); err != nil {
		return d, err
	}
	decided := false
	err = l.engine.Inspect(key, 0, func(t engine.Tally) { decided = l.fromMemory(&d, t, n) })
	if err != nil {
		return Decision{}, err
	}
	if !decided {
		return l.fromRedis(ctx, key, n)
	}
	return d, nil
}

// fromMemory decides without Redis if the last read of it allows that.
func (l *Limiter) fromMemory(d *Decision, t engine.Tally, n int64) (decided bool) {
	if !t.CheckedWithin(l.window, admitFor) {
		return false
	}
	if l.judge(d, t, n); !d.Allowed {
		return t.CheckedWithin(l.window, refuseFor)
	}
	servers := t.SlackServers()
	if servers == 0 || t.Unconfirmed()+max(n, 1) > l.slack/servers {
		return false
	}
	if n > 0 {
		if d.receipt, decided = t.Admit(n, false); decided {
			d.limiter, d.counted = l, n
		}
		return decided
	}
	return true
}

func (l *Limiter) fromRedis(ctx context.Context, key string, n int64) (Decision, error) {
	if err := ctx.Err(); err != nil {
		return Decision{}, err
	}
	var d Decision
	receipt, err := l.engine.Claim(ctx, key, n, l.window, l.timeout, func(t engine.Tally) bool {
		l.judge(&d, t, n)
		return d.Allowed
	})
	switch {
	case err == nil:
		if d.Allowed && n > 0 {
			d.limiter, d.counted, d.receipt = l, n, receipt
		}
		return d, nil
	case ctx.Err() != nil:
		return Decision{}, ctx.Err()
	case !errors.Is(err, aggregator.ErrUnavailable):
		return Decision{}, err
	}
	err = l.engine.Inspect(key, l.window, func(t engine.Tally) { d = l.byPolicy(t, n) })
	return d, err
}

// Refund gives back n of the hits that d admitted, for a cost that is known only
// afterwards. They are taken from the slot that they were counted in. This server
// sees that at once, and the others after the next flush.
//
// Refund a Decision once: it is a plain value, and does not remember. For the
// same reason, hits that a Reset has already taken away are given back twice, out
// of any later hits in their slot.
func (l *Limiter) Refund(d Decision, n int64) error {
	switch {
	case n == 0:
		return nil
	case d.limiter != l:
		return fmt.Errorf("%w: this Limiter counted no hits for the Decision", aggregator.ErrInvalid)
	case n < 0 || n > d.counted:
		return fmt.Errorf("%w: n is %d, and must be from 0 to the %d that were counted", aggregator.ErrInvalid, n, d.counted)
	}
	return l.engine.Refund(d.receipt, n)
}
