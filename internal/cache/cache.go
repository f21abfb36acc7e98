// Package cache answers counts from memory. It loads a key on first use, and
// keeps it fresh in the background for as long as it is asked for.
package cache

import (
	"context"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

const (
	viewBytes = 192

	// keepFor is how long a view is kept fresh after its last use.
	keepFor = time.Minute
)

// Cache is safe for concurrent use. Each shard's lock guards its part.
type Cache struct {
	buffer *buffer.Buffer
	sender *sender.Sender
	shards [store.Shards]shard
}

type shard struct {
	views     []*view // some may have been dropped
	loader    loader
	refresher refresher
}

// New returns a Cache that reads through s. If nothing is written through s, no
// flush or decision waits behind a refresh.
func New(b *buffer.Buffer, s *sender.Sender) *Cache {
	c := &Cache{buffer: b, sender: s}
	for i := range c.shards {
		c.shards[i].loader.shard, c.shards[i].refresher.shard = &c.shards[i], &c.shards[i]
	}
	return c
}

// view is a key's counts for the windows that slide by one level: Redis as last
// read, and every hit of this server's since, apart from the live counter.
type view struct {
	buffer.View
	window   level.Window // the longest
	slots    ring.Slots   // by the slots of its level
	usedAt   int64
	loadedAt int64
}

func (v *view) slotOf(slot int64) int64 {
	if v.window.Width == 1 {
		return slot
	}
	return clock.FloorDiv(slot, v.window.Width)
}

func (v *view) Add(tick, n int64) { v.slots.Add(v.slotOf(clock.SlotOfTick(tick)), n) }

func (v *view) Age(now, slot int64) bool {
	v.slots.Trim(v.slotOf(slot) - v.window.Steps - ring.Lead) // the slots to spare cover a clock that is set back
	return time.Duration(now-v.usedAt) <= keepFor
}

func (*view) Precious() bool { return false }

func (v *view) Bytes() int64 { return viewBytes + v.slots.Bytes() }

// put passes the counts of a span, which may be of a finer level, to a rewriter.
func (v *view) put(r *ring.Rewriter, y *level.Layout, span level.Span, counts []int64) {
	width := y.Width(span.Level)
	if first, last := v.slotOf(span.First*width+v.window.Width-1), v.slotOf(span.Last*width); first <= last {
		r.Clear(first, last) // a slot that began in the span before was cleared then
	}
	for i, n := range counts {
		if n > 0 {
			v.slots.Append(v.slotOf((span.First+int64(i))*width), n)
		}
	}
}

func viewOf(e *buffer.Entry, l level.Level) *view {
	for counts := range e.Views() {
		if v, ok := counts.(*view); ok && v.window.Level == l {
			return v
		}
	}
	return nil
}

// Estimate returns a key's count, and how long ago Redis was read for it. The
// first call for a key, or for a longer window, waits for Redis.
func (c *Cache) Estimate(ctx context.Context, key string, w level.Window) (count int64, age time.Duration, err error) {
	s, e := c.buffer.LockKey(key)
	part := &c.shards[s.Index()]
	if v := viewOf(e, w.Level); v != nil && v.window.Steps >= w.Steps {
		now, slot := c.buffer.Clock().Read()
		count, age = v.sum(w, now, slot), time.Duration(max(0, now-max(v.loadedAt, part.refresher.freshAt)))
		s.Unlock()
		return count, age, nil
	}
	load := part.loader.add(c.sender, s, key, w)
	s.Unlock()
	if err := errs.Wait(ctx, load.done); err != nil {
		return 0, 0, err
	}
	return load.count, 0, errs.Unavailable(load.err)
}

func (v *view) sum(w level.Window, now, slot int64) int64 {
	v.usedAt = now
	v.Touch()
	last := v.slotOf(slot)
	sum := v.slots.Sum(last-w.Steps+1, last)
	if at, n := v.Entry().Live(); n != 0 && at <= slot && v.slotOf(at) > last-w.Steps {
		sum = ring.Plus(sum, n)
	}
	return max(0, sum)
}

// spansOf returns the spans that hold a level's slots from first to last: its
// own, or in a gap a finer level's.
func spansOf(y *level.Layout, l level.Level, first, last, now int64) []level.Span {
	cover, width := level.Cover{Layout: y, Now: now}, y.Width(l)
	cover.Add(first*width, (last+1)*width, l)
	return cover.Spans
}

// Refresh begins to bring every view up to date.
func (c *Cache) Refresh() {
	c.sender.Hold()
	defer c.sender.Release()
	c.buffer.EachShard(func(s *buffer.Shard) { c.shards[s.Index()].refresher.start(c.sender, s) })
}
