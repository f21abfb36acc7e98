// Package local counts hits in one process over a sliding window of seconds.
// It does no I/O and needs nothing outside the standard library. To count
// across servers, use package aggregator.
package local

import (
	"fmt"
	"sync"
	"time"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/ring"
)

// Ring counts hits per second. Most callers want Hit and Count; AddAt and
// CountAt serve events that carry their own time.
//
// A window of W seconds covers the current second and the W-1 before it. Memory
// is bounded by the window, at 24 to 48 bytes for each second that had a hit,
// and a count costs the same for a second as for a day.
//
// A Ring is safe for concurrent use. Make one with NewRing.
type Ring struct {
	clock *clock.Clock
	size  int64 // the window, in seconds

	mu        sync.Mutex
	live      ring.Live
	slots     ring.Slots
	newest    int64 // the latest second seen
	forgotten int64 // the latest second whose hits were recycled
	realTime  bool  // Hit has tied the ring to the real clock
	refused   int64
}

// NewRing returns a Ring that answers for any window up to the given one, which
// is a whole number of seconds from 1 s to 24 h.
func NewRing(window time.Duration) (*Ring, error) {
	size, err := seconds(window, ring.MaxSlots)
	if err != nil {
		return nil, err
	}
	return &Ring{
		clock:     clock.New(func() int64 { return time.Now().UnixNano() }, time.Second),
		size:      size,
		newest:    ring.Earliest,
		forgotten: ring.Earliest,
	}, nil
}

func seconds(window time.Duration, most int64) (int64, error) {
	n := int64(window / time.Second)
	if n < 1 || n > most || window%time.Second != 0 {
		return 0, fmt.Errorf("hitring: window %v is not a whole number of seconds from 1 to %d", window, most)
	}
	return n, nil
}

// Hit counts one hit now.
func (r *Ring) Hit() {
	if !r.live.TryAdd(r.clock.Slot(), 1) {
		r.hitWithLock()
	}
}

func (r *Ring) hitWithLock() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.realTime = true
	_, second := r.clock.Read()
	if !r.advanceLocked(second) {
		r.refused = ring.Plus(r.refused, 1)
		return
	}
	for !r.live.Add(second, 1) {
		r.slots.Add(r.live.Take())
	}
}

// AddAt counts n hits, from 0 to 2^40, in the second of t.
//
// It refuses a time that is a whole window or more behind the latest second
// that the ring has seen. Once Hit has been called, it also refuses a time over
// 2 s ahead of the clock, which would push the real hits out of the window.
func (r *Ring) AddAt(n int64, t time.Time) error {
	if n < 0 || n > ring.MaxAdd {
		return fmt.Errorf("hitring: n is %d, and must be from 0 to 2^40", n)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	switch {
	case r.realTime && time.Until(t) > ring.Lead*time.Second:
		err = fmt.Errorf("hitring: %v is over %d s ahead of the clock", t, ring.Lead)
	case !r.advanceLocked(t.Unix()):
		err = fmt.Errorf("hitring: %v is too late for a ring of %d s that has seen %v", t, r.size, time.Unix(r.newest, 0))
	default:
		r.slots.Add(t.Unix(), n)
		return nil
	}
	r.refused = ring.Plus(r.refused, n)
	return err
}

// advanceLocked recycles what second pushes out, and reports whether second
// itself is inside the window.
func (r *Ring) advanceLocked(second int64) bool {
	if second > r.newest {
		r.newest = second
		// Keep the lead too, so that a hit stamped ahead costs no window that ends now.
		_, trimmed := r.slots.Trim(second - r.size + 1 - ring.Lead)
		r.forgotten = max(r.forgotten, trimmed)
	}
	return second > r.newest-r.size
}

// Count returns the hits in the window that ends now.
func (r *Ring) Count(window time.Duration) (int64, error) {
	return r.count(window, r.clock.Slot())
}

// CountAt returns the hits in the window that ends with the second of now. A
// window that reaches back to hits that were already recycled is an error.
func (r *Ring) CountAt(window time.Duration, now time.Time) (int64, error) {
	return r.count(window, now.Unix())
}

func (r *Ring) count(window time.Duration, last int64) (int64, error) {
	n, err := seconds(window, r.size)
	if err != nil {
		return 0, err
	}
	first := last - n + 1
	r.mu.Lock()
	defer r.mu.Unlock()
	if first <= r.forgotten {
		return 0, fmt.Errorf("hitring: the window starts at %v, but the ring has moved on to %v", time.Unix(first, 0), time.Unix(r.newest, 0))
	}
	return ring.Plus(r.slots.Sum(first, last), r.live.Sum(first, last)), nil
}

// Refused returns how many hits were turned away for their time.
func (r *Ring) Refused() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refused
}
