package usage

import (
	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/limit/internal/window"
)

// GoOffline comes before a decision without Redis. It fills a usage that was never read
// with the key's hits that Redis lacks. They use up this server's share,
// since an evicted usage may have admitted them.
func (u *Usage) GoOffline() {
	if u.offline != nil {
		return
	}
	s := u.shard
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

// AddOffline changes how much of its share this server has used, if it is offline.
func (u *Usage) AddOffline(stamp buffer.Stamp, n int64) {
	if u.offline == nil {
		return
	}
	tick := clock.LastTick(stamp.Slot())
	if stamp.Fine {
		tick = stamp.Tick
	}
	u.offline.Add(tick, max(n, -u.offline.Sum(tick, tick)))
	u.Account()
}

// Share returns the rule under which this server, as one of so many, has the least
// left of its part, and how much that is.
func (u *Usage) Share(rules *window.Set, now, servers int64) (rule int, room int64) {
	for i := range rules.Rules {
		r := &rules.Rules[i]
		mine := max(0, u.offline.Since(r.First(now)))
		remained := r.Max - (u.since(r.First(now)) - mine)
		if left := (remained+servers-1)/servers - mine; i == 0 || left < room {
			rule, room = i, left
		}
	}
	return rule, room
}
