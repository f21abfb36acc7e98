package limit

import (
	"errors"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/limit/internal/queue"
	"github.com/hitring/hitring/limit/internal/usage"
)

const (
	// outageRetry is the wait after a refusal that only the outage caused.
	outageRetry = time.Second

	// lateMemory is how long a Limiter that Redis was too slow for goes on not waiting.
	lateMemory = 10 * time.Second
)

// outage returns why a request need not wait for Redis, if it is known to fail or
// to be too slow. One Limiter's impatience is no outage for another.
func (r *request) outage() error {
	l, sender := r.limiter, r.limiter.desk.sender
	err := sender.Failure(r.Shard)
	if lateAt := time.Duration(l.lateAt.Load()); err == nil && lateAt != 0 {
		if age := l.desk.node.Age(); age-lateAt < lateMemory && sender.Delay(r.Shard) >= l.patience() {
			l.lateAt.Store(int64(age))
			err = queue.ErrLate
		}
	}
	if err != nil {
		sender.Probe(r.Shard)
	}
	return err
}

// fatal returns the request's failure if that is no outage to ride out.
func (r *request) fatal() error {
	l := r.limiter
	switch {
	case errors.Is(r.Failure, aggregator.ErrInvalid):
		return r.Failure
	case r.Failure != nil && l.cfg.OnOutage != Admit && !l.desk.sender.Accepted() && l.desk.node.Store().Misconfigured(r.Failure):
		return errs.Unavailable(r.Failure)
	}
	return nil
}

// byPolicy decides while Redis is away. With count, it counts what it admits for backfill.
func (r *request) byPolicy(count bool) {
	l, d := r.limiter, &r.decision
	s, e := l.desk.buffer.LockKey(r.Key)
	fits := s.MakeRoom(e, r.Key)
	if e = s.Find(r.Key); e != nil || fits {
		u := usage.Of(l.rules, s, s.Entry(r.Key))
		tick := l.judgeOffline(d, u, r.N)
		if u.Over = !d.Allowed; d.Allowed && count && (fits || r.N == 0) {
			l.desk.queues.Admit(&r.Admission, s, l.rules, u, tick, r.N)
			u.AddOffline(r.Admission.Stamp(), r.N)
		}
	} else {
		l.fill(d, new(l.rules.Unused(l.tick())), r.N)
	}
	s.Unlock()
	d.Degraded, r.Firm, r.Vague = true, true, false
	if d.Allowed && count && !fits && r.N > 0 {
		l.desk.node.Refused(r.N, l.desk.buffer.ErrFull())
		if l.cfg.OnOutage != Admit {
			l.refuseForOutage(d) // a hit that cannot be counted would be a way past the limit
		}
	}
}

func (l *Limiter) judgeOffline(d *Decision, u *usage.Usage, n int64) (tick int64) {
	now, slot := l.desk.clock.Read()
	tick = l.desk.clock.TickOf(now)
	u.GoOffline()
	u.Use(now, slot)
	l.fill(d, new(u.Judge(l.rules, tick, n, 0)), n)
	switch {
	case l.cfg.OnOutage == Admit:
		if !d.Allowed {
			d.Allowed, d.refuses, d.RetryAfter = true, false, 0
		}
	case !d.Allowed:
	case l.cfg.OnOutage == Deny:
		l.refuseForOutage(d)
	default:
		rule, room := u.Share(l.rules, tick, l.desk.Limiters())
		if room-n < d.Remaining || room < max(n, 1) {
			d.Rule, d.Remaining = l.cfg.Rules[rule], room-n
		}
		if room < max(n, 1) {
			l.refuseForOutage(d)
		}
	}
	return tick
}

func (l *Limiter) refuseForOutage(d *Decision) {
	d.Allowed, d.refuses, d.Remaining, d.RetryAfter = false, true, 0, outageRetry
	d.ResetAt = l.desk.node.Now().Add(outageRetry)
}
