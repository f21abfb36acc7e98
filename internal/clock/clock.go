// Package clock tells which slot it is, cheaply enough to ask on every hit.
package clock

import (
	"math"
	"sync/atomic"
	"time"
)

// Ticks is how many parts a slot is cut into, for limits with short windows.
const Ticks = 60

const (
	noLease = math.MinInt64

	// margin is how long before a second's end its lease is revoked. It has to
	// cover a timer that fires late on a busy machine.
	margin = 100 * time.Millisecond

	// A lease is granted once busyReads come within busySpan: 10,000 a second.
	// A quieter process can afford the real clock, and is the kind that a
	// platform freezes between requests.
	busyReads = 256
	busySpan  = busyReads * time.Second / 10_000
)

// Clock divides a source of time into slots that are aligned to the epoch.
//
// Reading the time costs more than the rest of a hit. So under load the
// current slot is cached as a lease, which a timer revokes shortly before the
// second ends. Only a process that was frozen can see a stale lease, and its
// first call of Read ends it.
type Clock struct {
	lease  atomic.Int64
	ends   atomic.Int64 // when the latest lease is due to end
	source func() int64
	width  int64 // in seconds
	leases bool

	_         [64]byte // keeps the writes below off the cache line that every hit reads
	reads     atomic.Int64
	busySince atomic.Int64
}

// New returns a Clock on a source of Unix nanoseconds that keeps real time.
func New(source func() int64, width time.Duration) *Clock {
	c := &Clock{source: source, width: int64(width / time.Second), leases: true}
	c.Revoke()
	return c
}

// Manual returns a Clock on a source that may jump, so it never caches.
func Manual(source func() time.Time, width time.Duration) *Clock {
	c := New(func() int64 { return source().UnixNano() }, width)
	c.leases = false
	return c
}

// Slot returns the current slot, from the lease if there is one.
func (c *Clock) Slot() int64 {
	if slot := c.lease.Load(); slot != noLease {
		return slot
	}
	_, slot := c.readAndLease()
	return slot
}

// Glance is Slot, and also returns a time that has not passed: the end of the
// lease, or else now.
func (c *Clock) Glance() (latest, slot int64) {
	if slot := c.lease.Load(); slot != noLease {
		return c.ends.Load(), slot
	}
	return c.readAndLease()
}

func (c *Clock) readAndLease() (now, slot int64) {
	now = c.source()
	slot = c.SlotOf(now)
	end := (FloorDiv(now, int64(time.Second))+1)*int64(time.Second) - int64(margin)
	if c.leases && now < end && c.reads.Add(1)%busyReads == 0 && now-c.busySince.Swap(now) < int64(busySpan) {
		if c.ends.Store(end); c.lease.CompareAndSwap(noLease, slot) {
			time.AfterFunc(time.Duration(end-c.source()), c.Revoke)
		}
	}
	return now, slot
}

// Read returns the real time, in Unix nanoseconds, and its slot.
func (c *Clock) Read() (now, slot int64) {
	now = c.source()
	slot = c.SlotOf(now)
	if leased := c.lease.Load(); leased != noLease && leased != slot {
		c.Revoke()
	}
	return now, slot
}

// Revoke ends the lease.
func (c *Clock) Revoke() { c.lease.Store(noLease) }

// SlotOf returns the slot of a time in Unix nanoseconds.
func (c *Clock) SlotOf(nanos int64) int64 { return c.slotOfSecond(FloorDiv(nanos, int64(time.Second))) }

// SlotAt returns the slot of t, however far away t is.
func (c *Clock) SlotAt(t time.Time) int64 { return c.slotOfSecond(t.Unix()) }

func (c *Clock) slotOfSecond(second int64) int64 {
	if c.width == 1 {
		return second // spares the usual Resolution a division
	}
	return FloorDiv(second, c.width)
}

// Start returns the instant at which a slot begins.
func (c *Clock) Start(slot int64) time.Time { return time.Unix(slot*c.width, 0) }

// TickOf returns the tick of a time in Unix nanoseconds.
func (c *Clock) TickOf(nanos int64) int64 {
	width := c.width * int64(time.Second)
	slot := FloorDiv(nanos, width)
	return slot*Ticks + (nanos-slot*width)*Ticks/width
}

// TickStart returns the first instant of a tick.
func (c *Clock) TickStart(tick int64) time.Time {
	slot := SlotOfTick(tick)
	return time.Unix(slot*c.width, ((tick-slot*Ticks)*c.width*int64(time.Second)+Ticks-1)/Ticks)
}

// LastTick returns a slot's last tick, which stands for hits of which only the slot is known.
func LastTick(slot int64) int64 { return slot*Ticks + Ticks - 1 }

// SlotOfTick returns the slot that a tick is in.
func SlotOfTick(tick int64) int64 { return FloorDiv(tick, Ticks) }

// FloorDiv returns a/b rounded down, for b > 0. Go's division rounds towards
// zero, which would make the slot at the epoch twice as wide.
func FloorDiv(a, b int64) int64 {
	if a >= 0 {
		return a / b
	}
	return (a+1)/b - 1
}
