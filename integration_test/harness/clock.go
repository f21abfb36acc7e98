package harness

import (
	"sync/atomic"
	"time"
)

// Clock moves only when told to. It is safe for concurrent use.
type Clock struct {
	unixNano atomic.Int64
}

// NewClock returns a Clock that reads start.
func NewClock(start time.Time) *Clock {
	c := new(Clock)
	c.Set(start)
	return c
}

// Now suits Config.TestClock.
func (c *Clock) Now() time.Time { return time.Unix(0, c.unixNano.Load()) }

// Set moves the clock to now, forwards or back.
func (c *Clock) Set(now time.Time) { c.unixNano.Store(now.UnixNano()) }

// Advance moves the clock by d.
func (c *Clock) Advance(d time.Duration) { c.unixNano.Add(int64(d)) }
