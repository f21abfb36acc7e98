package buffer

import (
	"slices"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

// smallPending is the size up to which pending rings are kept for reuse after a flush.
const smallPending = 320

// builders are the batches being gathered, one for each bucket.
type builders struct {
	layout *level.Layout // nil until the first key
	levels []level.Level
	now    int64
	open   [level.Count][]builder
	last   [level.Count]int // where the previous delta went
	deltas int
	sealed []*outbox.Stream
}

type builder struct {
	store.Builder
	bucket int64
}

// Seal moves a key's unflushed hits into batches, one set for each level. The
// caller must call FinishSealing before it unlocks.
func (s *Shard) Seal(e *Entry) {
	b := &s.builders
	if b.layout == nil {
		b.layout = s.buffer.Layout()
		b.levels = slices.AppendSeq(b.levels[:0], b.layout.Levels())
		_, b.now = s.buffer.clock.Read()
	}
	if e.pending != nil && e.pending.slots.Len() > 0 {
		s.sealPending(e)
		return
	}
	slot, n := e.live.Take()
	if n == 0 {
		return
	}
	s.accepted = s.accepted.Plus(n)
	e.views.notify(clock.LastTick(slot), n)
	if slot < b.layout.Oldest(b.now) {
		s.dropped = s.dropped.Plus(n)
		return
	}
	for _, l := range b.levels {
		s.build(e, l, slot, n)
	}
}

func (s *Shard) sealPending(e *Entry) {
	b, p := &s.builders, e.pending
	s.MoveToPending(e)
	s.dropBefore(e, b.layout.Oldest(b.now), b.now)
	for _, l := range b.levels {
		// The hits that share a slot of this level go as one delta.
		var first, sum int64
		for slot, n := range p.slots.Range(ring.Earliest, ring.Latest) {
			if b.layout.SlotOf(l, slot) != b.layout.SlotOf(l, first) {
				s.build(e, l, first, sum)
				sum = 0
			}
			first, sum = slot, max(-ring.MaxCount, min(sum+n, ring.MaxCount))
		}
		s.build(e, l, first, sum)
	}
	for tick, n := range e.PendingTicks() {
		s.addDelta(e, level.Fine, tick, n)
	}
	if p.slots.Clear(); p.rare != nil {
		p.rare.ticks.Clear()
	}
	if p.bytes() > smallPending {
		s.releasePending(e)
	}
}

// build adds the hits of a base slot to a level, if that still keeps the slot's
// bucket. A range that ends where the level begins reads a little further back in it.
func (s *Shard) build(e *Entry, l level.Level, slot, n int64) {
	if b := &s.builders; n != 0 && (slot >= b.now || b.now < b.layout.Expiry(l, level.BucketOf(b.layout.SlotOf(l, slot)))) {
		s.addDelta(e, l, b.layout.SlotOf(l, slot), n)
	}
}

func (s *Shard) addDelta(e *Entry, l level.Level, slot, n int64) {
	bucket := level.BucketOf(slot)
	open := s.builders.of(l, bucket)
	if open.Full(e.key) {
		s.finish(l, open)
	}
	open.Add(e.key, int(slot-bucket*level.BucketSlots), n)
	s.builders.deltas++
	e.awaits = s.answers + 1
}

func (b *builders) of(l level.Level, bucket int64) *builder {
	// A key's slots come in order, so the search nearly always ends at once.
	open := b.open[l]
	for range open {
		if open[b.last[l]].bucket == bucket {
			return &open[b.last[l]]
		}
		b.last[l] = (b.last[l] + 1) % len(open)
	}
	if b.last[l] = len(open); len(open) == 0 && cap(open) > 0 {
		open = open[:1] // keeps its buffer
	} else {
		open = append(open, builder{})
	}
	open[b.last[l]].bucket, b.open[l] = bucket, open
	return &open[b.last[l]]
}

func (s *Shard) finish(l level.Level, open *builder) {
	b := &s.builders
	b.sealed = append(b.sealed, s.Outbox.Put(l, open.bucket, open.Finish(), l == b.layout.Primary()))
}

// FinishSealing puts what was sealed into the outbox, finest level first, and
// returns its streams, some perhaps twice. The slice is valid until the next Seal.
func (s *Shard) FinishSealing() []*outbox.Stream {
	b := &s.builders
	for l, open := range b.open {
		for i := range open {
			s.finish(level.Level(l), &open[i])
		}
		if len(open) > 1 {
			open = []builder{open[0]}
		}
		b.open[l], b.last[l] = open[:0], 0
	}
	sealed := b.sealed
	b.layout, b.deltas, b.sealed = nil, 0, sealed[:0]
	return sealed
}

// BeginFlush makes every hit so far due, and returns how many keys have some.
func (s *Shard) BeginFlush() (keys int) {
	_, slot := s.buffer.clock.Read()
	s.Outbox.Expire(slot, s.buffer.Expiry)
	s.due, s.dirty, s.grown = append(s.due, s.dirty...), s.dirty[:0], 0
	clear(s.dirty[:cap(s.dirty)])
	if cap(s.dirty) > 2*len(s.due) {
		s.dirty = nil
	}
	return len(s.due)
}

// SealDue seals due keys until they come to about so many deltas. Sealing no
// faster than Redis takes it leaves an outage's hits in their rings, where they
// merge and can expire.
func (s *Shard) SealDue(deltas int) {
	for len(s.due) > 0 && s.builders.deltas < deltas {
		e := s.due[0]
		s.due[0], s.due = nil, s.due[1:]
		s.Seal(e)
		e.queued = false
	}
	if len(s.due) == 0 {
		s.due = nil
	}
}

// HasDue reports whether the current flush has keys left to seal.
func (s *Shard) HasDue() bool { return len(s.due) > 0 }

// EndFlush takes back the keys that a failed flush did not reach.
func (s *Shard) EndFlush() {
	if len(s.due) > 0 {
		s.dirty, s.due = append(s.due, s.dirty...), nil
	}
	s.hasIdle.Store(true)
}

// Answered lets the entries that were sealed so far be evicted. Until then their
// keys are held, or a flood in an outage would take their place.
func (s *Shard) Answered() { s.answers++ }

// Unsent visits, by slot, a key's hits that Redis is not known to have, apart
// from those in the live counter.
func (s *Shard) Unsent(e *Entry, visit func(slot, n int64)) {
	for slot, n := range e.Pending() {
		visit(slot, n)
	}
	if e.awaits == 0 {
		return // it was never sealed, as in a flood of new keys
	}
	for bucket, batch := range s.Outbox.Unsent() {
		for key, packed := range batch.Adds() {
			if bucket.Level == level.Base && key == e.key {
				_ = store.Unpack(packed, func(offset int, n int64) { visit(bucket.Index*level.BucketSlots+int64(offset), n) })
			}
		}
	}
}

// oldestTick returns the first tick that the fine level keeps.
func (b *Buffer) oldestTick(slot int64) int64 { return (slot - b.fineKeep.Load() - 1) * clock.Ticks }
