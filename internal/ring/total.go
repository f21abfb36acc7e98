package ring

import (
	"math"
	"math/bits"
)

// Total is a signed 128-bit sum. A day of full slots passes 2^64, and a
// running total has to stay exact for its differences to mean anything.
type Total struct {
	hi, lo uint64
}

// Plus returns t + n.
func (t Total) Plus(n int64) Total {
	return t.Add(Total{hi: uint64(n >> 63), lo: uint64(n)})
}

// Add returns t + u.
func (t Total) Add(u Total) Total {
	lo, carry := bits.Add64(t.lo, u.lo, 0)
	return Total{hi: t.hi + u.hi + carry, lo: lo}
}

// Sub returns t - u.
func (t Total) Sub(u Total) Total {
	lo, borrow := bits.Sub64(t.lo, u.lo, 0)
	return Total{hi: t.hi - u.hi - borrow, lo: lo}
}

// Int64 returns t, saturated to the range of an int64.
func (t Total) Int64() int64 {
	switch n := int64(t.lo); {
	case int64(t.hi) == n>>63:
		return n
	case int64(t.hi) < 0:
		return math.MinInt64
	default:
		return math.MaxInt64
	}
}

// Plus returns a + b, saturated to the range of an int64.
func Plus(a, b int64) int64 {
	return Total{}.Plus(a).Plus(b).Int64()
}
