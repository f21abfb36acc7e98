package limit

import (
	"time"

	"github.com/hitring/hitring/internal/clock"
)

// Decision is the answer to one call of Allow, or to one Ask of AllowAll.
type Decision struct {
	Allowed  bool
	Degraded bool // it was made by OnOutage, without Redis

	refuses bool // by itself, and not only because another Ask did

	// Rule is the one that binds: for a refusal the one with the longest wait,
	// and otherwise the one with the least room.
	Rule Rule

	// Remaining is the room left under Rule, after any hits just admitted.
	Remaining int64

	// ResetAt is, for a refusal, when the same call can pass. Otherwise it is a time
	// by which Remaining will have grown. It is on the Counter's clock.
	ResetAt time.Time

	// RetryAfter is the time until a refusal's ResetAt, and 0 if Allowed.
	RetryAfter time.Duration

	// Latency is how long the call waited for Redis. It is 0 if memory decided.
	Latency time.Duration

	admission admission
}

// verdict is what a key's usage says of n more hits.
type verdict struct {
	allowed bool
	rule    *rule
	room    int64 // before them
	oldest  int64 // the tick of the hit that the rule's reset waits for
	reset   int64 // a tick
}

// judge leaves out so many of the newest hits, which are reserved and not decided.
func (l *Limiter) judge(u *usage, now, n, reserved int64) (v verdict) {
	v.allowed = true
	for i := range l.rules {
		r := &l.rules[i]
		first := r.first(now)
		room := r.Max - max(0, u.since(first)-reserved)
		if short := max(n, 1) - room; short > 0 {
			oldest := u.reach(first, short, now)
			if reset := r.leaves(oldest, now); v.allowed || reset > v.reset {
				v = verdict{false, r, room, oldest, reset}
			}
		} else if v.allowed && (v.rule == nil || room < v.room) {
			v.rule, v.room, v.oldest = r, room, first
		}
	}
	if v.allowed {
		v.reset = v.rule.leaves(u.reach(v.oldest, 1, now), now)
	}
	return v
}

// set fills in a Decision on n hits, all but its admission.
func (d *Decision) set(v *verdict, n int64, c *clock.Clock) {
	d.Allowed, d.refuses, d.Rule, d.ResetAt, d.RetryAfter = v.allowed, !v.allowed, v.rule.Rule, c.TickStart(v.reset), 0
	if v.allowed {
		d.Remaining = v.room - n
		return
	}
	now, _ := c.Read()
	d.Remaining, d.RetryAfter = max(0, v.room), time.Duration(max(0, d.ResetAt.UnixNano()-now))
}
