package engine

import (
	"slices"
	"time"

	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

const (
	viewOverhead = 224

	// watchFor is how long a view is kept fresh after its last Estimate.
	watchFor = time.Minute
)

// View is a key's global counts in memory: Redis as last read, and every hit of
// this server's since, apart from those still in the tip. Estimate has its views
// kept fresh in the background; a limiter renews its own with each claim. The
// shard's lock guards it.
type View struct {
	shard  *shard
	entry  *entry
	slots  ring.Slots
	window int64 // how many slots to keep
	used   int64 // when it was last asked
	bytes  int64 // as counted in memory.views

	watched  int64 // how many slots are kept fresh for Estimate
	loadedAt int64

	checked     int64 // how many slots the last claim read
	checkedAt   int64
	servers     int64       // how many shared the slack at that time
	unconfirmed int64       // hits of this server's that the last claim's read lacked, and those admitted since
	blind       *ring.Slots // hits admitted without Redis since then
}

func (s *shard) viewLocked(ent *entry, window, now int64) *View {
	if ent.view == nil {
		ent.view = &View{shard: s, entry: ent, used: now}
		s.watch.views++
		ent.view.account()
	}
	ent.view.window = max(ent.view.window, window)
	return ent.view
}

// recallLocked fills a new view with the key's hits that Redis lacks, which is
// all that can be known of it in an outage.
func (v *View) recallLocked() {
	ent := v.entry
	for bucket, batch := range v.shard.outbox.Unsent() {
		for key, packed := range batch.Adds() {
			if key == ent.key {
				eachDelta(bucket, packed, v.add)
			}
		}
	}
	if ent.pending != nil {
		for slot, n := range ent.pending.Range(ring.Earliest, ring.Latest) {
			v.add(slot, n)
		}
	}
}

// add applies one of this server's deltas. It does nothing on a nil View.
func (v *View) add(slot, n int64) {
	if v == nil {
		return
	}
	if n < 0 {
		n = max(n, -v.slots.Sum(slot, slot))
	}
	v.slots.Add(slot, n)
	v.account()
}

func (v *View) account() {
	bytes := viewOverhead + v.slots.Bytes()
	if v.blind != nil {
		bytes += ringBytes + v.blind.Bytes()
	}
	if bytes != v.bytes && v.entry.view == v {
		v.shard.engine.memory.views.Add(bytes - v.bytes)
		v.bytes = bytes
	}
}

func (s *shard) dropViewLocked(ent *entry) {
	if v := ent.view; v != nil {
		s.engine.memory.views.Add(-v.bytes)
		s.watch.views--
		ent.view = nil
		s.hasIdle.Store(true)
	}
}

func (s *shard) ageViewLocked(ent *entry, now, slot int64) {
	v := ent.view
	if v == nil {
		return
	}
	unused := time.Duration(now - v.used)
	if unused > watchFor {
		v.watched = 0
		// In an outage a limiter needs what it knew, for as long as that counts.
		if (v.checked == 0 && v.blind == nil) || unused > time.Duration(v.window)*s.engine.cfg.Resolution {
			s.dropViewLocked(ent)
			return
		}
	}
	// The slots to spare cover a clock that is corrected backwards.
	v.slots.Trim(slot - v.window - ring.Lead)
	if v.blind != nil {
		v.blind.Trim(slot - v.window)
	}
}

// viewLookup is a lookup, made by a lane, whose result goes into views.
type viewLookup struct {
	lookup
	first, last int64 // slots
	views       []*View
}

// include adds a key, and widens the lookup to the given slots.
func (l *viewLookup) include(key string, first, last int64) {
	if len(l.keys) == 0 {
		l.first, l.last = first, last
	}
	l.first, l.last = min(l.first, first), max(l.last, last)
	if !slices.Contains(l.keys, key) {
		l.keys = append(l.keys, key)
	}
}

// planLocked prepares the reads, if there are keys to read.
func (l *viewLookup) planLocked(s *shard) []store.Read {
	if len(l.keys) > 0 {
		l.shard, l.since = s, s.outbox.Cursor()
		l.start(store.BucketOf(l.first), store.BucketOf(l.last))
	}
	return l.reads
}

// installLocked replaces the buckets that were read in each key's view, and
// makes the views that do not exist.
func (l *viewLookup) installLocked() error {
	if len(l.keys) == 0 {
		return nil
	}
	if err := l.err(); err != nil {
		return err
	}
	l.gatherOwnLocked(false)
	now, _ := l.shard.engine.clock.Read()
	var counts store.Counts
	for i, key := range l.keys {
		v := l.shard.viewLocked(l.shard.entryLocked(key), 0, now)
		l.views = append(l.views, v)
		for j := range l.reads {
			r := &l.reads[j]
			if err := l.decode(r, i, &counts); err != nil {
				return err
			}
			v.slots.Set(r.Bucket.Index*store.BucketSlots, counts[:])
		}
		v.account()
	}
	return nil
}

func (l *viewLookup) viewOf(key string) *View { return l.views[slices.Index(l.keys, key)] }

func (l *viewLookup) reset() {
	clear(l.keys)
	clear(l.reads)
	clear(l.views)
	*l = viewLookup{lookup: lookup{keys: l.keys[:0], reads: l.reads[:0]}, views: l.views[:0]}
}
