package limit

import (
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
)

const (
	usageBytes, offlineBytes = 288, 64

	// keepFor is how long an unused usage is kept even if it holds no hits.
	keepFor = 10 * time.Second
)

// usage is what memory knows of one key, for the limiters of one shape: Redis as
// last read, and every hit of this server's since. Its times are Unix nanoseconds,
// and the shard's lock guards it.
//
// Hits whose slot is wider than a tick are put at that slot's end. So as the
// windows slide on, a usage can only be too strict.
type usage struct {
	buffer.View
	shard   *buffer.Shard
	limiter *Limiter // any of its shape
	hits    ring.Slots
	read    *readPlan // nil if Redis was never read
	readAt  int64
	usedAt  int64
	floor   floor // of the slot in which it was read

	// The hits that this server's calls under way want, by how far they have got.
	waiting   int64 // not yet reserved
	unjudged  int64 // reserved
	undecided int64 // judged to fit, in an AllowAll that another key may yet refuse

	over      bool  // the last call was refused
	overSince int64 // the first read to refuse one, since the last reservation

	servers     int64       // how many shared the slack at the last read
	unconfirmed int64       // hits of this server's that it lacked, and those admitted since
	offline     *ring.Slots // hits admitted without Redis since then

	group *group // of the round trip in flight
}

// findUsage takes an entry that may be nil.
func (l *Limiter) findUsage(e *buffer.Entry) *usage {
	for counts := range e.Views() {
		if u, ok := counts.(*usage); ok && u.limiter.shape == l.shape {
			return u
		}
	}
	return nil
}

// usageOf makes the usage if need be, whether or not it fits.
func (l *Limiter) usageOf(s *buffer.Shard, e *buffer.Entry) *usage {
	u := l.findUsage(e)
	if u == nil {
		u = &usage{shard: s, limiter: l}
		s.Attach(e, &u.View, u)
	}
	return u
}

// use comes before judging, and leaves in the live counter only hits of the given slot.
func (u *usage) use(now, slot int64) {
	if e := u.Entry(); !e.LiveIn(slot) {
		u.shard.MoveToPending(e)
	}
	u.usedAt = now
	u.Touch()
}

// since returns the hits from a tick on. Those later than now count too, or two
// servers on either side of a slot's end would miss each other.
func (u *usage) since(first int64) int64 {
	_, live := u.Entry().Live()
	return ring.Plus(u.hits.Since(first), live)
}

// reach returns the tick by which the hits from first on come to amount, or else now.
func (u *usage) reach(first, amount, now int64) int64 {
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
func (u *usage) Add(tick, n int64) { u.hits.Add(tick, n) }

// Age implements buffer.Counts. In an outage a limiter needs what it knew, for as long as that counts.
func (u *usage) Age(now, slot int64) bool {
	first := slot * clock.Ticks
	for i := range u.limiter.rules {
		first = min(first, u.limiter.rules[i].first(slot*clock.Ticks))
	}
	first -= ring.Lead * clock.Ticks // covers a clock that is corrected backwards
	if u.hits.Trim(first); u.offline != nil {
		u.offline.Trim(first)
	}
	_, live := u.Entry().Live()
	return u.hits.Len() > 0 || live != 0 || time.Duration(now-u.usedAt) <= keepFor
}

// Precious implements buffer.Counts. Forgetting a key that is over would let it through.
func (u *usage) Precious() bool { return u.over }

// Bytes implements buffer.Counts.
func (u *usage) Bytes() int64 {
	if u.offline == nil {
		return usageBytes + u.hits.Bytes()
	}
	return usageBytes + u.hits.Bytes() + offlineBytes + u.offline.Bytes()
}

// floor is how many of one slot's hits resets had taken at some time.
type floor struct {
	level level.Level
	slot  int64 // of that level
	hits  int64
}
