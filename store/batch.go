package store

import (
	"encoding/binary"
	"iter"
)

// These keep one run of the write script near a millisecond, its arguments
// within what hosted services take, and a batch's hits within an int64.
const (
	// MaxFields is the most counted keys that one command may name.
	MaxFields = 500

	maxBatchDeltas = 1000
	maxBatchBytes  = 128 << 10
)

// Batch is an immutable change to one bucket.
type Batch struct {
	// pairs is each field and its packed deltas, both after a 2-byte length.
	// One flat string is small and costs the collector nothing, which matters
	// because a writer keeps its batches for repair.
	pairs  string
	hits   int64
	fields int32
	deltas int16
	reset  bool
}

// Hits returns the sum of the batch's deltas.
func (b *Batch) Hits() int64 { return b.hits }

// Deltas returns how many pairs of key and slot the batch changes.
func (b *Batch) Deltas() int { return int(b.deltas) }

// Bytes returns the size of the encoded batch.
func (b *Batch) Bytes() int64 { return int64(len(b.pairs)) }

// Adds yields each counted key with its packed deltas, and the bucket's total
// under the empty key. A reset adds nothing.
func (b *Batch) Adds() iter.Seq2[string, string] {
	return func(yield func(key, packed string) bool) {
		for rest := b.pairs; rest != "" && !b.reset; {
			var field, packed string
			field, rest = cutSized(rest)
			packed, rest = cutSized(rest)
			if !yield(field[1:], packed) {
				return
			}
		}
	}
}

// run is so many consecutive fields that take the same packed delta.
type run struct {
	delta  string
	fields int
	next   int // where its next field goes, while they are sorted
}

// byDelta returns the fields, grouped by their delta in order of its first use.
// Most keys get the same few deltas, so Redis has half as much to parse.
func (b *Batch) byDelta() (fields []Field, runs []run) {
	type member struct {
		field Field
		run   int
	}
	members, runOf := make([]member, 0, b.fields), make(map[string]int)
	for rest := b.pairs; rest != ""; {
		var field, delta string
		field, rest = cutSized(rest)
		delta, rest = cutSized(rest)
		i, known := runOf[delta]
		if !known {
			i, runOf[delta], runs = len(runs), len(runs), append(runs, run{delta: delta})
		}
		runs[i].fields++
		members = append(members, member{field, i})
	}
	for i := 1; i < len(runs); i++ {
		runs[i].next = runs[i-1].next + runs[i-1].fields
	}
	fields = make([]Field, len(members))
	for _, m := range members {
		fields[runs[m.run].next] = m.field
		runs[m.run].next++
	}
	return fields, runs
}

func cutSized(s string) (head, rest string) {
	end := 2 + int(s[0]) + int(s[1])<<8
	return s[2:end], s[end:]
}

// Builder gathers a Batch. The zero value is empty.
type Builder struct {
	pairs   []byte
	lastKey string
	valueAt int // where the last field's deltas start
	total   Counts
	batch   Batch
}

// Add adds a delta for a slot, which is counted from the bucket's start. The
// deltas of one key must come together, and each slot once.
func (b *Builder) Add(key string, slot int, n int64) {
	if key != b.lastKey {
		b.lastKey = key
		b.startField(countKind, key)
	}
	b.setValue(appendSlot(b.pairs, slot, n))
	b.total.Add(slot, n)
	b.batch.hits += n
	b.batch.deltas++
}

func (b *Builder) startField(kind, key string) {
	b.pairs = binary.LittleEndian.AppendUint16(b.pairs, uint16(len(kind)+len(key)))
	b.pairs = append(append(append(b.pairs, kind...), key...), 0, 0)
	b.valueAt = len(b.pairs)
	b.batch.fields++
}

// setValue takes b.pairs with more deltas appended, and records their length.
func (b *Builder) setValue(pairs []byte) {
	b.pairs = pairs
	binary.LittleEndian.PutUint16(pairs[b.valueAt-2:], uint16(len(pairs)-b.valueAt))
}

// Full reports whether a key's deltas might not fit. It is false for the key of the last Add.
func (b *Builder) Full(key string) bool {
	return (b.batch.fields >= MaxFields || b.batch.deltas > maxBatchDeltas-BucketSlots || len(b.pairs) >= maxBatchBytes) && key != b.lastKey
}

// Finish returns the batch and empties the builder.
func (b *Builder) Finish() Batch {
	b.startField(TotalField, "")
	b.setValue(b.total.appendPacked(b.pairs))
	batch := b.batch
	batch.pairs = string(b.pairs)
	*b = Builder{pairs: b.pairs[:0]}
	return batch
}

// ResetBatch returns a batch that raises a key's floors to the given ones, and
// takes the rise from its counts. Raising is idempotent, so two resets of the
// same hits take them once.
func ResetBatch(key string, floors *Counts) Batch {
	b := Builder{batch: Batch{reset: true, deltas: BucketSlots}}
	b.startField(floorKind, key)
	b.setValue(floors.appendPacked(b.pairs))
	b.startField(countKind, key)
	return b.Finish()
}
