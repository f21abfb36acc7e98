package limit

import (
	"errors"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/ring"
)

const (
	// outageRetry is the wait after a refusal that only the outage caused.
	outageRetry = time.Second

	// lateMemory is how long a Limiter that Redis was too slow for goes on not waiting.
	lateMemory = 10 * time.Second
)

var errLate = errors.New("no reply within the Timeout")

// outage returns why a request need not wait for Redis, if it is known to fail or
// to be too slow. One Limiter's impatience is no outage for another.
func (r *request) outage() error {
	l, sender := r.limiter, r.limiter.desk.sender
	err := sender.Failure(r.shard)
	if lateAt := time.Duration(l.lateAt.Load()); err == nil && lateAt != 0 {
		if age := l.desk.node.Age(); age-lateAt < lateMemory && sender.Delay(r.shard) >= l.patience(age) {
			l.lateAt.Store(int64(age))
			err = errLate
		}
	}
	if err != nil {
		sender.Probe(r.shard)
	}
	return err
}

// fatal returns the request's failure if that is no outage to ride out.
func (r *request) fatal() error {
	l := r.limiter
	switch {
	case errors.Is(r.failure, aggregator.ErrInvalid):
		return r.failure
	case r.failure != nil && l.cfg.OnOutage != Admit && !l.desk.sender.Accepted() && l.desk.node.Store().Misconfigured(r.failure):
		return errs.Unavailable(r.failure)
	}
	return nil
}

// byPolicy decides while Redis is away. With count, it counts what it admits for backfill.
func (r *request) byPolicy(count bool) {
	l, d := r.limiter, &r.decision
	s, e := l.desk.buffer.LockKey(r.key)
	fits := s.MakeRoom(e, r.key)
	if e = s.Find(r.key); e != nil || fits {
		u := l.usageOf(s, s.Entry(r.key))
		tick := l.judgeOffline(d, u, r.n)
		if u.over = !d.Allowed; d.Allowed && count && (fits || r.n == 0) {
			l.admit(d, u, tick, r.n)
			u.offline.Add(d.admission.tick(), r.n)
			u.Account()
		}
	} else {
		now, _ := l.desk.clock.Read()
		d.set(&verdict{allowed: true, rule: l.smallest, room: l.smallest.Max, reset: l.desk.clock.TickOf(now)}, r.n, l.desk.clock)
	}
	s.Unlock()
	d.Degraded, r.firm, r.vague = true, true, false
	if d.Allowed && count && !fits && r.n > 0 {
		l.desk.node.Refused(r.n, l.desk.buffer.ErrFull())
		if l.cfg.OnOutage != Admit {
			l.refuseForOutage(d) // a hit that cannot be counted would be a way past the limit
		}
	}
}

func (l *Limiter) judgeOffline(d *Decision, u *usage, n int64) (tick int64) {
	now, slot := l.desk.clock.Read()
	tick = l.desk.clock.TickOf(now)
	if u.offline == nil {
		u.goOffline(u.shard)
	}
	u.use(now, slot)
	v := l.judge(u, tick, n, 0)
	d.set(&v, n, l.desk.clock)
	switch {
	case l.cfg.OnOutage == Admit:
		if !d.Allowed {
			d.Allowed, d.refuses, d.RetryAfter = true, false, 0
		}
	case !d.Allowed:
	case l.cfg.OnOutage == Deny:
		l.refuseForOutage(d)
	default:
		l.applyShare(d, u, tick, n)
	}
	return tick
}

// goOffline fills a usage that was never read with the key's hits that Redis
// lacks. They use up this server's share, since an evicted usage may have admitted them.
func (u *usage) goOffline(s *buffer.Shard) {
	u.offline = new(ring.Slots)
	if u.read != nil {
		return
	}
	s.MoveToPending(u.Entry())
	u.hits.Clear()
	s.Unsent(u.Entry(), func(slot, n int64) {
		u.hits.Add(clock.LastTick(slot), n)
		u.offline.Add(clock.LastTick(slot), n)
	})
	u.Account()
}

// applyShare holds an admission to this server's part of each rule.
func (l *Limiter) applyShare(d *Decision, u *usage, tick, n int64) {
	servers := l.desk.limiters()
	for i := range l.rules {
		r := &l.rules[i]
		mine := max(0, u.offline.Since(r.first(tick)))
		remained := r.Max - (u.since(r.first(tick)) - mine)
		room := (remained+servers-1)/servers - mine
		if room < max(n, 1) {
			d.Rule = r.Rule
			l.refuseForOutage(d)
			return
		}
		if room-n < d.Remaining {
			d.Rule, d.Remaining = r.Rule, room-n
		}
	}
}

func (l *Limiter) refuseForOutage(d *Decision) {
	d.Allowed, d.refuses, d.Remaining, d.RetryAfter = false, true, 0, outageRetry
	d.ResetAt = l.desk.node.Now().Add(outageRetry)
}
