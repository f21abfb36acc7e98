package scan

import (
	"context"
	"hash/maphash"

	"github.com/hitring/hitring/store"
)

var (
	stampFields = []store.Field{store.VersionField, store.TotalField}
	stampSeed   = maphash.MakeSeed()
)

// stamp tells whether a piece of a shard has changed. It is taken before the keys
// are read, so a write during the reading shows as a change the next time.
type stamp struct {
	exists bool

	// bucket is of its version and its totals, since after a rollback the last
	// write may be repaired and an earlier one not.
	bucket uint64

	// witnessed is of the totals of the piece's own slots, and of the witnesses'
	// versions. It is 0 if there are no witnesses.
	witnessed uint64
}

// readStamps returns a stamp for each piece of each shard, in one round trip.
func readStamps(ctx context.Context, from *store.Store, shards []int, pieces []piece) ([]stamp, error) {
	var reads []*store.Read
	for _, shard := range shards {
		for _, p := range pieces {
			reads = append(reads, &store.Read{Bucket: p.in(shard), Fields: stampFields})
			for _, witness := range p.witnesses {
				reads = append(reads, &store.Read{Bucket: witness.in(shard), Fields: stampFields[:1]})
			}
		}
	}
	from.Exchange(ctx, nil, reads)
	for _, r := range reads {
		if r.Err != nil {
			return nil, r.Err
		}
	}
	stamps := make([]stamp, len(shards)*len(pieces))
	for i := range stamps {
		p := &pieces[i%len(pieces)]
		stamps[i] = stampOf(p, reads[0].Values[0], reads[0].Values[1], reads[1:1+len(p.witnesses)])
		reads = reads[1+len(p.witnesses):]
	}
	return stamps, nil
}

func stampOf(p *piece, version, packedTotals string, witnesses []*store.Read) stamp {
	s := stamp{exists: version != "" || packedTotals != "", bucket: maphash.Comparable(stampSeed, [2]string{version, packedTotals})}
	var totals store.Counts
	if len(witnesses) == 0 || totals.AddPacked(packedTotals) != nil {
		return s
	}
	var h maphash.Hash
	h.SetSeed(stampSeed)
	for slot, n := range totals {
		if p.slots.has(slot) {
			maphash.WriteComparable(&h, [2]int64{int64(slot), n})
		}
	}
	for _, w := range witnesses {
		maphash.WriteComparable(&h, w.Values[0])
	}
	s.witnessed = h.Sum64()
	return s
}
