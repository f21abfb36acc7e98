package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/hitring/hitring/store"
)

// oldBucketTurns is how many refreshes pass between two looks at a bucket that
// no punctual server writes any more. Backfill and resets show up that late.
const oldBucketTurns = 5

// watch keeps a shard's watched views fresh. A refresh reads the buckets'
// stamps, and then reloads only the buckets whose stamp has changed.
type watch struct {
	views   int // of any kind
	turn    int64
	stamps  map[int64]string // by bucket
	stale   []reload
	beganAt int64 // when the refresh under way read its stamps
	freshAt int64 // the same, of the last one to finish
}

type reload struct {
	bucket int64
	keys   []string
}

// refreshStep is a shard's refresh work in one exchange: stamps, or one reload.
type refreshStep struct {
	stamps []store.Read
	reload viewLookup
}

func (r *refreshStep) planned() bool { return len(r.stamps)+len(r.reload.keys) > 0 }

func (x *exchange) planRefreshLocked(s *shard, leg *leg) {
	if w := &s.watch; len(w.stale) > 0 {
		next, l := w.stale[0], &leg.refresh.reload
		l.keys = append(l.keys, next.keys...)
		l.first = next.bucket * store.BucketSlots
		l.last = l.first
		x.reads = appendReads(x.reads, l.planLocked(s))
	} else if x.refresh && w.views > 0 {
		leg.refresh.stamps = s.stampReadsLocked()
		x.reads = appendReads(x.reads, leg.refresh.stamps)
	}
}

func (s *shard) stampReadsLocked() (reads []store.Read) {
	var window int64
	for _, ent := range s.entries {
		if ent.view != nil {
			window = max(window, ent.view.watched)
		}
	}
	if window == 0 {
		return nil
	}
	w := &s.watch
	now, slot := s.engine.clock.Read()
	// After a gap, any bucket may have changed.
	all := time.Duration(now-w.freshAt).Abs() > oldBucketTurns*time.Second
	w.beganAt = now
	w.turn++
	first, recent := store.BucketOf(slot-window+1), store.BucketOf(slot-oldBucketTurns)
	maps.DeleteFunc(w.stamps, func(bucket int64, _ string) bool { return bucket < first })
	fields := []store.Field{store.StampField}
	for bucket := first; bucket <= store.BucketOf(s.engine.newestSlot(slot)); bucket++ {
		if all || bucket >= recent || (bucket+w.turn)%oldBucketTurns == 0 {
			reads = append(reads, store.Read{Bucket: store.Bucket{Shard: s.index, Index: bucket}, Fields: fields})
		}
	}
	return reads
}

func (x *exchange) applyRefreshLocked(s *shard, leg *leg) {
	step, w := &leg.refresh, &s.watch
	if !step.planned() {
		return
	}
	var err error
	if len(step.stamps) > 0 {
		err = s.compareStampsLocked(step.stamps, x.slot)
	} else if err = step.reload.installLocked(); err == nil {
		w.stale[0], w.stale = reload{}, w.stale[1:]
	} else {
		// Forget the stamps, so that the next refresh finds these buckets stale again.
		for _, r := range w.stale {
			delete(w.stamps, r.bucket)
		}
		w.stale = nil
	}
	step.stamps = nil
	step.reload.reset()
	if len(w.stale) > 0 {
		x.reloading = true
	} else if err == nil {
		w.freshAt = w.beganAt
		s.shedLocked(0, 1)
	}
}

func (s *shard) compareStampsLocked(reads []store.Read, slot int64) error {
	w := &s.watch
	if w.stamps == nil {
		w.stamps = make(map[int64]string)
	}
	for _, r := range reads {
		if r.Err != nil {
			return r.Err
		}
	}
	for _, r := range slices.Backward(reads) {
		bucket := r.Bucket.Index
		if stamp, known := w.stamps[bucket]; known && stamp == r.Values[0] {
			continue
		}
		w.stamps[bucket] = r.Values[0]
		var keys []string
		for _, ent := range s.entries {
			if v := ent.view; v != nil && v.watched > 0 && bucket >= store.BucketOf(slot-v.watched+1) {
				keys = append(keys, ent.key)
			}
		}
		for group := range slices.Chunk(keys, store.MaxFields) {
			w.stale = append(w.stale, reload{bucket, group})
		}
	}
	return nil
}
