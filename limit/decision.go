package limit

import (
	"time"

	"github.com/hitring/hitring/internal/engine"
)

// outageRetry is the wait after a refusal that only the outage caused.
const outageRetry = time.Second

// Decision is the answer to one call of Allow.
type Decision struct {
	Allowed  bool
	Degraded bool // it was made by OnOutage, without Redis

	// Rule is the one that binds: for a refusal the one with the longest wait,
	// and otherwise the one with the least room.
	Rule Rule

	// Remaining is the room left under Rule, after any hits just admitted.
	Remaining int64

	// ResetAt is, for a refusal, when the same call can pass. Otherwise it is
	// when Remaining next grows. It is on the Counter's clock.
	ResetAt time.Time

	// RetryAfter is the time until a refusal's ResetAt, and 0 if Allowed.
	RetryAfter time.Duration

	limiter *Limiter
	counted int64
	receipt engine.Receipt
}

// judge sets d to the verdict on n more hits.
func (l *Limiter) judge(d *Decision, t engine.Tally, n int64) {
	var (
		binding     *rule
		room, reset int64
		allowed     = true
	)
	for i := range l.rules {
		r := &l.rules[i]
		left := r.Max - t.Since(r.first(t))
		if short := max(n, 1) - left; short > 0 {
			if frees := r.frees(t, short); allowed || frees > reset {
				allowed, binding, room, reset = false, r, left, frees
			}
		} else if allowed && (binding == nil || left < room) {
			binding, room = r, left
		}
	}
	if allowed {
		room, reset = room-n, binding.frees(t, 1)
	}
	d.Allowed, d.Rule, d.Remaining, d.RetryAfter = allowed, binding.Rule, max(0, room), 0
	d.ResetAt = l.engine.Clock().Start(reset)
	if !allowed {
		d.RetryAfter = time.Duration(max(0, d.ResetAt.UnixNano()-t.Now()))
	}
}

func (r *rule) first(t engine.Tally) int64 { return t.Slot - r.slots + 1 }

// frees returns the slot at whose start that many hits have left the window.
func (r *rule) frees(t engine.Tally, hits int64) int64 {
	slot, ok := t.Reach(r.first(t), hits)
	if !ok {
		slot = t.Slot
	}
	return slot + r.slots
}

// byPolicy decides while Redis is away, and counts what it admits for backfill.
func (l *Limiter) byPolicy(t engine.Tally, n int64) Decision {
	d := Decision{Degraded: true}
	l.judge(&d, t, n)
	switch {
	case l.policy == Admit:
		d.Allowed, d.RetryAfter = true, 0
	case !d.Allowed:
	case l.policy == Deny:
		d.refuseForOutage(t)
	default:
		l.applyShare(&d, t, n)
	}
	if d.Allowed && n > 0 {
		var counted bool
		if d.receipt, counted = t.Admit(n, true); counted {
			d.limiter, d.counted = l, n
		} else if l.policy != Admit {
			d.refuseForOutage(t) // a hit that cannot be counted would be a way past the limit
		}
	}
	return d
}

// applyShare holds an admission to this server's part of each rule.
func (l *Limiter) applyShare(d *Decision, t engine.Tally, n int64) {
	servers := l.engine.Limiters()
	for i := range l.rules {
		r := &l.rules[i]
		mine := t.BlindSince(r.first(t))
		remained := r.Max - (t.Since(r.first(t)) - mine)
		room := (remained+servers-1)/servers - mine
		if room < max(n, 1) {
			d.Rule = r.Rule
			d.refuseForOutage(t)
			return
		}
		if room-n < d.Remaining {
			d.Rule, d.Remaining = r.Rule, room-n
		}
	}
}

func (d *Decision) refuseForOutage(t engine.Tally) {
	d.Allowed, d.Remaining, d.RetryAfter = false, 0, outageRetry
	d.ResetAt = time.Unix(0, t.Now()).Add(outageRetry)
}
