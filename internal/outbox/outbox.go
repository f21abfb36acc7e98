// Package outbox keeps one shard's batches from when they are numbered until
// Redis can no longer need them. It decides what to send and does no I/O.
package outbox

import (
	"cmp"
	"iter"
	"slices"
	"sync/atomic"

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
	Stored  ring.Total // hits that were acknowledged
	Dropped ring.Total // hits whose bucket expired before that
	Lost    ring.Total // stored hits that Redis lacks and that are no longer held
	Resent  ring.Total // stored hits that Redis forgot and took again

	shard    int
	memory   *Memory
	number   int64     // of the last batch; one sequence for all buckets, so none is ever reused
	streams  []*Stream // by bucket
	due      []*Stream // may be behind, or want their mark checked
	log      []*Stream // one element for each acknowledged batch, oldest first
	latest   *Stream   // the last to have a batch acknowledged
	rotation int
	released *Cursor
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
	return &Outbox{shard: shard, memory: memory, released: &Cursor{}}
}

func (o *Outbox) find(bucket int64) (int, bool) {
	return slices.BinarySearchFunc(o.streams, bucket, func(s *Stream, bucket int64) int {
		return cmp.Compare(s.bucket.Index, bucket)
	})
}

func (o *Outbox) stream(bucket int64) *Stream {
	i, ok := o.find(bucket)
	if !ok {
		o.streams = slices.Insert(o.streams, i, &Stream{bucket: store.Bucket{Shard: o.shard, Index: bucket}})
	}
	return o.streams[i]
}

// Bucket returns the index of the stream's bucket.
func (s *Stream) Bucket() int64 { return s.bucket.Index }

// Put numbers a batch and queues it.
func (o *Outbox) Put(bucket int64, content store.Batch) *Stream {
	s := o.stream(bucket)
	o.number++
	b := &batch{Batch: content, bucket: bucket, number: o.number, before: s.hits}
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
func (o *Outbox) Check(bucket int64) { o.check(o.stream(bucket)) }

// CheckAll is Check for every bucket that was written.
func (o *Outbox) CheckAll() {
	for _, s := range o.streams {
		o.check(s)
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
		if o.latest == nil || !yield(o.latest.bucket, o.latest.mark.Number) {
			return
		}
		for range min(n-1, len(o.streams)) {
			o.rotation = (o.rotation + 1) % len(o.streams)
			if s := o.streams[o.rotation]; s != o.latest && !yield(s.bucket, s.mark.Number) {
				return
			}
		}
	}
}

// Cursor returns the point from which a read that begins now must be corrected.
func (o *Outbox) Cursor() *Cursor { return o.released }

// Missing yields, with its bucket, each batch that a read lacks. The read began
// at since, and saw these marks in consecutive buckets.
func (o *Outbox) Missing(since *Cursor, reads []store.Read) iter.Seq2[int64, *store.Batch] {
	return func(yield func(int64, *store.Batch) bool) {
		first := reads[0].Bucket.Index
		lacks := func(b *batch) bool {
			i := b.bucket - first
			return i >= 0 && i < int64(len(reads)) && b.number > reads[i].Mark.Number
		}
		for c := since.next; c != nil; c = c.next {
			if lacks(c.batch) && !yield(c.batch.bucket, &c.batch.Batch) {
				return
			}
		}
		from, _ := o.find(first)
		to, _ := o.find(first + int64(len(reads)))
		for _, s := range o.streams[from:to] {
			for _, b := range s.above(reads[s.bucket.Index-first].Mark.Number) {
				if !yield(b.bucket, &b.Batch) {
					return
				}
			}
		}
	}
}

// Unsent yields, with its bucket, each batch that Redis is not known to have.
func (o *Outbox) Unsent() iter.Seq2[int64, *store.Batch] {
	return func(yield func(int64, *store.Batch) bool) {
		for _, s := range o.due {
			for _, b := range s.above(s.mark.Number) {
				if !yield(b.bucket, &b.Batch) {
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

// Expire forgets the buckets before first.
func (o *Outbox) Expire(first int64) {
	n, _ := o.find(first)
	for _, s := range o.streams[:n] {
		for o.release(s) {
		}
		for _, b := range s.batches {
			o.Dropped = o.Dropped.Plus(b.Hits())
			o.memory.Unsent.Add(-b.memory())
		}
		s.batches, s.checked, s.expired = nil, true, true
		if o.latest == s {
			o.latest = nil
		}
	}
	o.streams = slices.Delete(o.streams, 0, n)
	for len(o.log) > 0 && len(o.log[0].batches) == 0 {
		o.ReleaseOldest()
	}
}
