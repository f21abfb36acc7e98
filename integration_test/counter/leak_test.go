package counter_test

// These tests measure the whole process, so they run outside the suite, alone.

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// heapSlack is the growth that counts as none. Either leak would be several times it.
const heapSlack = 3 << 20

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go only at the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestKeysUsedOnceAreReleased(t *testing.T) {
	clock := harness.NewClock(at(0))
	c := newCounter(t, startRedis(t).connect(t, nil), aggregator.Config{Name: "once", TestClock: clock.Now})
	closeAtEnd(t, c)
	require.NoError(t, c.Flush(t.Context()))
	goroutines, heap := runtime.NumGoroutine(), liveHeap()

	for i := range 200_000 {
		c.Hit("key-" + strconv.Itoa(i))
	}
	assert.Less(t, runtime.NumGoroutine(), goroutines+10)
	require.NoError(t, c.Flush(t.Context()))
	assert.Equal(t, ledger{Accepted: 200_000, Stored: 200_000}, ledgerOf(c))
	require.Eventually(t, func() bool { return c.Stats().Keys == 0 }, patience, poll)

	clock.Advance(2 * time.Hour) // the repair log ends with Retention
	require.NoError(t, c.Flush(t.Context()))
	assert.Zero(t, c.Stats().Memory)
	assert.Less(t, liveHeap()-heap, int64(heapSlack))
}

func TestClosedCountersLeaveNothingBehind(t *testing.T) {
	rdb := startRedis(t).connect(t, nil)
	require.NoError(t, rdb.Ping(t.Context()).Err())
	running, heap := goleak.IgnoreCurrent(), liveHeap()

	for range 1000 {
		c := newCounter(t, rdb, aggregator.Config{Name: "brief"})
		c.Hit("k")
		require.NoError(t, errOf(c.Estimate(t.Context(), "k", time.Second)))
		require.NoError(t, c.Close(t.Context()))
	}
	harness.Await(t, "the end of all goroutines", func() error { return goleak.Find(running) })
	assert.Less(t, liveHeap()-heap, int64(heapSlack))
}
