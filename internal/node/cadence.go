package node

import "time"

// cadence fires every period, a fixed delay after one of Redis's seconds.
type cadence struct {
	timer         *time.Timer
	now           func() int64
	period, delay int64
	last          int64 // when it was last due
}

func (n *Node) newCadence(period, delay time.Duration) *cadence {
	c := &cadence{now: n.remote.Now, period: int64(period), delay: int64(delay)}
	now := c.now()
	c.align(now)
	c.timer = time.NewTimer(time.Duration(c.last + c.period - now))
	return c
}

// align restarts the cadence from the latest second's end.
func (c *cadence) align(now int64) {
	c.last = now - (now-c.delay)%int64(time.Second)%c.period
}

func (c *cadence) advance() {
	now := c.now()
	c.last += c.period
	if time.Duration(now-c.last).Abs() > time.Duration(min(c.period, int64(time.Second)))/2 {
		c.align(now) // the clock was set, or the process frozen
	}
	c.timer.Reset(time.Duration(c.last + c.period - now))
}
