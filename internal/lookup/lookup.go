// Package lookup is the one way to read counts. It plans the reads for some keys
// of a shard, and adds what those reads lack of this server's own hits.
//
// Each read brings this writer's mark, so it shows exactly which batches it
// includes. What it lacks is the batches above the mark and whatever is not yet
// sealed, however the read raced with a flush.
package lookup

import (
	"slices"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/outbox"
	"github.com/hitring/hitring/store"
)

// AllKeys stands for the total of a shard where a key is asked for.
const AllKeys = ""

// Lookup is used in this order: Plan, a round trip with its Reads, Complete, and
// Visit for each key. It can then be planned again.
type Lookup struct {
	Keys []string // distinct; the caller sets them

	// Reads are of distinct buckets. Their fields are the keys' counts and then,
	// where floors were asked for, the keys' floors.
	Reads []store.Read

	layout   *level.Layout
	since    *outbox.Cursor
	fields   []store.Field
	pieces   []piece
	byBucket map[store.Bucket]int       // for many Reads
	own      map[position]*store.Counts // most keys have none
	counts   store.Counts
}

// piece is the part of a span that lies in one bucket.
type piece struct {
	read     int
	from, to uint8 // offsets, the second exclusive
}

type position struct{ read, key int }

// fewReads is the most that are searched one by one.
const fewReads = 16

// Plan prepares the reads of disjoint spans.
func (l *Lookup) Plan(s *buffer.Shard, spans []level.Span) {
	l.layout, l.since = s.Buffer().Layout(), s.Outbox.Cursor()
	l.Reads, l.pieces, l.fields, l.byBucket, l.own = l.Reads[:0], l.pieces[:0], l.fields[:0], nil, nil
	for _, key := range l.Keys {
		if key == AllKeys {
			l.fields = append(l.fields, store.TotalField)
		} else {
			l.fields = append(l.fields, store.CountField(key))
		}
	}
	var latest [level.Count]int // one more than the position of each level's last read
	for _, span := range spans {
		first, last := level.BucketOf(span.First), level.BucketOf(span.Last)
		l.Reads, l.pieces = slices.Grow(l.Reads, int(last-first+1)), slices.Grow(l.pieces, int(last-first+1))
		for index := first; index <= last; index++ {
			// A level's spans come in order, so only its last read can be of this bucket.
			if i := latest[span.Level]; i == 0 || l.Reads[i-1].Bucket.Index != index {
				l.Reads = append(l.Reads, store.Read{Bucket: store.Bucket{Shard: s.Index(), Level: span.Level, Index: index}, Fields: l.fields})
				latest[span.Level] = len(l.Reads)
			}
			start := index * level.BucketSlots
			l.pieces = append(l.pieces, piece{latest[span.Level] - 1, uint8(max(span.First-start, 0)), uint8(min(span.Last-start+1, level.BucketSlots))})
		}
	}
}

// AddFloors has the chosen reads fetch the keys' floors too. It may be called once for each Plan.
func (l *Lookup) AddFloors(choose func(store.Bucket) bool) {
	for _, key := range l.Keys {
		l.fields = append(l.fields, store.FloorField(key))
	}
	for i := range l.Reads {
		if choose(l.Reads[i].Bucket) {
			l.Reads[i].Fields = l.fields
		}
	}
}

// AppendReads adds the reads to a round trip, which fills them in where they are.
func (l *Lookup) AppendReads(trip []*store.Read) []*store.Read {
	trip = slices.Grow(trip, len(l.Reads))
	for i := range l.Reads {
		trip = append(trip, &l.Reads[i])
	}
	return trip
}

// Complete returns the first error of the reads, or else finds the hits that they
// lack. A view leaves out the live counters, which go on changing without the lock.
func (l *Lookup) Complete(s *buffer.Shard, live bool) error {
	since := l.since
	l.since = nil // it holds every batch that is released from now on
	for i := range l.Reads {
		if err := l.Reads[i].Err; err != nil {
			return err
		}
	}
	var byKey map[string]int
	for read, batch := range s.Outbox.Missing(since, l.Reads) {
		if byKey == nil {
			byKey = make(map[string]int, len(l.Keys))
			for i, key := range l.Keys {
				byKey[key] = i
			}
		}
		for key, packed := range batch.Adds() {
			if i, ok := byKey[key]; ok {
				_ = l.ownAt(position{read, i}).AddPacked(packed) // this process packed it
			}
		}
	}
	for i, key := range l.Keys {
		if key != AllKeys {
			l.addUnsealed(s, i, s.Find(key), live)
			continue
		}
		for e := range s.Unsealed() {
			l.addUnsealed(s, i, e, live)
		}
	}
	return nil
}

// Abandon is for a Lookup that was planned and will not be completed.
func (l *Lookup) Abandon() { l.since = nil }

func (l *Lookup) addUnsealed(s *buffer.Shard, key int, e *buffer.Entry, live bool) {
	if e == nil {
		return
	}
	add := func(lv level.Level, slot, n int64) {
		index := level.BucketOf(slot)
		if read, ok := l.find(store.Bucket{Shard: s.Index(), Level: lv, Index: index}); ok {
			l.ownAt(position{read, key}).Add(int(slot-index*level.BucketSlots), n)
		}
	}
	addToAll := func(slot, n int64) {
		for lv := range l.layout.Levels() {
			add(lv, l.layout.SlotOf(lv, slot), n)
		}
	}
	for slot, n := range e.Pending() {
		addToAll(slot, n)
	}
	for tick, n := range e.PendingTicks() {
		add(level.Fine, tick, n)
	}
	if slot, n := e.Live(); live && n != 0 {
		addToAll(slot, n)
	}
}

func (l *Lookup) find(b store.Bucket) (read int, ok bool) {
	if len(l.Reads) <= fewReads {
		read = slices.IndexFunc(l.Reads, func(r store.Read) bool { return r.Bucket == b })
		return read, read >= 0
	}
	if l.byBucket == nil {
		l.byBucket = make(map[store.Bucket]int, len(l.Reads))
		for i := range l.Reads {
			l.byBucket[l.Reads[i].Bucket] = i
		}
	}
	read, ok = l.byBucket[b]
	return read, ok
}

func (l *Lookup) ownAt(p position) *store.Counts {
	if l.own == nil {
		l.own = make(map[position]*store.Counts)
	}
	if l.own[p] == nil {
		l.own[p] = new(store.Counts)
	}
	return l.own[p]
}

// Visit passes a key's counts to visit, a bucket at a time and in the order of the
// spans. They are valid only during the call, and are nil if all are 0. A count is
// negative, and stands for 0, while a take-back is in Redis and the hit that it undoes is not.
func (l *Lookup) Visit(key int, visit func(span level.Span, counts []int64)) error {
	decoded := -1
	for _, p := range l.pieces {
		r := &l.Reads[p.read]
		start := r.Bucket.Index * level.BucketSlots
		span := level.Span{Level: r.Bucket.Level, First: start + int64(p.from), Last: start + int64(p.to) - 1}
		own := l.own[position{p.read, key}]
		if own == nil && r.Values[key] == "" {
			visit(span, nil)
			continue
		}
		if decoded != p.read {
			if decoded, l.counts = p.read, (store.Counts{}); own != nil {
				l.counts = *own
			}
			if err := l.counts.AddPacked(r.Values[key]); err != nil {
				return err
			}
		}
		visit(span, l.counts[p.from:p.to])
	}
	return nil
}

// Floor returns how many of a slot's hits resets have taken from a key. It is 0
// if the slot's floors were not read.
func (l *Lookup) Floor(key int, lv level.Level, slot int64) (floor int64, err error) {
	index := level.BucketOf(slot)
	read, ok := l.find(store.Bucket{Shard: l.Reads[0].Bucket.Shard, Level: lv, Index: index})
	if !ok || len(l.Reads[read].Values) == len(l.Keys) {
		return 0, nil
	}
	offset := slot - index*level.BucketSlots
	return store.SumPacked(l.Reads[read].Values[len(l.Keys)+key], offset, offset)
}

// Unconfirmed returns the hits of a key that are this server's, and that the reads lacked.
func (l *Lookup) Unconfirmed(key int) (sum int64) {
	if l.own == nil {
		return 0
	}
	for _, p := range l.pieces {
		if own := l.own[position{p.read, key}]; own != nil && l.Reads[p.read].Bucket.Level != level.Fine {
			for _, n := range own[p.from:p.to] {
				sum += n
			}
		}
	}
	return max(0, sum)
}

// Sum adds up the counts of a Visit.
func Sum(counts []int64) (sum int64) {
	for _, n := range counts {
		sum += max(n, 0) // a bucket's 60 slots cannot overflow
	}
	return sum
}
