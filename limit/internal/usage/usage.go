// Package usage is what one server remembers of a key's hits, and what that lets it
// conclude: after a read of Redis, between two reads, and in an outage. It does no I/O.
package usage

import (
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/limit/internal/window"
)

const (
	usageBytes, offlineBytes = 288, 64

	// keepFor is how long an unused usage is kept even if it holds no hits.
	keepFor = 10 * time.Second
)

// Usage is what memory knows of one key, for the limiters of one shape: Redis as
// last read, and every hit of this server's since. Its times are Unix nanoseconds,
// and the shard's lock guards it.
//
// Hits whose slot is wider than a tick are put at that slot's end. So as the
// windows slide on, a usage can only be too strict.
type Usage struct {
	buffer.View
	shard  *buffer.Shard
	rules  *window.Set // any of its shape
	hits   ring.Slots
	read   *window.Plan // nil if Redis was never read
	readAt int64
	usedAt int64
	Floor  Floor // of the slot in which it was read

	// The hits that this server's calls under way want, by how far they have got.
	Waiting   int64 // not yet reserved
	Unjudged  int64 // reserved
	Undecided int64 // judged to fit, in an AllowAll that another key may yet refuse

	Over      bool  // the last call was refused
	overSince int64 // the first read to refuse one, since the last reservation

	servers     int64       // how many shared the slack at the last read
	unconfirmed int64       // hits of this server's that it lacked, and those admitted since
	offline     *ring.Slots // hits admitted without Redis since then

	Group int // is for the queue: which reads of the round trip in flight are its own
}

// Find takes an entry that may be nil.
func Find(rules *window.Set, e *buffer.Entry) *Usage {
	for counts := range e.Views() {
		if u, ok := counts.(*Usage); ok && u.rules.Shape == rules.Shape {
			return u
		}
	}
	return nil
}

// Of makes the usage if need be, whether or not it fits.
func Of(rules *window.Set, s *buffer.Shard, e *buffer.Entry) *Usage {
	u := Find(rules, e)
	if u == nil {
		u = &Usage{shard: s, rules: rules}
		s.Attach(e, &u.View, u)
	}
	return u
}

// Use comes before judging, and leaves in the live counter only hits of the given slot.
func (u *Usage) Use(now, slot int64) {
	if e := u.Entry(); !e.LiveIn(slot) {
		u.shard.MoveToPending(e)
	}
	u.usedAt = now
	u.Touch()
}

// since returns the hits from a tick on. Those later than now count too, or two
// servers on either side of a slot's end would miss each other.
func (u *Usage) since(first int64) int64 {
	_, live := u.Entry().Live()
	return ring.Plus(u.hits.Since(first), live)
}

// reach returns the tick by which the hits from first on come to amount, or else now.
func (u *Usage) reach(first, amount, now int64) int64 {
	tick, ok := u.hits.Reach(first, amount)
	if !ok || clock.SlotOfTick(tick) > clock.SlotOfTick(now) {
		u.shard.MoveToPending(u.Entry()) // only then can the live counter make a difference
		if tick, ok = u.hits.Reach(first, amount); !ok {
			return now
		}
	}
	return tick
}

// Add implements buffer.Counts.
func (u *Usage) Add(tick, n int64) { u.hits.Add(tick, n) }

// Age implements buffer.Counts. In an outage a limiter needs what it knew, for as long as that counts.
func (u *Usage) Age(now, slot int64) bool {
	first := slot * clock.Ticks
	for i := range u.rules.Rules {
		first = min(first, u.rules.Rules[i].First(slot*clock.Ticks))
	}
	first -= ring.Lead * clock.Ticks // covers a clock that is corrected backwards
	if u.hits.Trim(first); u.offline != nil {
		u.offline.Trim(first)
	}
	_, live := u.Entry().Live()
	return u.hits.Len() > 0 || live != 0 || time.Duration(now-u.usedAt) <= keepFor
}

// Precious implements buffer.Counts. Forgetting a key that is over would let it through.
func (u *Usage) Precious() bool { return u.Over }

// Bytes implements buffer.Counts.
func (u *Usage) Bytes() int64 {
	if u.offline == nil {
		return usageBytes + u.hits.Bytes()
	}
	return usageBytes + u.hits.Bytes() + offlineBytes + u.offline.Bytes()
}

// Floor is how many of one slot's hits resets had taken at some time.
type Floor struct {
	Level level.Level
	Slot  int64 // of that level
	Hits  int64
}

// Judge leaves out so many of the newest hits, which are reserved and not decided.
func (u *Usage) Judge(rules *window.Set, now, n, reserved int64) window.Verdict {
	var (
		allowed             = true
		binding             int
		room, oldest, reset int64
	)
	for i := range rules.Rules {
		r := &rules.Rules[i]
		first := r.First(now)
		left := r.Max - max(0, u.since(first)-reserved)
		if short := max(n, 1) - left; short > 0 {
			hit := u.reach(first, short, now)
			if leaves := r.Leaves(hit, now); allowed || leaves > reset {
				allowed, binding, room, oldest, reset = false, i, left, hit, leaves
			}
		} else if allowed && (i == 0 || left < room) {
			binding, room, oldest = i, left, first
		}
	}
	if allowed {
		reset = rules.Rules[binding].Leaves(u.reach(oldest, 1, now), now)
	}
	return window.Verdict{Allowed: allowed, Rule: binding, Room: room, Oldest: oldest, Reset: reset}
}

// Fits reports whether there is room for n hits after all that are reserved or waiting to be.
func (u *Usage) Fits(rules *window.Set, now, n int64) bool {
	for i := range rules.Rules {
		if r := &rules.Rules[i]; u.since(r.First(now))+u.Waiting+n > r.Max {
			return false
		}
	}
	return true
}
