package limit

import (
	"time"

	"github.com/hitring/hitring/limit/internal/queue"
	"github.com/hitring/hitring/limit/internal/window"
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

	owner     *Limiter // that was asked
	admission queue.Admission
}

// fill sets a Decision by a verdict, once so many hits were counted on it.
func (l *Limiter) fill(d *Decision, v *window.Verdict, counted int64) {
	d.Rule = l.cfg.Rules[v.Rule]
	d.owner, d.ResetAt, d.RetryAfter = l, l.desk.clock.TickStart(v.Reset), 0
	if d.Allowed, d.refuses = v.Allowed, !v.Allowed; v.Allowed {
		d.Remaining = v.Room - counted
		return
	}
	now, _ := l.desk.clock.Read()
	d.Remaining, d.RetryAfter = max(0, v.Room), time.Duration(max(0, d.ResetAt.UnixNano()-now))
}
