package buffer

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
	pendingBytes  = 64
	rareBytes     = 112

	// idleSweeps is how long an entry outlives its last flush, so that a key
	// with a hit every second or two is not allocated each time.
	idleSweeps = 3
)

// memory is an estimate of the bytes held, against MaxMemory.
//
// The repair log takes what the rest leaves free, and views what the hits leave
// free. New keys are refused at three quarters, which saves the last quarter
// for the keys already held to go on counting through an outage.
type memory struct {
	max       int64
	full      error        // made once, because a flood is refused by the million
	hits      atomic.Int64 // entries and their pending rings
	views     atomic.Int64
	viewFloor atomic.Int64 // what views need not give up
	batches   outbox.Memory
	loan      loan
}

// demand is bytes that are about to be needed.
type demand struct {
	keys, slots int64
}

func entryBytes(key string) int64 { return entryOverhead + int64(len(key)+len(key)/8+8) }

func (m *memory) needed() int64 {
	return m.hits.Load() + m.batches.Unsent.Load() + m.views.Load() + m.loan.bytes.Load()
}

func (m *memory) used() int64 { return m.needed() + m.batches.Log.Load() }

func (m *memory) fits(d demand) bool {
	if d.keys > 0 {
		return m.needed()+d.keys+d.slots <= m.max/4*3
	}
	return d.slots == 0 || m.needed()+d.slots <= m.max
}

// growth returns the most that a hit in the current slot, or at a given time, adds.
func growth(e *Entry, key string, slot int64, at *time.Time) demand {
	switch {
	case e == nil:
		return demand{keys: entryBytes(key)}
	case at == nil && (e.live.Empty() || e.live.Holds(slot)):
		return demand{}
	}
	return demand{slots: e.ringGrowth()}
}

func (e *Entry) ringGrowth() int64 {
	if e.pending == nil {
		return pendingBytes
	}
	return e.pending.slots.Growth()
}

// ErrFull returns the error for a hit that does not fit.
func (b *Buffer) ErrFull() error { return b.memory.full }

// MakeRoom gives up what it can until one more hit on a key fits, and reports
// whether it does. e is nil for a new key; otherwise e or its views may be evicted.
func (s *Shard) MakeRoom(e *Entry, key string) bool {
	if e == nil {
		return s.makeRoom(demand{keys: entryBytes(key)})
	}
	return s.makeRoom(demand{slots: max(1, e.ringGrowth())})
}

// HasRoom is MakeRoom for a key that is held, and gives up nothing.
func (s *Shard) HasRoom(e *Entry) bool { return s.buffer.memory.fits(demand{slots: e.ringGrowth()}) }

// Shrink gives up what it can until all fits MaxMemory again, and leaves new keys
// their room, since views are made whether or not they fit.
func (s *Shard) Shrink() { s.makeRoom(demand{keys: 1}) }

// makeRoom takes back the loan, then idle entries and then views until a demand
// fits, and reports whether it does.
func (s *Shard) makeRoom(d demand) bool {
	for m := &s.buffer.memory; !m.fits(d); {
		if !m.loan.callIn() &&
			!s.inSomeShard(mayHaveIdle, (*Shard).evictAllIdle) &&
			!s.inSomeShard(mayEvictViews, (*Shard).evictOrdinaryViews) &&
			!s.inSomeShard(mayEvictViews, (*Shard).evictPreciousViews) {
			return false
		}
	}
	return true
}

// makeRoomForAll needs every shard's lock.
func (b *Buffer) makeRoomForAll(hits []Hit, slot int64) bool {
	// The first sum is quick, and counts a key each time that it comes.
	if b.memory.fits(b.demandOf(hits, slot, nil)) {
		return true
	}
	d := b.demandOf(hits, slot, make(map[Hit]bool))
	for i := range b.shards {
		if b.shards[i].makeRoom(d) {
			return true
		}
	}
	return false
}

func (b *Buffer) demandOf(hits []Hit, slot int64, seen map[Hit]bool) (sum demand) {
	for _, h := range hits {
		e, _ := b.entries.Load(h.Key)
		if seen != nil {
			id := Hit{Key: h.Key}
			if e != nil && !h.Time.IsZero() {
				id.N = b.clock.SlotAt(h.Time)
			}
			if h.N == 0 || seen[id] {
				continue
			}
			seen[id] = true
		}
		d := growth(e, h.Key, slot, h.at())
		sum.keys, sum.slots = sum.keys+d.keys, sum.slots+d.slots
	}
	return sum
}

func mayHaveIdle(s *Shard) bool { return s.hasIdle.Load() }

func mayEvictViews(s *Shard) bool {
	m := &s.buffer.memory
	return m.views.Load() > m.viewFloor.Load()
}

// inSomeShard tries to evict in this shard and then in the others. It passes
// over one that is busy, since waiting for a second lock could deadlock.
func (s *Shard) inSomeShard(worthTrying, evict func(*Shard) bool) (freed bool) {
	freed = worthTrying(s) && evict(s)
	for i := 1; i < store.Shards && !freed; i++ {
		if other := &s.buffer.shards[(s.index+i)%store.Shards]; worthTrying(other) && other.mu.TryLock() {
			freed = evict(other)
			other.Unlock()
		}
	}
	return freed
}

func (s *Shard) evictAllIdle() (freed bool) {
	held := len(s.entries)
	s.hasIdle.Store(false)
	s.EvictIdle(0)
	return len(s.entries) < held
}

func (s *Shard) grow(bytes int64) {
	m := &s.buffer.memory
	m.hits.Add(bytes)
	if bytes <= 0 {
		return
	}
	s.TrimLog()
	// A burst of new keys is flushed early, before it can fill the memory.
	if s.grown += bytes; s.grown > m.max/4/store.Shards {
		s.grown = 0
		s.buffer.cfg.FlushSoon()
	}
}

// TrimLog shortens the repair log to the memory that is free.
func (s *Shard) TrimLog() {
	for m := &s.buffer.memory; m.used() > m.max; {
		if !s.Outbox.ReleaseOldest() {
			return
		}
	}
}

func (s *Shard) releasePending(e *Entry) {
	if p := e.pending; p != nil {
		s.grow(-p.bytes())
		e.pending = nil
	}
}

func (p *pending) bytes() int64 {
	if p.rare == nil {
		return pendingBytes + p.slots.Bytes()
	}
	return pendingBytes + p.slots.Bytes() + rareBytes + p.rare.ticks.Bytes() + p.rare.explicit.Bytes()
}

// EvictIdle removes the entries that have held nothing for so many sweeps.
func (s *Shard) EvictIdle(sweeps uint8) {
	s.entries = slices.DeleteFunc(s.entries, func(e *Entry) bool {
		if e.queued || e.views != nil || e.idle < sweeps || e.awaits == s.answers+1 {
			return false
		}
		e.evicted = true
		s.buffer.entries.Delete(e.key)
		s.releasePending(e)
		s.unstripe(e)
		s.grow(-entryBytes(e.key))
		return true
	})
	if len(s.entries) < cap(s.entries)/4 {
		s.entries = append([]*Entry(nil), s.entries...)
	}
}

// Sweep lets go of what has aged out. It runs every second, with or without Redis.
func (s *Shard) Sweep() {
	now, slot := s.buffer.clock.Read()
	s.Outbox.Expire(slot, s.buffer.Expiry)
	if len(s.Outbox.Due()) == 0 {
		s.Answered() // nothing is in flight: it was taken, or has expired
	}
	s.TrimLog()
	s.sweepViews(now, slot)
	oldest := s.buffer.Layout().Oldest(slot)
	for _, e := range s.entries {
		s.cool(e)
		if e.queued {
			s.dropBefore(e, oldest, slot)
		} else {
			e.idle = min(e.idle+1, idleSweeps)
		}
	}
	s.dirty = slices.DeleteFunc(s.dirty, func(e *Entry) bool {
		e.queued = !e.live.Empty() || e.hasPending()
		return !e.queued
	})
	s.EvictIdle(idleSweeps)
	s.hasIdle.Store(true)
}

func (s *Shard) dropBefore(e *Entry, oldest, slot int64) {
	if e.live.Sum(ring.Earliest, oldest-1) != 0 {
		_, n := e.live.Take()
		s.accepted, s.dropped = s.accepted.Plus(n), s.dropped.Plus(n)
	}
	if p := e.pending; p != nil {
		expired, _ := p.slots.Trim(oldest)
		s.dropped = s.dropped.Plus(expired)
		if p.rare != nil {
			p.rare.ticks.Trim(s.buffer.oldestTick(slot))
		}
	}
}
