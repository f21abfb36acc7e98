package store

import (
	"encoding/binary"
	"iter"
	"slices"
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

// grouper sorts a batch's fields by their delta, in order of its first use. Most
// keys get the same few deltas, so Redis has half as much to parse.
type grouper struct {
	fields  []Field
	runs    []run
	members []member
	runOf   map[string]int // once there are more than fewRuns
}

// run is the fields up to end, from the run before, which take the same packed delta.
type run struct {
	delta string
	end   int
}

type member struct {
	field Field
	run   int
}

const fewRuns = 8

func (g *grouper) group(b *Batch) {
	g.runs, g.members = g.runs[:0], g.members[:0]
	clear(g.runOf)
	for rest := b.pairs; rest != ""; {
		var field, delta string
		field, rest = cutSized(rest)
		delta, rest = cutSized(rest)
		i := g.find(delta)
		g.runs[i].end++
		g.members = append(g.members, member{field, i})
	}
	start := 0
	for i := range g.runs {
		start, g.runs[i].end = start+g.runs[i].end, start // filling it moves the end back
	}
	g.fields = slices.Grow(g.fields[:0], start)[:start]
	for _, m := range g.members {
		g.fields[g.runs[m.run].end] = m.field
		g.runs[m.run].end++
	}
}

func (g *grouper) find(delta string) int {
	for i := range min(len(g.runs), fewRuns) {
		if g.runs[i].delta == delta {
			return i
		}
	}
	i, known := g.runOf[delta]
	if !known {
		if i, g.runs = len(g.runs), append(g.runs, run{delta: delta}); i >= fewRuns {
			if g.runOf == nil {
				g.runOf = make(map[string]int)
			}
			g.runOf[delta] = i
		}
	}
	return i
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
