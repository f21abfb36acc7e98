package scan

import (
	"math/bits"

	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

// place is a bucket of any shard.
type place struct {
	level level.Level
	index int64
}

func (p place) in(shard int) store.Bucket {
	return store.Bucket{Shard: shard, Level: p.level, Index: p.index}
}

func placeOf(y *level.Layout, l level.Level, baseSlot int64) place {
	return place{l, level.BucketOf(y.SlotOf(l, baseSlot))}
}

// slotSet has a bit for each slot of a bucket.
type slotSet uint64

func (s slotSet) has(slot int) bool { return s&(1<<slot) != 0 }

// piece is the part of a query that lies in one bucket.
type piece struct {
	place
	slots slotSet

	// The current bucket of a coarse level changes with every hit, though its past
	// slots seldom do. Witnesses are the finer buckets that a write to those would
	// change as well.
	witnesses []place
}

func piecesOf(q Query) (pieces []piece) {
	known := make(map[place]int)
	for _, span := range q.Cover.Spans {
		for index := level.BucketOf(span.First); index <= level.BucketOf(span.Last); index++ {
			at, start := place{span.Level, index}, index*level.BucketSlots
			if _, ok := known[at]; !ok {
				known[at], pieces = len(pieces), append(pieces, piece{place: at})
			}
			from, to := max(span.First-start, 0), min(span.Last-start+1, level.BucketSlots)
			pieces[known[at]].slots |= 1<<to - 1<<from
		}
	}
	if q.Name != "" {
		for i := range pieces {
			pieces[i].witnesses = pieces[i].findWitnesses(q.Cover.Layout, q.Cover.Now)
		}
	}
	return pieces
}

func (p *piece) findWitnesses(y *level.Layout, now int64) (witnesses []place) {
	if p.level == level.Base || p.place != placeOf(y, p.level, now) {
		return nil
	}
	baseSlot := func(offset int) int64 { return (p.index*level.BucketSlots + int64(offset)) * y.Width(p.level) }
	for slot, end := baseSlot(bits.TrailingZeros64(uint64(p.slots))), baseSlot(bits.Len64(uint64(p.slots))); slot < end; {
		l := y.Finer(p.level)
		for l != level.Base && placeOf(y, l, slot) == placeOf(y, l, now) {
			l = y.Finer(l)
		}
		if !y.Holds(l, slot, now) {
			return nil
		}
		witness := placeOf(y, l, slot)
		witnesses = append(witnesses, witness)
		slot = (witness.index + 1) * level.BucketSlots * y.Width(l)
	}
	return witnesses
}
