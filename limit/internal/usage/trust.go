package usage

import (
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/limit/internal/fleet"
	"github.com/hitring/hitring/limit/internal/window"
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

// Judged notes what the read that was just loaded said of a call.
func (u *Usage) Judged(allowed, reserved bool) {
	if u.Over = !allowed; reserved || allowed {
		u.overSince = 0
	} else if u.overSince == 0 {
		u.overSince = u.readAt
	}
}

// Fresh reports whether the last read is recent enough to decide anything by. The
// time latest is now, or up to a second later.
func (u *Usage) Fresh(latest int64) bool { return u.read != nil && u.readWithin(admitFor, latest) }

// Refuses reports whether a Fresh usage's refusal needs no word from Redis. It
// judges again without the hits that may yet be cancelled.
func (u *Usage) Refuses(rules *window.Set, v *window.Verdict, latest, tick, n int64) bool {
	var trust time.Duration
	if u.overSince != 0 {
		trust = min(refuseFor-1, trustGrowth*time.Duration(u.readAt-u.overSince))
	}
	if !u.readWithin(trust, latest) {
		return false
	}
	if reserved := u.Unjudged + u.Undecided; reserved > 0 {
		*v = u.Judge(rules, tick, n, reserved)
	}
	if _, vague := u.Vague(rules, v); v.Allowed || vague {
		return false
	}
	u.Over = true
	return true
}

// HasSlack reports whether n hits fit in this server's part of the slack.
func (u *Usage) HasSlack(f *fleet.Fleet, slack, latest, n int64) bool {
	servers := f.SlackServers(u.readAt, latest)
	return servers > 0 && u.servers > 0 && (u.unconfirmed+max(n, 1))*max(servers, u.servers) <= slack
}

// Admit counts hits that Redis was not asked about.
func (u *Usage) Admit(stamp buffer.Stamp, n int64) {
	if n > 0 {
		u.shard.PutNow(u.Entry(), stamp, n)
	}
	u.unconfirmed, u.Over = u.unconfirmed+n, false
}

func (u *Usage) readWithin(age time.Duration, latest int64) bool {
	if latest < u.readAt || time.Duration(latest-u.readAt) <= age {
		return latest >= u.readAt
	}
	now, _ := u.shard.Buffer().Clock().Read()
	return time.Duration(now-u.readAt) <= age
}
