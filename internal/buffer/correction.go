package buffer

import (
	"time"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/ring"
)

// correction is the one move from the host's clock to Redis's. Until it is made,
// hits are stamped with the host's time and nothing is sealed.
type correction struct {
	from, to int64 // when the host's clock was in use, in its own Unix nanoseconds
	by       int64
}

// ClockKnown reports whether hits are stamped with Redis's time.
func (b *Buffer) ClockKnown() bool { return b.clockKnown.Load() }

// CorrectClock calls set, which moves the clock to Redis's time and returns the
// step, and moves the hits since started with it.
func (b *Buffer) CorrectClock(started int64, set func() time.Duration) {
	b.lockAll()
	defer b.unlockAll()
	now, _ := b.clock.Read()
	b.correction = correction{from: started, to: now, by: int64(set())}
	b.clock.Revoke()
	for i := range b.shards {
		for _, e := range b.shards[i].entries {
			b.shards[i].correct(e)
		}
	}
	b.clockKnown.Store(true)
}

// correctedSlot returns Redis's slot for one of the host's. It goes by the middle
// of the time that the process spent in that slot, which for a short-lived one is
// far more exact than the slot itself.
func (b *Buffer) correctedSlot(slot int64) int64 {
	c := b.correction
	from := max(c.from, b.clock.Start(slot).UnixNano())
	to := min(c.to, b.clock.Start(slot+1).UnixNano())
	return b.clock.SlotOf(from + (to-from)/2 + c.by)
}

func (s *Shard) correct(e *Entry) {
	s.DropViews(e)
	if slot, n := e.live.Take(); n != 0 {
		e.live.Add(s.buffer.correctedSlot(slot), n)
	}
	old := e.pending
	if old == nil {
		return
	}
	s.releasePending(e)
	move := func(slot, n int64) {
		s.accepted = s.accepted.Plus(-n) // pend counts it again
		s.pend(e, slot, n)
	}
	for slot, n := range old.slots.Range(ring.Earliest, ring.Latest) {
		move(s.buffer.correctedSlot(slot), n)
	}
	if old.rare != nil {
		for slot, n := range old.rare.explicit.Range(ring.Earliest, ring.Latest) {
			move(slot, n)
		}
	}
}

// holdExplicit keeps a hit whose time the caller gave, and which is not to be moved.
func (s *Shard) holdExplicit(e *Entry, slot, n int64) {
	s.accepted = s.accepted.Plus(n)
	s.dropped = s.dropped.Plus(s.addToRing(&s.rare(e).explicit, slot, n))
	s.queue(e)
}

func (b *Buffer) stampOf(at time.Time) Stamp { return Stamp{Tick: b.clock.SlotAt(at) * clock.Ticks} }
