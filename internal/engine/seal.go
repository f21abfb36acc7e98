package engine

import (
	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

// maxSealDeltas bounds how long sealing a backlog holds a shard's lock.
const maxSealDeltas = 16_000

// builders are the batches being gathered, one for each bucket.
type builders struct {
	open   []builder
	last   int // where the previous delta went
	deltas int
	full   bool
}

type builder struct {
	store.Builder
	bucket int64
}

func (b *builders) add(key string, slot, n int64) {
	bucket := store.BucketOf(slot)
	// A key's slots come in order, so the search nearly always ends at once.
	for tries := len(b.open); tries > 0 && b.open[b.last].bucket != bucket; tries-- {
		b.last = (b.last + 1) % len(b.open)
	}
	if len(b.open) == 0 || b.open[b.last].bucket != bucket {
		b.last = len(b.open)
		if b.last == 0 && cap(b.open) > 0 {
			b.open = b.open[:1] // keeps its buffer
		} else {
			b.open = append(b.open, builder{})
		}
		b.open[b.last].bucket = bucket
	}
	open := &b.open[b.last]
	open.Add(key, int(slot-bucket*store.BucketSlots), n)
	b.deltas++
	b.full = b.full || open.Full() || b.deltas >= maxSealDeltas
}

// sealLocked moves a key's unflushed hits into the shard's builders. The caller
// must call finishLocked before it unlocks, and whenever the builders are full.
func (s *shard) sealLocked(ent *entry, oldest int64) {
	add := func(slot, n int64) {
		if slot < oldest {
			s.dropped = s.dropped.Plus(n)
		} else {
			s.builders.add(ent.key, slot, n)
			ent.awaits = s.answers + 1
		}
	}
	if ent.pending == nil || ent.pending.Len() == 0 {
		if slot, n := ent.tip.Take(); n != 0 {
			s.accepted = s.accepted.Plus(n)
			ent.view.add(slot, n)
			add(slot, n)
		}
		return
	}
	s.spillLocked(ent)
	for slot, n := range ent.pending.Range(ring.Earliest, ring.Latest) {
		add(slot, n)
	}
	if ent.pending.Clear(); ent.pending.Bytes() > smallRing {
		s.releaseRingLocked(ent)
	}
}

// finishLocked puts what was sealed into the outbox, and appends its streams.
func (s *shard) finishLocked(streams []*outbox.Stream) []*outbox.Stream {
	open := s.builders.open
	for i := range open {
		streams = append(streams, s.outbox.Put(open[i].bucket, open[i].Finish()))
	}
	if len(open) > 1 {
		open = []builder{open[0]}
	}
	s.builders = builders{open: open[:0]}
	return streams
}

// sealDueLocked seals about one batch of the current round's entries. Sealing
// no faster than Redis takes it leaves an outage's hits in their rings, where
// they merge and can expire.
func (s *shard) sealDueLocked(oldest int64) {
	for len(s.due) > 0 && !s.builders.full {
		ent := s.due[0]
		s.due[0], s.due = nil, s.due[1:]
		s.sealLocked(ent, oldest)
		ent.queued = false
	}
	s.hasIdle.Store(true)
	if len(s.due) == 0 {
		s.due = nil
	}
	s.finishLocked(nil)
}

// answerLocked lets the entries that were sealed so far be evicted. Until then
// their keys are held, or a flood in an outage would take their place.
func (s *shard) answerLocked() {
	s.answers++
	s.hasIdle.Store(true)
}

// abandonRoundLocked returns the entries that a failed round did not reach.
func (s *shard) abandonRoundLocked() {
	s.dirty, s.due = append(s.due, s.dirty...), nil
}
