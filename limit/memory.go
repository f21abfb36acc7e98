package limit

import (
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
)

const (
	// refuseFor is how long a key that stays over is refused from memory, and so
	// how late a Reset or Refund on another server can take effect.
	refuseFor = time.Second

	// A key that has just gone over may be so only by reservations that are about to
	// be cancelled. A read is trusted for this many times as long as it has been over.
	trustGrowth = 3

	// admitFor is how long slack is spent on one read of Redis. The bound does
	// not depend on it, only how stale Remaining can be.
	admitFor = 5 * time.Second
)

// fromMemory decides without Redis if the last read of it allows that.
func (l *Limiter) fromMemory(d *Decision, s *buffer.Shard, e *buffer.Entry, n int64, mayAdmit bool) (decided bool) {
	c := l.desk.clock
	if r := l.smallest; r.Max == 0 {
		now, _ := c.Read()
		d.set(&verdict{rule: r, reset: r.leaves(c.TickOf(now), c.TickOf(now))}, n, c)
		return true
	}
	u := l.findUsage(e)
	if u == nil || u.read == nil {
		return false
	}
	var latest, tick int64 // latest is now, or up to a second later
	if l.short {
		latest, _ = c.Read()
		tick = c.TickOf(latest)
	} else {
		latest, tick = s.Glance()
		tick *= clock.Ticks
	}
	if !u.readWithin(admitFor, latest, c) {
		return false
	}
	u.use(latest, clock.SlotOfTick(tick))
	v := l.judge(u, tick, n, 0)
	if !v.allowed {
		return l.refuseFromMemory(d, u, &v, latest, tick, n)
	}
	if l.slack == 0 || !mayAdmit {
		return false
	}
	servers := l.desk.slackServers(u.readAt, latest)
	if servers == 0 || u.servers == 0 || (u.unconfirmed+max(n, 1))*max(servers, u.servers) > l.slack || !s.HasRoom(e) {
		return false
	}
	d.set(&v, n, c)
	l.admit(d, u, tick, n)
	return true
}

func (l *Limiter) refuseFromMemory(d *Decision, u *usage, v *verdict, latest, tick, n int64) bool {
	var trust time.Duration
	if u.overSince != 0 {
		trust = min(refuseFor-1, trustGrowth*time.Duration(u.readAt-u.overSince))
	}
	if !u.readWithin(trust, latest, l.desk.clock) {
		return false
	}
	if reserved := u.unjudged + u.undecided; reserved > 0 {
		*v = l.judge(u, tick, n, reserved)
	}
	if _, vague := u.read.vague(v); v.allowed || vague {
		return false
	}
	u.over = true
	d.set(v, n, l.desk.clock)
	return true
}

func (u *usage) readWithin(age time.Duration, latest int64, c *clock.Clock) bool {
	if latest < u.readAt || time.Duration(latest-u.readAt) <= age {
		return latest >= u.readAt
	}
	now, _ := c.Read()
	return time.Duration(now-u.readAt) <= age
}

// admit counts hits without asking Redis.
func (l *Limiter) admit(d *Decision, u *usage, tick, n int64) {
	stamp := l.desk.buffer.StampAt(tick, l.short)
	if n > 0 {
		u.shard.PutNow(u.Entry(), stamp, n)
	}
	u.unconfirmed, u.over = u.unconfirmed+n, false
	d.admission = l.newAdmission(u, stamp, n)
}
