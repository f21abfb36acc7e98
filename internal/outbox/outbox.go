// Package outbox keeps one shard's batches from when they are numbered until
// Redis can no longer need them. It decides what to send and does no I/O.
package outbox

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sync/atomic"

	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

// Memory is the bytes held by all the outboxes that share it.
type Memory struct {
	Unsent atomic.Int64 // in batches that were never acknowledged
	Log    atomic.Int64 // in batches that are kept for repair
}

// Outbox holds a Stream for each bucket of one shard. It is not safe for
// concurrent use.
type Outbox struct {
	// These count a hit once, in the batch that was put as its primary.
	Stored  ring.Total // hits that were acknowledged
	Dropped ring.Total // hits whose bucket expired before that

	// Redis can forget one level and keep another, so these go by level.
	Lost   [level.Count]ring.Total // stored hits that Redis lacks and that are no longer held
	Resent [level.Count]ring.Total // stored hits that Redis forgot and took again

	shard      int
	memory     *Memory
	number     int64 // of the last batch; one sequence for all buckets, so none is ever reused
	streams    []*Stream
	byBucket   map[int64]*Stream
	due        []*Stream // may be behind, or want their mark checked
	log        []*Stream // one element for each acknowledged batch, oldest first
	rolledBack []*Stream // and not yet explained
	latest     *Stream   // the last to have a batch acknowledged
	explained  int64     // rollbacks
	rotation   int
	nextExpiry int64
	released   *Cursor
}

// Cursor is a point in the sequence of released batches. The outbox holds only
// the newest, so a batch stays in memory just while a read that began before
// its release might need it.
type Cursor struct {
	batch *batch
	next  *Cursor
}

// New returns an empty Outbox for a shard.
func New(shard int, memory *Memory) *Outbox {
	return &Outbox{shard: shard, memory: memory, byBucket: make(map[int64]*Stream), released: &Cursor{}}
}

func bucketID(l level.Level, index int64) int64 { return index*int64(level.Count) + int64(l) }

func (o *Outbox) stream(l level.Level, index int64) *Stream {
	s := o.byBucket[bucketID(l, index)]
	if s == nil {
		s = &Stream{bucket: store.Bucket{Shard: o.shard, Level: l, Index: index}, checked: true}
		o.byBucket[bucketID(l, index)], o.streams, o.nextExpiry = s, append(o.streams, s), math.MinInt64
	}
	return s
}

// Put numbers a batch and queues it. Of the batches that carry a hit to each
// level, one is the primary.
func (o *Outbox) Put(l level.Level, index int64, content store.Batch, primary bool) *Stream {
	s := o.stream(l, index)
	o.number++
	b := &batch{Batch: content, stream: s, number: o.number, before: s.hits, primary: primary}
	s.first = cmp.Or(s.first, b.number)
	s.hits += b.Hits()
	s.batches = append(s.batches, b)
	o.memory.Unsent.Add(b.memory())
	o.makeDue(s)
	return s
}

func (o *Outbox) makeDue(s *Stream) {
	if !s.due {
		s.due = true
		o.due = append(o.due, s)
	}
}

// Check makes a bucket due, so that its mark is read and its TTL renewed.
func (o *Outbox) Check(l level.Level, index int64) { o.check(o.stream(l, index)) }

// CheckAll is Check for every bucket that can be repaired.
func (o *Outbox) CheckAll() {
	for _, s := range o.streams {
		if s.first != 0 && s.repairable() {
			o.check(s)
		}
	}
}

func (o *Outbox) check(s *Stream) {
	s.checked = false
	o.makeDue(s)
}

// Due returns the streams that need a trip to Redis. The slice is valid until
// the next call of any method that changes the outbox.
func (o *Outbox) Due() []*Stream {
	o.due = slices.DeleteFunc(o.due, func(s *Stream) bool {
		s.due = s.Behind() || !s.checked
		return !s.due
	})
	return o.due
}

// Sample yields up to n buckets with the batch number that each should be at:
// the last one written, which a failover loses first, and others in rotation.
func (o *Outbox) Sample(n int) iter.Seq2[store.Bucket, int64] {
	return func(yield func(store.Bucket, int64) bool) {
		if o.latest != nil && !yield(o.latest.bucket, o.latest.mark.Number) {
			return
		}
		for range min(n-1, len(o.streams)) {
			o.rotation = (o.rotation + 1) % len(o.streams)
			if s := o.streams[o.rotation]; s != o.latest && s.mark.Number > 0 && s.repairable() && !yield(s.bucket, s.mark.Number) {
				return
			}
		}
	}
}

// Cursor returns the point from which a read that begins now must be corrected.
func (o *Outbox) Cursor() *Cursor { return o.released }

// Missing yields each batch that some reads lack, with the position of its read.
// They began at since, and are of distinct buckets.
func (o *Outbox) Missing(since *Cursor, reads []store.Read) iter.Seq2[int, *store.Batch] {
	return func(yield func(int, *store.Batch) bool) {
		for c := since.next; c != nil; c = c.next {
			i := slices.IndexFunc(reads, func(r store.Read) bool { return r.Bucket == c.batch.stream.bucket })
			if i >= 0 && c.batch.number > reads[i].Mark.Number && !yield(i, &c.batch.Batch) {
				return
			}
		}
		for i := range reads {
			s := o.byBucket[bucketID(reads[i].Bucket.Level, reads[i].Bucket.Index)]
			if s == nil {
				continue
			}
			for _, b := range s.above(reads[i].Mark.Number) {
				if !yield(i, &b.Batch) {
					return
				}
			}
		}
	}
}

// Unsent yields, with its bucket, each batch that Redis is not known to have.
func (o *Outbox) Unsent() iter.Seq2[store.Bucket, *store.Batch] {
	return func(yield func(store.Bucket, *store.Batch) bool) {
		for _, s := range o.due {
			for _, b := range s.above(s.mark.Number) {
				if !yield(s.bucket, &b.Batch) {
					return
				}
			}
		}
	}
}

// ReleaseOldest shortens the repair log by one batch. It is false once the log is empty.
func (o *Outbox) ReleaseOldest() bool {
	if len(o.log) == 0 {
		return false
	}
	o.release(o.log[0])
	o.log[0], o.log = nil, o.log[1:]
	return true
}

// Expire forgets the buckets whose expiry is now or earlier.
func (o *Outbox) Expire(now int64, expiry func(store.Bucket) int64) {
	if now < o.nextExpiry {
		return
	}
	o.nextExpiry = math.MaxInt64
	logged := false
	o.streams = slices.DeleteFunc(o.streams, func(s *Stream) bool {
		if at := expiry(s.bucket); at > now {
			o.nextExpiry = min(o.nextExpiry, at)
			return false
		}
		logged = logged || s.repairable()
		o.forget(s)
		return true
	})
	if logged {
		o.log = slices.DeleteFunc(o.log, func(s *Stream) bool { return s.expired })
	}
}

func (o *Outbox) forget(s *Stream) {
	o.releaseAll(s)
	for _, b := range s.batches {
		if b.primary {
			o.Dropped = o.Dropped.Plus(b.Hits())
		}
		o.memory.Unsent.Add(-b.memory())
	}
	s.batches, s.checked, s.expired = nil, true, true
	delete(o.byBucket, bucketID(s.bucket.Level, s.bucket.Index))
	if o.latest == s {
		o.latest = nil
	}
}
