package store

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hitring/hitring/internal/ring"
)

// firstLetter names a bucket's first slot. The 59 bytes after it name the rest,
// and none of them is a digit or a minus sign.
const firstLetter = 'A'

// Counts are one field's slots in one bucket.
type Counts [BucketSlots]int64

// AddPacked adds a stored value to c. The empty string holds no slots.
func (c *Counts) AddPacked(value string) error {
	return Unpack(value, c.Add)
}

// SumPacked returns the sum of a stored value's positive slots from first to
// last, which are counted from the bucket's start and may lie outside it.
func SumPacked(value string, first, last int64) (sum int64, err error) {
	err = Unpack(value, func(slot int, n int64) {
		if first <= int64(slot) && int64(slot) <= last {
			sum += max(n, 0)
		}
	})
	if err != nil {
		return 0, err
	}
	return sum, nil
}

// Unpack passes visit each slot of a stored value, counted from the bucket's start.
func Unpack(value string, visit func(slot int, n int64)) error {
	var seen uint64
	for i := 0; i < len(value); {
		slot := value[i] - firstLetter
		i++
		sign := int64(1)
		if i < len(value) && value[i] == '-' {
			sign = -1
			i++
		}
		start, n := i, int64(0)
		for ; i < len(value) && value[i]-'0' <= 9 && n <= ring.MaxCount; i++ {
			n = n*10 + int64(value[i]-'0')
		}
		if slot >= BucketSlots || seen&(1<<slot) != 0 || i == start || n > ring.MaxCount {
			return fmt.Errorf("%w: %.40q does not hold packed counts", ErrCorrupt, value)
		}
		seen |= 1 << slot
		visit(int(slot), sign*n)
	}
	return nil
}

// Add adds n to one slot, saturating as the write script does.
func (c *Counts) Add(slot int, n int64) {
	c[slot] = max(-ring.MaxCount, min(c[slot]+n, ring.MaxCount))
}

func (c *Counts) appendPacked(dst []byte) []byte {
	for slot, n := range c {
		if n != 0 {
			dst = appendSlot(dst, slot, n)
		}
	}
	return dst
}

func appendSlot(dst []byte, slot int, n int64) []byte {
	return strconv.AppendInt(append(dst, firstLetter+byte(slot)), n, 10)
}

// Mark is how far a bucket has got with one writer's batches. The zero Mark
// is a bucket that has taken none.
type Mark struct {
	Number int64 // of the last batch applied
	Hits   int64 // in all batches applied, modulo 2^64
}

func (m Mark) pack() string {
	if m == (Mark{}) {
		return ""
	}
	var buf [41]byte
	return string(strconv.AppendInt(append(strconv.AppendInt(buf[:0], m.Number, 10), ':'), m.Hits, 10))
}

func parseMark(value string) (Mark, error) {
	if value == "" {
		return Mark{}, nil
	}
	number, hits, _ := strings.Cut(value, ":")
	n, numberErr := strconv.ParseInt(number, 10, 64)
	h, hitsErr := strconv.ParseInt(hits, 10, 64)
	if numberErr != nil || hitsErr != nil {
		return Mark{}, fmt.Errorf("%w: %.40q is not a mark", ErrCorrupt, value)
	}
	return Mark{Number: n, Hits: h}, nil
}
