package buffer

import (
	"iter"
	"slices"
)

const (
	// maxViews bounds the list that each of a key's deltas walks.
	maxViews = 8

	// evictShare is the part of a shard's views that goes at once, so that the walk
	// for their idle entries pays for itself.
	evictShare = 8
)

// Counts is a copy in memory of one key's counts across the fleet.
type Counts interface {
	// Add takes each of this server's deltas, unless it is still in the live counter.
	Add(tick, n int64)

	// Age is called every second, and reports whether the copy is still of use.
	Age(now, slot int64) bool

	// Precious reports whether it is to be evicted last.
	Precious() bool

	// Bytes returns its size, with its View.
	Bytes() int64
}

// View ties Counts to their key. Their owner embeds it, and the shard's lock
// guards both. The buffer may drop a view whenever memory is short.
type View struct {
	counts  Counts
	entry   *Entry // nil once dropped
	shard   *Shard
	sibling *View
	bytes   int64
	used    bool // since eviction last passed it
	queued  bool
}

// viewQueues hold a shard's views in the order of their eviction. One that was
// used since it joined goes to the back instead, which is nearly least recently
// used and costs a use one store.
type viewQueues struct {
	ordinary, precious []*View
}

// ReserveForViews keeps an eighth of the memory for views, however many hits
// come. A limiter that forgot what it knew would admit too much in an outage.
func (b *Buffer) ReserveForViews() { b.memory.viewFloor.Store(b.memory.max / 8) }

// Attach adds a view to a key, whether or not it fits.
func (s *Shard) Attach(e *Entry, v *View, counts Counts) {
	v.counts, v.entry, v.shard, v.sibling = counts, e, s, e.views
	e.views = v
	if !v.queued {
		v.queued, s.views.ordinary = true, append(s.views.ordinary, v)
	}
	v.Account()
	for range maxViews {
		if v = v.sibling; v == nil {
			return
		}
	}
	v.drop()
}

// Views yields the Counts of a key, which may be nil.
func (e *Entry) Views() iter.Seq[Counts] {
	return func(yield func(Counts) bool) {
		if e == nil {
			return
		}
		for v := e.views; v != nil; v = v.sibling {
			if !yield(v.counts) {
				return
			}
		}
	}
}

// Entry returns the view's key, or nil if the view was dropped.
func (v *View) Entry() *Entry { return v.entry }

// Touch notes a use, which puts off eviction.
func (v *View) Touch() { v.used = true }

// Account is for when the size of the Counts may have changed.
func (v *View) Account() {
	if bytes := v.counts.Bytes(); bytes != v.bytes && v.entry != nil {
		v.shard.buffer.memory.views.Add(bytes - v.bytes)
		v.bytes = bytes
	}
}

// notify passes a delta to a list of views.
func (v *View) notify(tick, n int64) {
	for ; v != nil; v = v.sibling {
		v.counts.Add(tick, n)
		v.Account()
	}
}

func (v *View) drop() {
	if v.entry == nil {
		return
	}
	link := &v.entry.views
	for *link != v {
		link = &(*link).sibling
	}
	*link = v.sibling
	v.shard.buffer.memory.views.Add(-v.bytes)
	v.shard.hasIdle.Store(true)
	v.entry, v.sibling, v.bytes = nil, nil, 0
}

// DropViews forgets what memory holds of a key's counts. The entry may be nil.
func (s *Shard) DropViews(e *Entry) {
	for e != nil && e.views != nil {
		e.views.drop()
	}
}

func (s *Shard) evictOrdinaryViews() (freed bool) {
	q := &s.views
	for want := len(q.ordinary)/evictShare + 1; want > 0 && len(q.ordinary) > 0; {
		v := q.ordinary[0]
		q.ordinary[0], q.ordinary = nil, q.ordinary[1:]
		switch {
		case v.entry != nil && v.counts.Precious():
			q.precious = append(q.precious, v)
		case v.entry != nil && v.used:
			v.used, q.ordinary = false, append(q.ordinary, v)
		default:
			freed, want = freed || v.entry != nil, want-1
			v.queued = false
			v.drop()
		}
	}
	return freed
}

func (s *Shard) evictPreciousViews() (freed bool) {
	q := &s.views
	n := min(len(q.precious), len(q.precious)/evictShare+1)
	for _, v := range q.precious[:n] {
		v.queued = false
		v.drop()
	}
	q.precious = slices.Delete(q.precious, 0, n)
	return n > 0
}

func (s *Shard) sweepViews(now, slot int64) {
	q := &s.views
	gone := func(v *View) bool {
		if v.entry != nil && !v.counts.Age(now, slot) {
			v.drop()
		}
		v.queued = v.entry != nil
		return !v.queued
	}
	q.ordinary = slices.DeleteFunc(q.ordinary, gone)
	q.precious = slices.DeleteFunc(q.precious, func(v *View) bool {
		if gone(v) {
			return true
		}
		if !v.counts.Precious() {
			q.ordinary = append(q.ordinary, v)
			return true
		}
		return false
	})
}
