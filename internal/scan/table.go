package scan

import (
	"iter"
	"maps"
	"slices"

	"github.com/hitring/hitring/internal/ring"
)

const (
	// noRow takes the sums that are to be ignored.
	noRow = 0

	// These are for the estimate of memory. A row is its places in the map and in two lists.
	tableBytes, columnBytes, rowBytes = 1024, 256, 80
)

// table is one shard's answer to a query: a row for each key, and a column for each
// bucket. Rows are numbered, so adding up the columns that were kept hashes no key.
type table struct {
	shard   int
	columns map[place]*column
	rowOf   map[string]uint32
	keys    []string
	totals  []int64

	keyBytes    int
	rowsInUseAt int // how many rows it had when all were last known to be in use
}

func newTable(shard int) *table {
	return &table{shard: shard, rowOf: make(map[string]uint32), keys: make([]string, noRow+1)}
}

func (t *table) row(key string) uint32 {
	row, ok := t.rowOf[key]
	if !ok {
		row = uint32(len(t.keys)) //nolint:gosec // a shard's keys fit in memory
		t.rowOf[key], t.keys = row, append(t.keys, key)
		t.keyBytes += len(key) + len(key)/8 + 8
	}
	return row
}

// reserve makes room for so many rows at once, since a map that grows hashes its keys again and again.
func (t *table) reserve(rows int) {
	if rows > 2*len(t.keys) {
		rowOf := make(map[string]uint32, rows)
		maps.Copy(rowOf, t.rowOf)
		t.rowOf, t.keys = rowOf, slices.Grow(t.keys, rows+rows/32-len(t.keys))
	}
}

// addUp works out the totals, once all columns are there.
func (t *table) addUp() {
	if t.rowsInUseAt == 0 {
		t.rowsInUseAt = len(t.keys)
	} else if len(t.keys) > t.rowsInUseAt+t.rowsInUseAt/2 || t.cells() < len(t.keys)/2 {
		t.dropUnusedRows()
	}
	t.totals = slices.Grow(t.totals[:0], len(t.keys))[:len(t.keys)]
	clear(t.totals)
	for _, c := range t.columns {
		for i, row := range c.rows {
			t.totals[row] = ring.Plus(t.totals[row], c.sums[i])
		}
	}
	t.totals[noRow] = 0
}

func (t *table) cells() (n int) {
	for _, c := range t.columns {
		n += len(c.rows)
	}
	return n
}

// dropUnusedRows forgets the keys that have left the window.
func (t *table) dropUnusedRows() {
	fresh, renumbered := newTable(t.shard), make([]uint32, len(t.keys))
	for _, c := range t.columns {
		for i, row := range c.rows {
			if row != noRow && renumbered[row] == noRow {
				renumbered[row] = fresh.row(t.keys[row])
			}
			c.rows[i] = renumbered[row]
		}
	}
	fresh.columns, fresh.rowsInUseAt = t.columns, len(fresh.keys)
	*t = *fresh
}

// entries yields the keys with at least so many hits, which is 1 or more.
func (t *table) entries(atLeast int64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for row, total := range t.totals {
			if total >= atLeast && !yield(Entry{t.keys[row], total}) {
				return
			}
		}
	}
}

func (t *table) bytes() int64 {
	bytes := int64(tableBytes + rowBytes*len(t.keys) + t.keyBytes)
	for _, c := range t.columns {
		bytes += c.bytes()
	}
	return bytes
}
