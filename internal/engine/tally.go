package engine

import (
	"time"

	"github.com/hitring/hitring/internal/ring"
)

// Tally is what a limiter knows of one key at one instant. It is valid only
// inside the call that hands it over, which holds the shard's lock.
type Tally struct {
	Slot   int64
	latest int64 // now, or up to a second later
	view   *View
}

// Now reads the clock, in Unix nanoseconds. An admission need not.
func (t Tally) Now() int64 {
	now, _ := t.view.shard.engine.clock.Read()
	return now
}

// Since returns the hits from a slot on. Later slots than the current count
// too, or two servers on either side of a second's end would miss each other.
func (t Tally) Since(first int64) int64 {
	_, newest := t.view.entry.tip.Peek()
	return ring.Plus(t.view.slots.Since(first), newest)
}

// Reach returns the slot by which the hits from first on come to amount.
func (t Tally) Reach(first, amount int64) (slot int64, ok bool) {
	v := t.view
	if slot, ok = v.slots.Reach(first, amount); ok && slot < t.Slot {
		return slot, true // the tip, which is at t.Slot, makes no difference
	}
	v.shard.spillLocked(v.entry)
	return v.slots.Reach(first, amount)
}

// CheckedWithin reports whether a claim has read this many slots that recently.
func (t Tally) CheckedWithin(window int64, age time.Duration) bool {
	from, to := t.view.checkedAt, t.view.checkedAt+int64(age)
	return t.view.checked >= window && from <= t.latest && (t.latest < to || t.Now() < to)
}

// Unconfirmed returns this server's hits that no read of Redis has included.
func (t Tally) Unconfirmed() int64 { return t.view.unconfirmed }

// SlackServers returns how many servers share the slack. It is 0 while this one
// may not use any.
func (t Tally) SlackServers() int64 {
	now := t.view.shard.engine.presence.slackServers(t.view.checkedAt, t.latest)
	if now == 0 || t.view.servers == 0 {
		return 0
	}
	return max(now, t.view.servers)
}

// BlindSince returns the hits admitted without Redis from a slot on.
func (t Tally) BlindSince(first int64) int64 {
	if t.view.blind == nil {
		return 0
	}
	return t.view.blind.Since(first)
}

// Receipt says where admitted hits were counted.
type Receipt struct {
	key       string
	slot      int64
	hostClock bool
}

// Admit counts n hits without asking Redis. Blind is for an outage. It is false,
// and nothing is counted, if memory is full.
func (t Tally) Admit(n int64, blind bool) (Receipt, bool) {
	v, ent := t.view, t.view.entry
	s := v.shard
	if ent.view != v || !s.engine.memory.fits(0, ent.ringGrowth()) {
		return Receipt{}, false
	}
	s.recordLocked(ent, ent.key, n, t.Slot, nil)
	v.unconfirmed += n
	if blind {
		if v.blind == nil {
			v.blind = new(ring.Slots)
		}
		v.blind.Add(t.Slot, n)
		v.account()
	}
	return Receipt{key: ent.key, slot: t.Slot, hostClock: !s.engine.presence.synced.Load()}, true
}

// Inspect calls decide with what memory holds of a key. For a key that has no
// view it does nothing, unless window is the size of one to make. A view that
// does not fit is empty, and admits nothing.
func (e *Engine) Inspect(key string, window int64, decide func(Tally)) error {
	s, ent := e.lockKey(key)
	defer s.mu.Unlock()
	if err := e.writable(); err != nil {
		return err
	}
	if window == 0 && (ent == nil || ent.view == nil) {
		return nil
	}
	now, slot := s.glanceLocked()
	if ent == nil {
		if !s.shedLocked(entryBytes(key)+viewOverhead, 0) {
			decide(Tally{Slot: slot, latest: now, view: &View{shard: s, entry: new(entry)}})
			return nil
		}
		ent = s.newEntryLocked(key)
	}
	known := ent.view != nil
	v := s.viewLocked(ent, window, now)
	if !known {
		v.recallLocked()
	}
	decide(s.tallyLocked(v, now, slot))
	return nil
}

// glanceLocked spares most decisions the clock. As with hits, every 64th reads
// it, which ends a lease that a freeze has left stale.
func (s *shard) glanceLocked() (latest, slot int64) {
	if s.glances++; s.glances%64 == 0 {
		return s.engine.clock.Read()
	}
	return s.engine.clock.Glance()
}

func (s *shard) tallyLocked(v *View, now, slot int64) Tally {
	if !v.entry.tip.Holds(slot) {
		s.spillLocked(v.entry)
	}
	v.used = now
	return Tally{Slot: slot, latest: now, view: v}
}
