package engine

import (
	"iter"
	"slices"

	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

// AllKeys stands for the total of a counter where a key is asked for.
const AllKeys = ""

// lookup reads some distinct keys of one shard from consecutive buckets, and
// makes up what the reads lack of this server's hits.
//
// Each read brings this writer's mark, so it shows exactly which batches it
// includes. What it lacks is the batches above the mark and whatever is not yet
// sealed, however the read raced with a flush.
type lookup struct {
	shard *shard
	keys  []string
	since *outbox.Cursor
	reads []store.Read
	own   map[int]*ring.Slots // by index in keys; most keys have none
}

// start prepares the reads for the buckets from first to last.
func (l *lookup) start(first, last int64, more ...store.Field) {
	fields := make([]store.Field, 0, len(l.keys)+len(more))
	for _, key := range l.keys {
		if key == AllKeys {
			fields = append(fields, store.TotalField)
		} else {
			fields = append(fields, store.CountField(key))
		}
	}
	fields = append(fields, more...)
	l.reads = slices.Grow(l.reads[:0], int(last-first+1))
	for bucket := first; bucket <= last; bucket++ {
		l.reads = append(l.reads, store.Read{Bucket: store.Bucket{Shard: l.shard.index, Index: bucket}, Fields: fields})
	}
}

// appendReads adds reads to a round trip, which fills them in where they are.
func appendReads(trip []*store.Read, reads []store.Read) []*store.Read {
	trip = slices.Grow(trip, len(reads))
	for i := range reads {
		trip = append(trip, &reads[i])
	}
	return trip
}

func (l *lookup) err() error {
	for i := range l.reads {
		if err := l.reads[i].Err; err != nil {
			return err
		}
	}
	return nil
}

// gatherOwnLocked finds the hits that the reads lack. A view leaves out the
// tips, because they go on changing without the lock.
func (l *lookup) gatherOwnLocked(withTips bool) {
	add := func(i int, slot, n int64) {
		if l.own == nil {
			l.own = make(map[int]*ring.Slots)
		}
		if l.own[i] == nil {
			l.own[i] = new(ring.Slots)
		}
		l.own[i].Add(slot, n)
	}
	var index map[string]int
	for bucket, batch := range l.shard.outbox.Missing(l.since, l.reads) {
		if index == nil {
			index = make(map[string]int, len(l.keys))
			for i, key := range l.keys {
				index[key] = i
			}
		}
		for key, packed := range batch.Adds() {
			if i, ok := index[key]; ok {
				eachDelta(bucket, packed, func(slot, n int64) { add(i, slot, n) })
			}
		}
	}
	for i, ent := range l.entriesLocked() {
		if ent.pending != nil {
			for slot, n := range ent.pending.Range(ring.Earliest, ring.Latest) {
				add(i, slot, n)
			}
		}
		if slot, n := ent.tip.Peek(); withTips && n != 0 {
			add(i, slot, n)
		}
	}
}

// eachDelta unpacks one key's part of a batch that this process made.
func eachDelta(bucket int64, packed string, visit func(slot, n int64)) {
	_ = store.Unpack(packed, func(offset int, n int64) { visit(bucket*store.BucketSlots+int64(offset), n) })
}

// entriesLocked yields the entries that count towards each key.
func (l *lookup) entriesLocked() iter.Seq2[int, *entry] {
	return func(yield func(int, *entry) bool) {
		for i, key := range l.keys {
			if key == AllKeys {
				for ent := range l.shard.queuedLocked() {
					if !yield(i, ent) {
						return
					}
				}
			} else if ent, ok := l.shard.engine.entries.Load(key); ok && !yield(i, ent) {
				return
			}
		}
	}
}

// decode sets counts to key i's slots in one read, own hits included. A slot is
// negative while a take-back is in Redis and the hit that it undoes is not.
func (l *lookup) decode(r *store.Read, i int, counts *store.Counts) error {
	*counts = store.Counts{}
	if own := l.own[i]; own != nil {
		first := r.Bucket.Index * store.BucketSlots
		for slot, n := range own.Range(first, first+store.BucketSlots-1) {
			counts[slot-first] = n
		}
	}
	return counts.AddPacked(r.Values[i])
}

// newestSlot returns the latest slot that a server may have written by now.
func (e *Engine) newestSlot(slot int64) int64 { return slot + ring.Lead }
