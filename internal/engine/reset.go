package engine

import (
	"context"

	"github.com/hitring/hitring/store"
)

// Reset takes away the hits that a key has now.
//
// For each slot it sends a floor: how many of the slot's hits ever are to be
// disregarded. Redis keeps the highest floor, so resets commute with each other
// and with hits, in whatever order repair brings them back.
func (e *Engine) Reset(ctx context.Context, key string) error {
	slot, err := e.Ready(ctx)
	if err != nil {
		return err
	}
	s := e.shardOf(key)
	lookups := []lookup{{shard: s, keys: []string{key}}}
	if err := fetch(ctx, lookups, e.oldestKept(slot), e.newestSlot(slot), e.readAlone, store.FloorField(key)); err != nil {
		return err
	}
	batches, err := resetBatches(&lookups[0])
	if err != nil || len(batches) == 0 {
		return unavailable(err)
	}
	delivery := &errand{shard: s, key: key, kind: delivering}
	s.mu.Lock()
	if err = e.writable(); err == nil {
		for bucket, batch := range batches {
			delivery.streams = append(delivery.streams, s.outbox.Put(bucket, batch))
		}
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	err = delivery.await(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if ent, ok := e.entries.Load(key); ok {
		s.dropViewLocked(ent)
	}
	return err
}

func resetBatches(l *lookup) (map[int64]store.Batch, error) {
	batches := make(map[int64]store.Batch)
	for i := range l.reads {
		r := &l.reads[i]
		var counts, floors store.Counts
		if err := l.decode(r, 0, &counts); err != nil {
			return nil, err
		}
		if Sum(counts[:]) == 0 {
			continue
		}
		if err := floors.AddPacked(r.Values[1]); err != nil {
			return nil, err
		}
		for offset, n := range counts {
			floors.Add(offset, max(n, 0))
		}
		batches[r.Bucket.Index] = store.ResetBatch(l.keys[0], &floors)
	}
	return batches, nil
}
