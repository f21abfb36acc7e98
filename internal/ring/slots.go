// Package ring holds counts by time slot. It is the one structure behind
// local.Ring, a Counter's pending deltas and its in-memory views.
package ring

import (
	"iter"
	"math"
	"sort"
)

const (
	// MaxCount is where a slot saturates: the largest integer that Redis's Lua
	// holds exactly.
	MaxCount = 1<<53 - 1

	// MaxAdd is the most that one call may add.
	MaxAdd = 1 << 40

	// MaxSlots is the longest window: a day of seconds.
	MaxSlots = 86_400

	// Lead is how many seconds ahead of the clock a hit may be stamped.
	Lead = 2

	// Earliest leaves the start of a range open.
	Earliest = math.MinInt64 / 2

	// Latest leaves the end of a range open.
	Latest = math.MaxInt64 / 2

	cellBytes = 24
)

// Slots is a circular buffer of the slots that have been written, oldest
// first. Each carries the running total up to itself, so the sum of any range
// is one subtraction. The price is that a late write touches every newer slot.
//
// The zero value is empty. It is not safe for concurrent use.
type Slots struct {
	cells     []cell // the length is a power of two
	head, len int
	base      Total // the running total before the oldest cell
}

type cell struct {
	slot  int64
	total Total
}

func (s *Slots) at(i int) *cell { return &s.cells[(s.head+i)&(len(s.cells)-1)] }

// before returns the running total ahead of cell i.
func (s *Slots) before(i int) Total {
	if i == 0 {
		return s.base
	}
	return s.at(i - 1).total
}

func (s *Slots) between(i, j int) int64 { return s.before(j).Sub(s.before(i)).Int64() }

// index returns the position of the first cell at or after slot.
func (s *Slots) index(slot int64) int {
	if s.len == 0 {
		return 0
	}
	oldest, newest := s.at(0).slot, s.at(s.len-1).slot
	if slot > newest {
		return s.len
	}
	if slot <= oldest {
		return 0
	}
	// Slots are distinct integers, which bounds the position from both ends.
	// In a ring without gaps the bounds meet and there is nothing to search.
	lo := int(max(0, int64(s.len-1)-(newest-slot)))
	hi := int(min(int64(s.len-1), slot-oldest))
	for lo < hi {
		if mid := (lo + hi) / 2; s.at(mid).slot < slot {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// Len returns the number of slots held.
func (s *Slots) Len() int { return s.len }

// Bytes returns the size of the buffer.
func (s *Slots) Bytes() int64 { return int64(len(s.cells)) * cellBytes }

// Growth returns how many bytes a write to one more slot would allocate.
func (s *Slots) Growth() int64 {
	if s.len < len(s.cells) {
		return 0
	}
	return max(s.Bytes(), cellBytes)
}

// Add adds n, which may be negative, to a slot. It returns the part of n that
// fitted under MaxCount.
func (s *Slots) Add(slot, n int64) int64 {
	i := s.len - 1 // nearly every write is to the newest slot
	if i < 0 || s.at(i).slot != slot {
		if i = s.index(slot); i == s.len || s.at(i).slot != slot {
			s.insert(i, slot)
		}
	}
	old := s.between(i, i+1)
	n = max(-MaxCount-old, min(n, MaxCount-old))
	for ; i < s.len; i++ {
		c := s.at(i)
		c.total = c.total.Plus(n)
	}
	return n
}

func (s *Slots) insert(i int, slot int64) {
	s.push(cell{})
	for j := s.len - 1; j > i; j-- {
		*s.at(j) = *s.at(j - 1)
	}
	*s.at(i) = cell{slot, s.before(i)}
}

func (s *Slots) push(c cell) {
	if s.len == len(s.cells) {
		s.grow()
	}
	*s.at(s.len) = c
	s.len++
}

func (s *Slots) grow() {
	cells := make([]cell, max(1, 2*s.len))
	for i := range s.len {
		cells[i] = *s.at(i)
	}
	s.cells, s.head = cells, 0
}

// Sum returns the total of the slots from first to last, saturated.
func (s *Slots) Sum(first, last int64) int64 {
	return s.between(s.index(first), s.index(last+1))
}

// Since returns the total of the slots from first on, saturated.
func (s *Slots) Since(first int64) int64 { return s.between(s.index(first), s.len) }

// Reach returns the slot at which a sum that starts at first comes to amount.
// It needs counts that are not negative, and is false if they fall short.
func (s *Slots) Reach(first, amount int64) (slot int64, ok bool) {
	from := s.index(first)
	i := from // the usual amount is 1, which needs no search
	if i < s.len && s.between(i, i+1) < amount {
		i += sort.Search(s.len-from, func(k int) bool { return s.between(from, from+k+1) >= amount })
	}
	if i == s.len {
		return 0, false
	}
	return s.at(i).slot, true
}

// Range yields each slot from first to last whose count is not zero.
func (s *Slots) Range(first, last int64) iter.Seq2[int64, int64] {
	return func(yield func(slot, n int64) bool) {
		for i := s.index(first); i < s.len && s.at(i).slot <= last; i++ {
			if n := s.between(i, i+1); n != 0 && !yield(s.at(i).slot, n) {
				return
			}
		}
	}
}

// Append adds n to a slot that is not older than any other. Unlike Add, it does
// not saturate, since the slot may stand for many.
func (s *Slots) Append(slot, n int64) {
	total := s.before(s.len).Plus(n)
	if s.len > 0 && s.at(s.len-1).slot == slot {
		s.len--
	}
	s.push(cell{slot, total})
}

// AppendAll is Append for the positive counts of slots that are stride apart and
// newer than any other.
func (s *Slots) AppendAll(first, stride int64, counts []int64) {
	total := s.before(s.len)
	for i, n := range counts {
		if n > 0 {
			if s.len == len(s.cells) {
				s.grow()
			}
			total = total.Plus(n)
			*s.at(s.len) = cell{first + int64(i)*stride, total}
			s.len++
		}
	}
}

// Rewriter replaces ranges of a Slots, oldest first, in one pass over it. The
// Slots is incomplete until Done.
type Rewriter struct {
	Slots *Slots
	rest  []count // what followed the first range
	begun bool
}

type count struct{ slot, n int64 }

// Clear empties the slots from first to last, which can then be appended.
func (r *Rewriter) Clear(first, last int64) {
	if s := r.Slots; !r.begun {
		for slot, n := range s.Range(last+1, Latest) {
			r.rest = append(r.rest, count{slot, n})
		}
		s.len, r.begun = s.index(first), true
	}
	for ; len(r.rest) > 0 && r.rest[0].slot <= last; r.rest = r.rest[1:] {
		if c := r.rest[0]; c.slot < first {
			r.Slots.Append(c.slot, c.n)
		}
	}
}

// Done puts back what followed the last range.
func (r *Rewriter) Done() {
	for _, c := range r.rest {
		r.Slots.Append(c.slot, c.n)
	}
}

// Trim forgets the slots before first. It returns their sum and the newest of
// them, which is Earliest if there were none.
func (s *Slots) Trim(first int64) (sum, newest int64) {
	i := s.index(first)
	if i == 0 {
		return 0, Earliest
	}
	sum, newest = s.between(0, i), s.at(i-1).slot
	s.base = s.before(i)
	s.head, s.len = s.head+i, s.len-i
	s.head &= len(s.cells) - 1
	return sum, newest
}

// Clear forgets every slot and keeps the buffer.
func (s *Slots) Clear() { s.len = 0 }
