package clock

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads int
		var frozenFor time.Duration
		c := New(func() int64 { reads++; return time.Now().Add(frozenFor).UnixNano() }, time.Second)
		readsFor := func(calls int, pause time.Duration) int {
			reads = 0
			for range calls {
				c.Slot()
				time.Sleep(pause)
			}
			return reads
		}
		assert.Equal(t, 2000, readsFor(2000, time.Millisecond), "a quiet process reads the real clock")
		readsFor(2*busyReads, 0)
		assert.Zero(t, readsFor(1000, 0), "a busy one does not")
		latest, _ := c.Glance()
		assert.Equal(t, time.Second-margin, time.Until(time.Unix(0, latest)), "a glance gives the lease's end")

		time.Sleep(time.Second - margin + time.Millisecond)
		assert.Equal(t, 1000, readsFor(1000, 0), "nor is there a lease near the end of a second")

		time.Sleep(margin)
		readsFor(2*busyReads, 0)
		stale := c.Slot()
		frozenFor = 3 * time.Second
		_, slot := c.Read()
		assert.Equal(t, stale+3, slot)
		assert.Equal(t, slot, c.Slot(), "a real reading ends a stale lease")
	})
}

func TestRemoteMovesOnlyAsFarAsASampleProves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRemote(0)
		observe := func(offset, readAfter, trip time.Duration) time.Duration {
			sent := time.Now()
			time.Sleep(trip)
			r.Observe(Sample{Time: sent.Add(readAfter + offset), Sent: sent, Received: time.Now()})
			return r.Offset()
		}
		assert.Equal(t, time.Hour, observe(time.Hour, time.Millisecond, time.Millisecond))
		assert.Equal(t, time.Hour, observe(time.Hour, time.Millisecond, 4*time.Second), "a slow reply")
		assert.Equal(t, time.Hour, observe(time.Hour, 4*time.Second, 4*time.Second), "a slow request")
		assert.Equal(t, time.Hour-time.Millisecond, observe(time.Hour-time.Millisecond, 0, 3*time.Second), "a slow reply to a clock that is just ahead")
		assert.Equal(t, -time.Minute, observe(-time.Minute, time.Millisecond, time.Millisecond))
	})
}

func TestATickBeginsWhereTheLastEnds(t *testing.T) {
	for _, width := range []time.Duration{time.Second, time.Minute, time.Hour} {
		c := Manual(time.Now, width)
		for tick := int64(-130); tick < 130; tick++ {
			start := c.TickStart(tick).UnixNano()
			assert.Equal(t, [3]int64{tick - 1, tick, SlotOfTick(tick)}, [3]int64{c.TickOf(start - 1), c.TickOf(start), c.SlotOf(start)})
		}
	}
}
