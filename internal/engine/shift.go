package engine

import (
	"time"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/ring"
)

// shift is the one move from the host's clock to Redis's. Until it is made,
// hits are stamped with the host's time and nothing is sent.
type shift struct {
	from, to int64 // when the host's clock was in use, in its own Unix nanoseconds
	by       int64
}

// observe takes a sample of Redis's clock, and on the first one restamps the
// hits so far.
func (e *Engine) observe(sample clock.Sample) {
	p := &e.presence
	if e.cfg.TestClock != nil {
		return
	}
	if p.synced.Load() {
		if e.remote.Observe(sample).Abs() > time.Millisecond {
			e.clock.Revoke()
		}
		return
	}
	e.lockAll()
	defer e.unlockAll()
	p.shift = shift{from: p.started, to: e.remote.Now()}
	p.shift.by = int64(e.remote.Observe(sample))
	e.clock.Revoke()
	for i := range e.shards {
		e.shards[i].shiftLocked()
	}
	for _, l := range e.lanes {
		l.through.Store(p.started + p.shift.by)
	}
	p.synced.Store(true)
}

// shifted returns Redis's slot for one of the host's. It goes by the middle of
// the time that the process spent in that slot, which for a short-lived one is
// far more exact than the slot itself.
func (e *Engine) shifted(slot int64) int64 {
	s := e.presence.shift
	from := max(s.from, e.clock.Start(slot).UnixNano())
	to := min(s.to, e.clock.Start(slot+1).UnixNano())
	return e.clock.SlotOf(from + (to-from)/2 + s.by)
}

func (s *shard) shiftLocked() {
	for _, ent := range s.entries {
		s.dropViewLocked(ent)
		if old := ent.pending; old != nil {
			ent.pending = new(ring.Slots)
			for slot, n := range old.Range(ring.Earliest, ring.Latest) {
				s.addToRingLocked(ent.pending, s.engine.shifted(slot), n)
			}
			s.growLocked(-old.Bytes())
		}
		if slot, n := ent.tip.Take(); n != 0 {
			ent.tip.Add(s.engine.shifted(slot), n)
		}
	}
	for ent, dated := range s.dated {
		for slot, n := range dated.Range(ring.Earliest, ring.Latest) {
			s.accepted = s.accepted.Plus(-n) // pendLocked counts it again
			s.pendLocked(ent, slot, n)
		}
		s.growLocked(-ringBytes - dated.Bytes())
	}
	s.dated = nil
}

// dateLocked holds a hit whose time the caller gave, and which is not to be shifted.
func (s *shard) dateLocked(ent *entry, slot, n int64) {
	if s.dated == nil {
		s.dated = make(map[*entry]*ring.Slots)
	}
	if s.dated[ent] == nil {
		s.dated[ent] = new(ring.Slots)
		s.growLocked(ringBytes)
	}
	s.accepted = s.accepted.Plus(n)
	s.addToRingLocked(s.dated[ent], slot, n)
}
