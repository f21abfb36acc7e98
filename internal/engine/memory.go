package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

const (
	// entryOverhead is an entry, its place in the map, and a pointer in two lists.
	entryOverhead = 144
	ringBytes     = 64

	// idleSweeps is how long an entry outlives its last flush, so that a key
	// with a hit every second or two is not allocated each time.
	idleSweeps = 3

	// smallRing is the largest pending ring that is kept for reuse after a flush.
	smallRing = 96
)

// memory is an estimate of the bytes held, against MaxMemory.
//
// The repair log takes what the rest leaves free, and views what the hits leave
// free. New keys are refused at three quarters, which saves the last quarter
// for the keys already held to go on counting through an outage.
type memory struct {
	max     int64
	full    error        // made once, because a flood is refused by the million
	hits    atomic.Int64 // entries and their pending rings
	views   atomic.Int64
	batches outbox.Memory
}

func entryBytes(key string) int64 { return entryOverhead + int64(len(key)+len(key)/8+8) }

func (m *memory) needed() int64 { return m.hits.Load() + m.batches.Unsent.Load() + m.views.Load() }

func (m *memory) used() int64 { return m.needed() + m.batches.Log.Load() }

func (m *memory) fits(forKeys, forSlots int64) bool {
	if forKeys > 0 {
		return m.needed()+forKeys+forSlots <= m.max/4*3
	}
	return forSlots == 0 || m.needed()+forSlots <= m.max
}

// growth returns the most that a hit in the current slot, or at a given time, adds.
func (ent *entry) growth(slot int64, at *time.Time) int64 {
	if at == nil && (ent.tip.Empty() || ent.tip.Holds(slot)) {
		return 0
	}
	return ent.ringGrowth()
}

func (ent *entry) ringGrowth() int64 {
	if ent.pending == nil {
		return ringBytes
	}
	return ent.pending.Growth()
}

// hasRoomLocked reports whether a hit fits, after making room if need be.
func (s *shard) hasRoomLocked(ent *entry, key string, slot int64, at *time.Time) bool {
	if ent == nil {
		return s.shedLocked(entryBytes(key), 0)
	}
	return s.shedLocked(0, ent.growth(slot, at))
}

// shedLocked gives up idle entries and then views until the given bytes fit,
// and reports whether they do.
func (s *shard) shedLocked(forKeys, forSlots int64) bool {
	m := &s.engine.memory
	for !m.fits(forKeys, forSlots) {
		if !s.inSomeShardLocked(mayHaveIdle, (*shard).shedIdleLocked) &&
			!s.inSomeShardLocked(mayHaveViews, (*shard).shedViewsLocked) {
			return false
		}
	}
	return true
}

func mayHaveIdle(s *shard) bool  { return s.hasIdle.Load() }
func mayHaveViews(s *shard) bool { return s.engine.memory.views.Load() > 0 }

// inSomeShardLocked tries to shed in this shard and then in the others. It
// passes over one that is busy, since waiting for a second lock could deadlock.
func (s *shard) inSomeShardLocked(worthTrying, shed func(*shard) bool) (freed bool) {
	freed = worthTrying(s) && shed(s)
	for i := 1; i < store.Shards && !freed; i++ {
		if other := &s.engine.shards[(s.index+i)%store.Shards]; worthTrying(other) && other.mu.TryLock() {
			freed = shed(other)
			other.mu.Unlock()
		}
	}
	return freed
}

func (s *shard) shedIdleLocked() (freed bool) {
	held := len(s.entries)
	s.hasIdle.Store(false)
	s.evictLocked(0)
	return len(s.entries) < held
}

// shedViewsLocked drops the oldest quarter, so that the walk pays for itself.
func (s *shard) shedViewsLocked() (freed bool) {
	held := s.watch.views
	for _, ent := range s.entries {
		if s.watch.views <= held*3/4 {
			break
		}
		s.dropViewLocked(ent)
	}
	return held > 0
}

func (s *shard) growLocked(bytes int64) {
	m := &s.engine.memory
	m.hits.Add(bytes)
	if bytes <= 0 {
		return
	}
	s.trimLogLocked()
	// A burst of new keys is flushed early, before it can fill the memory.
	if s.grown += bytes; s.grown > m.max/4/store.Shards {
		s.grown = 0
		signal(s.engine.flushSoon)
	}
}

func (s *shard) trimLogLocked() {
	for m := &s.engine.memory; m.used() > m.max; {
		if !s.outbox.ReleaseOldest() {
			return
		}
	}
}

func (s *shard) releaseRingLocked(ent *entry) {
	if ent.pending != nil {
		s.growLocked(-ringBytes - ent.pending.Bytes())
		ent.pending = nil
	}
}

// evictLocked removes the entries that have held nothing for so many sweeps.
func (s *shard) evictLocked(sweeps uint8) {
	s.entries = slices.DeleteFunc(s.entries, func(ent *entry) bool {
		if ent.queued || ent.view != nil || ent.idle < sweeps || ent.awaits == s.answers+1 {
			return false
		}
		ent.evicted = true
		s.engine.entries.Delete(ent.key)
		s.releaseRingLocked(ent)
		s.gatherLocked(ent)
		s.growLocked(-entryBytes(ent.key))
		return true
	})
	if len(s.entries) < cap(s.entries)/4 {
		s.entries = append([]*entry(nil), s.entries...)
	}
}

// sweepLocked lets go of what has aged out. It runs every second, with or
// without Redis.
func (s *shard) sweepLocked() {
	now, slot := s.engine.clock.Read()
	oldest := s.engine.oldestKept(slot)
	s.outbox.Expire(store.BucketOf(oldest))
	if len(s.outbox.Due()) == 0 {
		s.answerLocked() // nothing is in flight: it was taken, or has expired
	}
	s.trimLogLocked()
	for _, ent := range s.entries {
		s.ageViewLocked(ent, now, slot)
		s.coolLocked(ent)
		if !ent.queued {
			ent.idle = min(ent.idle+1, idleSweeps)
			continue
		}
		if ent.tip.Sum(ring.Earliest, oldest-1) != 0 {
			_, n := ent.tip.Take()
			s.accepted, s.dropped = s.accepted.Plus(n), s.dropped.Plus(n)
		}
		if ent.pending != nil {
			expired, _ := ent.pending.Trim(oldest)
			s.dropped = s.dropped.Plus(expired)
		}
	}
	s.dirty = slices.DeleteFunc(s.dirty, func(ent *entry) bool {
		ent.queued = !ent.tip.Empty() || (ent.pending != nil && ent.pending.Len() > 0) || s.dated[ent] != nil
		if !ent.queued {
			s.hasIdle.Store(true)
		}
		return !ent.queued
	})
	s.evictLocked(idleSweeps)
}
