package buffer

import (
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/internal/ring"
)

// Shard is this server's state for the keys of one Redis shard. Only the Buffer's
// Lock methods return one, and it may be used until its Unlock.
type Shard struct {
	Outbox *outbox.Outbox

	buffer *Buffer
	index  int

	mu       sync.Mutex
	entries  []*Entry // oldest first
	dirty    []*Entry // written since the last flush began
	due      []*Entry // to be sealed in the current flush
	builders builders
	views    viewQueues
	glances  uint8
	answers  uint16 // how often Redis has taken what was sealed; it may wrap

	grown   int64       // bytes taken by hits since the last flush began
	hasIdle atomic.Bool // eviction might free something

	accepted ring.Total // net of what was returned, and without the live counters
	returned ring.Total
	dropped  ring.Total
}

// Entry is one key, in one cache line. All but the live counter's TryAdds needs
// the shard's lock, and a pointer to it is good only while that is held.
type Entry struct {
	live       ring.Live
	key        string
	pending    *pending // nil while the live counter has sufficed
	views      *View    // a list
	awaits     uint16   // the shard's answer that its last sealed hits wait for
	shard      uint8    // its index
	core       uint8    // the last to use up the live counter's allowance
	contention uint8
	queued     bool  // in dirty or due
	idle       uint8 // sweeps since it last was
	evicted    bool
}

// pending is a key's unsealed hits that have no place in the live counter.
type pending struct {
	slots ring.Slots
	rare  *rarePending
}

type rarePending struct {
	ticks    ring.Slots // for the fine level; these hits are in slots too
	explicit ring.Slots // with a time from the caller, until Redis's clock is known
}

// Unlock ends the use of the shard.
func (s *Shard) Unlock() { s.mu.Unlock() }

// Index returns which of the counter's shards it is.
func (s *Shard) Index() int { return s.index }

// Buffer returns the Buffer that it is part of.
func (s *Shard) Buffer() *Buffer { return s.buffer }

// Find returns the entry of one of the shard's keys, or nil.
func (s *Shard) Find(key string) *Entry {
	e, _ := s.buffer.entries.Load(key)
	return e
}

// Entry is Find, and makes the entry if need be, whether or not it fits.
func (s *Shard) Entry(key string) *Entry {
	if e := s.Find(key); e != nil {
		return e
	}
	return s.newEntry(key)
}

func (s *Shard) newEntry(key string) *Entry {
	e := &Entry{key: strings.Clone(key), shard: uint8(s.index)} // the key may be part of a large buffer
	s.buffer.entries.Store(e.key, e)
	s.entries = append(s.entries, e)
	s.grow(entryBytes(key))
	return e
}

// Key returns the counted key.
func (e *Entry) Key() string { return e.key }

// Live returns the slot and the count of the entry's live counter.
func (e *Entry) Live() (slot, n int64) { return e.live.Peek() }

// LiveIn reports whether the live counter has hits, all in the given slot.
func (e *Entry) LiveIn(slot int64) bool { return e.live.Holds(slot) }

// Pending yields, by slot, the unsealed hits that are not in the live counter.
func (e *Entry) Pending() iter.Seq2[int64, int64] {
	return func(yield func(slot, n int64) bool) {
		if e.pending != nil {
			e.pending.slots.Range(ring.Earliest, ring.Latest)(yield)
		}
	}
}

// PendingTicks yields, by tick, those of the Pending hits whose tick is known.
func (e *Entry) PendingTicks() iter.Seq2[int64, int64] {
	return func(yield func(tick, n int64) bool) {
		if e.pending != nil && e.pending.rare != nil {
			e.pending.rare.ticks.Range(ring.Earliest, ring.Latest)(yield)
		}
	}
}

func (e *Entry) hasPending() bool {
	p := e.pending
	return p != nil && (p.slots.Len() > 0 || (p.rare != nil && p.rare.explicit.Len() > 0))
}

func (s *Shard) queue(e *Entry) {
	if !e.queued {
		e.queued, e.idle = true, 0
		s.dirty = append(s.dirty, e)
	}
}

// Unsealed yields every entry that may have unsealed hits.
func (s *Shard) Unsealed() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for _, list := range [...][]*Entry{s.due, s.dirty} {
			for _, e := range list {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// Stamp is when a limiter's hits were counted.
type Stamp struct {
	Tick int64
	Fine bool // the fine level has them too; otherwise only the tick's slot matters
	host bool // by the host's clock
}

// Slot returns the slot of the hits.
func (t Stamp) Slot() int64 { return clock.SlotOfTick(t.Tick) }

// StampAt returns the stamp for hits that are counted now, in the given tick.
func (b *Buffer) StampAt(tick int64, fine bool) Stamp {
	known := b.clockKnown.Load()
	return Stamp{Tick: tick, Fine: fine && known, host: !known}
}

// Corrected returns a stamp as it stands by Redis's clock, once that is known.
func (b *Buffer) Corrected(t Stamp) Stamp {
	if t.host && b.clockKnown.Load() {
		return Stamp{Tick: b.correctedSlot(t.Slot()) * clock.Ticks}
	}
	return t
}

// Put counts n hits, whether or not they fit. A negative n takes hits back.
func (s *Shard) Put(e *Entry, t Stamp, n int64) {
	if n < 0 {
		s.returned = s.returned.Plus(-n)
	}
	tick := clock.LastTick(t.Slot())
	s.pend(e, t.Slot(), n)
	if t.Fine {
		tick = t.Tick
		s.addToRing(&s.rare(e).ticks, tick, n)
	}
	e.views.notify(tick, n)
}

// PutNow is Put for the current slot, and is quicker.
func (s *Shard) PutNow(e *Entry, t Stamp, n int64) {
	if t.Fine {
		s.Put(e, t, n)
	} else {
		s.record(e, t.Slot(), n)
	}
}

func (s *Shard) record(e *Entry, slot, n int64) {
	s.queue(e)
	for !e.live.Add(slot, n) {
		s.MoveToPending(e)
	}
}

// MoveToPending empties the live counter into the pending ring, and so into the views.
func (s *Shard) MoveToPending(e *Entry) {
	if slot, n := e.live.Take(); n != 0 {
		s.pend(e, slot, n)
		e.views.notify(clock.LastTick(slot), n)
	}
}

// pend records a delta in the pending ring, and leaves the views alone.
func (s *Shard) pend(e *Entry, slot, n int64) {
	s.accepted = s.accepted.Plus(n)
	s.dropped = s.dropped.Plus(s.addToRing(&s.pendingOf(e).slots, slot, n))
	s.queue(e)
}

func (s *Shard) pendingOf(e *Entry) *pending {
	if e.pending == nil {
		e.pending = new(pending)
		s.grow(pendingBytes)
	}
	return e.pending
}

func (s *Shard) rare(e *Entry) *rarePending {
	p := s.pendingOf(e)
	if p.rare == nil {
		p.rare = new(rarePending)
		s.grow(rareBytes)
	}
	return p.rare
}

// addToRing returns the hits that overflowed the slot.
func (s *Shard) addToRing(slots *ring.Slots, slot, n int64) (overflow int64) {
	size := slots.Bytes()
	overflow = n - slots.Add(slot, n)
	if grown := slots.Bytes() - size; grown != 0 {
		s.grow(grown)
	}
	return overflow
}

// Glance returns the current slot, and a time that has not passed: now, or up to
// a second later. It spares most callers the clock. As with hits, every 64th
// reads it, which ends a lease that a freeze has left stale.
func (s *Shard) Glance() (latest, slot int64) {
	if s.glances++; s.glances%64 == 0 {
		return s.buffer.clock.Read()
	}
	return s.buffer.clock.Glance()
}
