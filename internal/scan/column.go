package scan

import (
	"time"

	"github.com/hitring/hitring/store"
)

// witnessTrust is for how long witnesses alone vouch for a column. It bounds the
// effect of a flush that reached them before the reading and the bucket after it,
// and whose hits and refunds cancel out in the totals.
const witnessTrust = time.Minute

// column is what one bucket adds to a table: a sum for each key with hits in some slots.
type column struct {
	stamp     stamp
	confirmed time.Time // when the bucket's own version last vouched for it
	slots     slotSet   // that the sums are of
	occupied  slotSet   // in which any key of the bucket has hits

	rows []uint32
	sums []int64

	// The column at a window's old edge loses slots as time passes. It keeps the
	// packed counts, end to end, so that it can be summed again.
	isEdge bool
	packed []byte
	ends   []int
}

func (c *column) sum(packed string) (sum int64, err error) {
	err = store.Unpack(packed, func(slot int, n int64) {
		if n > 0 {
			if c.occupied |= 1 << slot; c.slots.has(slot) {
				sum += n // a bucket's 60 slots cannot overflow
			}
		}
	})
	return sum, err
}

func (c *column) add(row uint32, sum int64, packed string) {
	c.rows, c.sums = append(c.rows, row), append(c.sums, sum)
	if c.isEdge {
		c.packed = append(c.packed, packed...)
		c.ends = append(c.ends, len(c.packed))
	}
}

// reuse makes the column that of a piece as it is now, if that needs no reading.
func (c *column) reuse(p *piece, s stamp, now time.Time) bool {
	if s.bucket != c.stamp.bucket {
		return s.witnessed != 0 && s.witnessed == c.stamp.witnessed && now.Sub(c.confirmed) < witnessTrust
	}
	gained, lost := p.slots&^c.slots&c.occupied, c.slots&^p.slots&c.occupied
	if gained != 0 || (lost != 0 && !c.isEdge) {
		return false
	}
	if c.stamp, c.confirmed, c.slots = s, now, p.slots; lost != 0 {
		packed, start := string(c.packed), 0
		for i, end := range c.ends {
			c.sums[i], _ = c.sum(packed[start:end]) // it was sound when it was read
			start = end
		}
	}
	return true
}

// dropRepeats reports whether any key came more than once, and keeps its last sum.
func (c *column) dropRepeats(rows int) (repeated bool) {
	seen := make([]bool, rows)
	for i := len(c.rows) - 1; i >= 0; i-- {
		if row := c.rows[i]; seen[row] {
			c.rows[i], repeated = noRow, true
		} else {
			seen[row] = true
		}
	}
	return repeated
}

func (c *column) bytes() int64 {
	return int64(columnBytes + 4*cap(c.rows) + 8*cap(c.sums) + cap(c.packed) + 8*cap(c.ends))
}
