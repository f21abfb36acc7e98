package harness

import (
	"context"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// StrainRoundTrip is the distance to Redis when a suite runs under strain, which
// also means with a BusyLimiter beside it.
const StrainRoundTrip = 50 * time.Millisecond

// Full reports whether HITRING_FULL=1 asks for every test under strain, and for
// loads at their full size.
func Full() bool { return os.Getenv("HITRING_FULL") == "1" }

// Scaled returns full if the run is Full, and otherwise quick.
func Scaled[T any](quick, full T) T {
	if Full() {
		return full
	}
	return quick
}

// BusyLimiter makes exact decisions without a pause, under a limit that it never reaches.
type BusyLimiter struct {
	// Keys are those that it counts on, one for each caller.
	Keys []string

	admitted atomic.Int64
	stopped  atomic.Bool
	callers  sync.WaitGroup
}

// KeepBusy starts a BusyLimiter on c, which runs until Stop or the end of the test.
func KeepBusy(t testing.TB, c *aggregator.Counter, callers int) *BusyLimiter {
	t.Helper()
	limiter, err := limit.New(c, limit.Config{Rules: []limit.Rule{{Max: 1 << 40, Window: c.Info().Resolution}}})
	if err != nil {
		t.Fatal(err)
	}
	b := new(BusyLimiter)
	for i := range callers {
		key := "busy-" + strconv.Itoa(i)
		b.Keys = append(b.Keys, key)
		b.callers.Go(func() {
			for !b.stopped.Load() {
				d, err := limiter.Allow(context.Background(), key, 1)
				if d.Allowed {
					b.admitted.Add(1)
				}
				if err != nil || d.Degraded {
					time.Sleep(5 * time.Millisecond) // it did not wait for Redis, and would take a whole core
				}
			}
		})
	}
	t.Cleanup(func() { b.Stop() })
	return b
}

// Stop waits for the calls under way, and returns how many hits were admitted in all.
func (b *BusyLimiter) Stop() int64 {
	b.stopped.Store(true)
	b.callers.Wait()
	return b.admitted.Load()
}
