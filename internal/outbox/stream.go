package outbox

import (
	"slices"
	"sort"
	"time"

	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

const (
	// A bucket that was evicted this often within evictionMemory is no longer
	// repaired, since sending it again would only push out another.
	maxEvictions   = 2
	evictionMemory = 10 * time.Minute

	// batchOverhead is the memory of a batch besides its encoding: the struct,
	// and a pointer in the stream and in the log.
	batchOverhead = 112

	// callCost is what a script call costs Redis, measured in deltas.
	callCost = 16
)

type batch struct {
	store.Batch
	stream  *Stream
	number  int64
	before  int64 // the stream's hits ahead of this batch, modulo 2^64
	primary bool
}

func (b *batch) memory() int64 { return b.Bytes() + batchOverhead }

// Stream is the batches that one writer has made for one bucket.
//
// A batch never changes, and is offered with the mark that it must follow.
// Redis applies it only if the bucket's mark is just that, and always
// answers with the mark. So the mark alone says what to send: everything held
// above it. That one rule covers a lost reply, a lost request, and a Redis that
// went back in time.
type Stream struct {
	bucket  store.Bucket
	batches []*batch   // those still held, by number
	mark    store.Mark // as last seen on the primary
	first   int64      // the number of the first batch ever
	acked   int64      // the highest number that a mark has shown
	hits    int64      // in all batches ever, modulo 2^64
	lost    int64      // of those, the ones that Redis lacks and that are not held
	due     bool       // it is in Outbox.due
	checked bool       // the mark is believed
	expired bool       // the outbox has forgotten it

	// inherited is the hits in a mark that an earlier stream for this bucket left,
	// before it expired and the clock stepped back.
	inherited int64

	evictions    int
	lastEviction time.Time
}

// Bucket returns the stream's bucket.
func (s *Stream) Bucket() store.Bucket { return s.bucket }

// repairable is false for the fine level, whose loss only makes a limit stricter.
func (s *Stream) repairable() bool { return s.bucket.Level != level.Fine }

// Behind reports whether Redis lacks a batch that the stream holds.
func (s *Stream) Behind() bool {
	return len(s.batches) > 0 && s.batches[len(s.batches)-1].number > s.mark.Number
}

func (s *Stream) above(number int64) []*batch {
	switch n := len(s.batches); {
	case n == 0 || s.batches[n-1].number <= number:
		return nil
	case n == 1 || s.batches[n-2].number <= number:
		return s.batches[n-1:] // the usual case, which spares a search of the repair log
	}
	return s.batches[sort.Search(len(s.batches), func(i int) bool { return s.batches[i].number > number }):]
}

// Backlog returns what it costs to send all that Redis lacks, in deltas, up to most.
func (s *Stream) Backlog(most int) (cost int) {
	for _, b := range s.above(s.mark.Number) {
		if cost += callCost + b.Deltas(); cost >= most {
			return most
		}
	}
	return cost
}

// Offer appends the stream's next writes, until they cost about budget deltas,
// and returns what they cost. With nothing to send it appends a check of the
// mark, which costs 1.
func (o *Outbox) Offer(writes []store.Write, s *Stream, ttl time.Duration, budget int) (_ []store.Write, cost int) {
	write := store.Write{Bucket: s.bucket, TTL: ttl, After: s.mark}
	unsent := s.above(s.mark.Number)
	if len(unsent) == 0 {
		return append(writes, write), 1
	}
	for _, b := range unsent {
		write.Batch, write.Leave = &b.Batch, store.Mark{Number: b.number, Hits: write.After.Hits + b.Hits()}
		writes = append(writes, write)
		write.After = write.Leave
		if cost += callCost + b.Deltas(); cost >= budget {
			break
		}
	}
	return writes, cost
}

// Observe takes a mark from the primary, and reports whether Redis has gone
// back. Marks must come in the order in which Redis gave them.
func (o *Outbox) Observe(s *Stream, mark store.Mark) (rolledBack bool) {
	if s.expired {
		return false
	}
	if s.first == 0 || mark.Number < s.first {
		s.inherited = mark.Hits
	}
	rolledBack = mark.Number < s.mark.Number && s.repairable()
	if rolledBack {
		o.rolledBack = append(o.rolledBack, s)
	}
	for _, b := range s.above(s.mark.Number) {
		if b.number > mark.Number {
			break
		}
		o.acknowledge(s, b)
	}
	s.mark, s.acked, s.checked = mark, max(s.acked, mark.Number), true
	if !s.repairable() || s.abandoned() {
		o.releaseAll(s)
	}
	o.countLost(s)
	if s.Behind() {
		o.makeDue(s)
	}
	return rolledBack
}

func (o *Outbox) acknowledge(s *Stream, b *batch) {
	if l := s.bucket.Level; b.number <= s.acked {
		o.Resent[l] = o.Resent[l].Plus(max(0, b.Hits()))
		return
	}
	if b.primary {
		o.Stored = o.Stored.Plus(b.Hits())
	}
	o.memory.Unsent.Add(-b.memory())
	o.memory.Log.Add(b.memory())
	if s.repairable() {
		o.log, o.latest = append(o.log, s), s
	}
}

// Rollbacks returns how many rollbacks there have been.
func (o *Outbox) Rollbacks() int64 { return o.explained + int64(len(o.rolledBack)) }

// Explain says whether those up to an earlier count of Rollbacks were evictions,
// and reports whether any are left. A restart or a failover is no reason to stop
// repairing, however often it comes.
func (o *Outbox) Explain(upTo int64, evicted bool) (more bool) {
	n := int(max(0, upTo-o.explained))
	now := time.Now()
	for _, s := range o.rolledBack[:n] {
		if !evicted || s.expired {
			continue
		}
		if now.Sub(s.lastEviction) > evictionMemory {
			s.evictions = 0
		}
		s.evictions, s.lastEviction = s.evictions+1, now
		if s.abandoned() && !s.Behind() {
			o.releaseAll(s)
		}
	}
	o.rolledBack, o.explained = slices.Delete(o.rolledBack, 0, n), o.explained+int64(n)
	return len(o.rolledBack) > 0
}

func (s *Stream) abandoned() bool {
	return s.evictions >= maxEvictions && time.Since(s.lastEviction) <= evictionMemory
}

// countLost works out what is lost: the hits ahead of the next batch to send, less
// those that the mark accounts for.
func (o *Outbox) countLost(s *Stream) {
	ahead := s.hits
	if unsent := s.above(s.mark.Number); len(unsent) > 0 {
		ahead = unsent[0].before
	}
	lost, l := ahead-(s.mark.Hits-s.inherited), s.bucket.Level
	o.Lost[l], s.lost = o.Lost[l].Plus(lost-s.lost), lost
}

func (o *Outbox) releaseAll(s *Stream) {
	for o.release(s) {
	}
}

// release gives up the stream's oldest batch, if that was acknowledged.
func (o *Outbox) release(s *Stream) bool {
	if len(s.batches) == 0 || s.batches[0].number > s.acked {
		return false
	}
	b := s.batches[0]
	o.memory.Log.Add(-b.memory())
	o.released.next = &Cursor{batch: b}
	o.released = o.released.next
	s.batches[0], s.batches = nil, s.batches[1:]
	if len(s.batches) == 0 {
		s.batches = nil // lets go of the array
	}
	return true
}
