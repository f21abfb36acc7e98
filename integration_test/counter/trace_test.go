package counter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// The log is replayed in its own order, so some hits come late. Each counts for
// its client and for the site.
func TestRealTrafficMatchesAnExactTally(t *testing.T) {
	const site = "the whole site"
	trace, b, ctx := harness.Trace(t), startRedis(t), t.Context()
	t.Parallel()
	var seconds []int64
	for _, request := range trace {
		seconds = append(seconds, request.Second)
	}
	slices.Sort(seconds)
	seconds = slices.Compact(seconds)

	clock := harness.NewClock(time.Unix(seconds[0], 0))
	var counters [3]*aggregator.Counter
	for i := range counters {
		counters[i] = newCounter(t, b.connect(t, nil), aggregator.Config{Name: "trace", FlushInterval: never, TestClock: clock.Now})
		closeAtEnd(t, counters[i])
	}

	var tally hitList
	next := 0
	for turn, second := range seconds {
		now := time.Unix(second, 0)
		clock.Set(now)
		tally = slices.DeleteFunc(tally, func(hit aggregator.Hit) bool { return now.Sub(hit.Time) > 2*time.Hour })
		for ; next < len(trace) && trace[next].Second <= second; next++ {
			hit := aggregator.Hit{Key: trace[next].Client, N: 1, Time: time.Unix(trace[next].Second, 0)}
			require.NoError(t, counters[next%3].AddAll([]aggregator.Hit{hit, {Key: site, N: 1, Time: hit.Time}}))
			tally = append(tally, hit)
		}
		reader := counters[turn%3]
		for _, c := range counters {
			if c != reader && c.Stats().Pending > 0 {
				require.NoError(t, c.Flush(ctx))
			}
		}
		client, end := trace[max(0, next-1)].Client, now.Add(time.Second)
		for _, window := range []time.Duration{time.Second, time.Minute, 5 * time.Minute, time.Hour} {
			counts, err := reader.Counts(ctx, []string{site, client}, window)
			require.NoError(t, err)
			want := []int64{tally.between(anyKey, end.Add(-window), end), tally.between(client, end.Add(-window), end)}
			require.Equal(t, want, counts, "%v up to second %d", window, second)
		}
	}
	require.Len(t, trace, next)
	t.Logf("%d requests, checked at %d seconds", len(trace), len(seconds))
}
