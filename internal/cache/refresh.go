package cache

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// oldBucketTurns is how many refreshes pass between two looks at a bucket that
// no punctual server writes any more. Backfill and resets show up that late.
const oldBucketTurns = 5

// versionFields tell whether a bucket has changed. The version names only its last
// write, which can be the last again when a bucket is repaired in another order.
var versionFields = []store.Field{store.VersionField, store.TotalField}

var versionSeed = maphash.MakeSeed()

// refresher is the job that keeps a shard's views fresh. It reads the buckets'
// versions in one round trip, and in the next the buckets that have changed.
type refresher struct {
	shard    *shard
	running  bool
	turn     int64
	versions map[source]uint64
	beganAt  int64 // when the refresh under way read its versions
	freshAt  int64 // the same, of the last one to finish

	layout  *level.Layout
	sources []source
	reads   []store.Read // of their versions
	changed [level.Count][]level.Span
	queue   []*view // still to be read
	groups  []*reload
}

// source is a bucket that the views of a level are read from.
type source struct {
	of     level.Level
	bucket store.Bucket
}

type reload struct {
	lookup.Lookup
	views []*view
	spans []level.Span
}

func (r *refresher) start(to *sender.Sender, s *buffer.Shard) {
	r.shard.views = slices.DeleteFunc(r.shard.views, func(v *view) bool { return v.Entry() == nil })
	switch {
	case r.running:
	case len(r.shard.views) == 0:
		r.shard.views, r.versions = nil, nil
	default:
		r.running = true
		to.Submit(s.Index(), r)
	}
}

func (r *refresher) Plan(p *sender.Part) {
	if len(r.queue) == 0 {
		r.planVersions(p)
	} else {
		r.planReloads(p)
	}
}

func (r *refresher) planVersions(p *sender.Part) {
	var steps [level.Count]int64
	for _, v := range r.shard.views {
		steps[v.window.Level] = max(steps[v.window.Level], v.window.Steps)
	}
	now, slot := p.Shard.Buffer().Clock().Read()
	all := time.Duration(now-r.freshAt).Abs() > oldBucketTurns*time.Second // after a pause, any bucket may have changed
	y := p.Shard.Buffer().Layout()
	r.layout, r.beganAt, r.turn = y, now, r.turn+1
	known := r.versions
	r.versions = make(map[source]uint64, len(known))
	for l := range y.Levels() {
		if steps[l] == 0 {
			continue
		}
		for _, span := range spansOf(y, l, y.SlotOf(l, slot)-steps[l]+1, y.SlotOf(l, slot+ring.Lead), slot) {
			recent := level.BucketOf(y.SlotOf(span.Level, slot-oldBucketTurns))
			for index := level.BucketOf(span.First); index <= level.BucketOf(span.Last); index++ {
				src := source{l, store.Bucket{Shard: p.Shard.Index(), Level: span.Level, Index: index}}
				version, seen := known[src]
				if seen {
					r.versions[src] = version
				}
				if all || !seen || index >= recent || (index+r.turn)%oldBucketTurns == 0 {
					r.sources, r.reads = append(r.sources, src), append(r.reads, store.Read{Bucket: src.bucket, Fields: versionFields})
				}
			}
		}
	}
	p.ReadRaw(r.reads)
}

func (r *refresher) Settle(p *sender.Part) bool {
	var err error
	if len(r.sources) > 0 {
		err = r.compareVersions()
	} else {
		err = r.install(p.Shard)
	}
	switch {
	case err != nil:
		r.Fail(p, err)
	case len(r.queue) > 0:
		return false
	default:
		r.freshAt = r.beganAt
		r.end()
		p.Shard.Shrink()
	}
	return true
}

// Fail forgets the versions of what was not read, so that the next refresh finds it changed.
func (r *refresher) Fail(*sender.Part, error) {
	maps.DeleteFunc(r.versions, func(src source, _ uint64) bool { return len(r.changed[src.of]) > 0 })
	r.end()
}

func (r *refresher) end() {
	r.running, r.sources, r.reads, r.changed, r.queue, r.groups = false, nil, nil, [level.Count][]level.Span{}, nil, nil
}

// compareVersions notes, for each level of view, the slots whose buckets have changed.
func (r *refresher) compareVersions() error {
	for i, src := range r.sources {
		if err := r.reads[i].Err; err != nil {
			return err
		}
		version := maphash.Comparable(versionSeed, [2]string(r.reads[i].Values))
		if old, seen := r.versions[src]; seen && old == version {
			continue
		}
		r.versions[src] = version
		size := level.BucketSlots * r.layout.Width(src.bucket.Level)
		first, last := r.layout.SlotOf(src.of, src.bucket.Index*size), r.layout.SlotOf(src.of, (src.bucket.Index+1)*size-1)
		r.changed[src.of] = append(r.changed[src.of], level.Span{Level: src.of, First: first, Last: last})
	}
	r.sources, r.reads = nil, nil
	for l := range r.changed {
		r.changed[l] = joined(r.changed[l])
	}
	r.queue = slices.DeleteFunc(slices.Clone(r.shard.views), func(v *view) bool { return len(r.changed[v.window.Level]) == 0 })
	return nil
}

// joined sorts spans, and makes one of those that touch.
func joined(spans []level.Span) (out []level.Span) {
	slices.SortFunc(spans, func(a, b level.Span) int { return int(a.First - b.First) })
	for _, s := range spans {
		if last := len(out) - 1; last >= 0 && s.First <= out[last].Last+1 {
			out[last].Last = max(out[last].Last, s.Last)
		} else {
			out = append(out, s)
		}
	}
	return out
}

// planReloads reads the changed slots for the next views, in groups that have the same window.
func (r *refresher) planReloads(p *sender.Part) {
	_, now := p.Shard.Buffer().Clock().Read()
	open := make(map[level.Window]*reload)
	for fields := 0; len(r.queue) > 0 && fields < maxFields; r.queue = r.queue[1:] {
		v := r.queue[0]
		if v.Entry() == nil {
			continue
		}
		g := open[v.window]
		if g == nil || len(g.views) == store.MaxFields {
			g = &reload{spans: r.changedIn(v.window, now)}
			open[v.window], r.groups = g, append(r.groups, g)
		}
		g.views, g.Keys = append(g.views, v), append(g.Keys, v.Entry().Key())
		for _, span := range g.spans {
			fields += int(level.BucketOf(span.Last)-level.BucketOf(span.First)) + 1
		}
	}
	for _, g := range r.groups {
		g.Plan(p.Shard, g.spans)
		p.Read(&g.Lookup)
	}
}

func (r *refresher) changedIn(w level.Window, now int64) (spans []level.Span) {
	oldest := r.layout.SlotOf(w.Level, w.First(now))
	for _, s := range r.changed[w.Level] {
		spans = append(spans, spansOf(r.layout, w.Level, max(s.First, oldest), s.Last, now)...)
	}
	return spans
}

func (r *refresher) install(s *buffer.Shard) error {
	for _, g := range r.groups {
		if err := g.Complete(s, false); err != nil {
			return err
		}
		for i, v := range g.views {
			if err := v.read(&g.Lookup, i, r.layout); err != nil {
				s.DropViews(v.Entry())
				return err
			}
		}
	}
	r.groups = nil
	return nil
}
