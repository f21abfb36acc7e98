package engine

import (
	"time"

	"github.com/hitring/hitring/internal/ring"
)

// Tally is what a limiter knows of one key at one instant. It is valid only
// inside the call that hands it over, which holds the shard's lock.
type Tally struct {
	Now  int64 // in Unix nanoseconds
	Slot int64
	view *View
}

// Since returns the hits from a slot on. Later slots than the current count
// too, or two servers on either side of a second's end would miss each other.
func (t Tally) Since(first int64) int64 { return t.view.slots.Sum(first, ring.Latest) }

// Reach returns the slot by which the hits from first on come to amount.
func (t Tally) Reach(first, amount int64) (slot int64, ok bool) {
	return t.view.slots.Reach(first, amount)
}

// CheckedWithin reports whether a claim has read this many slots that recently.
func (t Tally) CheckedWithin(window int64, age time.Duration) bool {
	since := t.Now - t.view.checkedAt
	return t.view.checked >= window && since >= 0 && since < int64(age)
}

// Unconfirmed returns this server's hits that no read of Redis has included.
func (t Tally) Unconfirmed() int64 { return t.view.unconfirmed }

// SlackServers returns how many servers share the slack. It is 0 while this one
// may not use any.
func (t Tally) SlackServers() int64 {
	now := t.view.entry.shard.engine.presence.slackServers(t.Now)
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
	return t.view.blind.Sum(first, ring.Latest)
}

// Receipt names the slot that admitted hits were counted in.
type Receipt struct {
	slot      int64
	hostClock bool
}

// Admit counts n hits without asking Redis. Blind is for an outage. It is false,
// and nothing is counted, if memory is full.
func (t Tally) Admit(n int64, blind bool) (Receipt, bool) {
	v, ent := t.view, t.view.entry
	s := ent.shard
	if ent.view != v || !s.engine.memory.fits(0, ent.ringGrowth()) {
		return Receipt{}, false
	}
	s.pendLocked(ent, t.Slot, n)
	v.unconfirmed += n
	if blind {
		if v.blind == nil {
			v.blind = new(ring.Slots)
		}
		v.blind.Add(t.Slot, n)
	}
	v.add(t.Slot, n)
	return Receipt{slot: t.Slot, hostClock: !s.engine.presence.synced.Load()}, true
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
	now, slot := e.clock.Read()
	if ent == nil {
		if !s.shedLocked(entryBytes(key)+viewOverhead, 0) {
			decide(Tally{Now: now, Slot: slot, view: &View{entry: &entry{shard: s}}})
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

func (s *shard) tallyLocked(v *View, now, slot int64) Tally {
	s.spillLocked(v.entry)
	v.used = now
	return Tally{Now: now, Slot: slot, view: v}
}
