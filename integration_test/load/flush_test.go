package load_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

func TestHitsAreFlushedBesideABusyLimiter(t *testing.T) {
	f := newFleet(t, time.Millisecond)
	c, reader := f.server(aggregator.Config{}), f.reader()
	harness.KeepBusy(t, c, 32)
	time.Sleep(1500 * time.Millisecond) // a flush begins under the load

	for range 7 {
		c.Hit("plain")
	}
	awaitCount(t, reader, "plain", 7)
	throughout(2*time.Second, func() { require.Less(t, c.Stats().FlushLag, mostFlushLag) })
	ctx, cancel := context.WithTimeout(t.Context(), soon)
	defer cancel()
	require.NoError(t, c.Flush(ctx))
}

func TestTripsCarryMoreAsTheBacklogGrows(t *testing.T) {
	// It is 1.5 s of traffic at 100,000 keys a second, and so has 10 trips' time.
	const keys, mostTrips = 150_000, 10
	f := newFleet(t, 0)
	c := f.server(aggregator.Config{FlushInterval: time.Hour, MaxMemory: 1 << 30})
	c.Hit("first") // Redis learns the script
	require.NoError(t, c.Flush(t.Context()))
	for i := range keys {
		c.Hit(numbered(i))
	}
	f.SetRoundTrip(far)
	assert.LessOrEqual(t, f.tripsOf(c.Flush), mostTrips)
	assert.EqualValues(t, keys+1, c.Stats().Stored)
}

func TestFlushesKeepUpWithAStreamOfNewKeys(t *testing.T) {
	perSecond, seconds := harness.Scaled(5000, 100_000), harness.Scaled(3, 10)
	f := newFleet(t, far)
	c := f.server(aggregator.Config{})
	var made int
	var worst time.Duration
	for began := time.Now(); made < perSecond*seconds; time.Sleep(poll) {
		for due := int(time.Since(began).Seconds() * float64(perSecond)); made < due; made++ {
			c.Hit(numbered(made))
		}
		worst = max(worst, c.Stats().FlushLag)
	}
	assert.Less(t, worst, mostFlushLag)
	assert.Zero(t, c.Stats().Refused)
	require.NoError(t, c.Flush(t.Context()))
	total, err := f.reader().Total(t.Context(), time.Minute)
	require.NoError(t, err)
	assert.EqualValues(t, made, total)
}

func TestCloseAfterADayOfWritingTakesAFewTrips(t *testing.T) {
	f := newFleet(t, 0)
	c := f.server(aggregator.Config{Retention: day, FlushInterval: time.Hour})
	for i := range harness.Scaled(2, 100) {
		for age := time.Duration(0); age < day-time.Hour; age += time.Minute {
			require.NoError(t, c.AddAt(numbered(i), 1, c.Now().Add(-age)))
		}
	}
	require.NoError(t, c.Flush(t.Context()))
	c.Hit("last")
	f.SetRoundTrip(far)
	assert.LessOrEqual(t, f.tripsOf(c.Close), 10)
	assert.Equal(t, c.Stats().Accepted, c.Stats().Stored)
}
