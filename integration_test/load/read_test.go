package load_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

func TestEstimateOfADayStaysFresh(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 60*time.Millisecond)
	writer, watcher := f.server(aggregator.Config{Retention: day}), f.server(aggregator.Config{Retention: day})
	var made int64
	throughout(6*time.Second, func() {
		writer.Hit("k")
		made++
		estimate, err := watcher.Estimate(t.Context(), "k", day)
		require.NoError(t, err)
		require.Less(t, estimate.Age, mostAge, "at %d of %d hits", estimate.Count, made)
	})
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		estimate, err := watcher.Estimate(t.Context(), "k", day)
		require.NoError(check, err)
		assert.Equal(check, made, estimate.Count)
	}, soon, poll)
}

func TestSettledWaitsForServersThatAFullRedisTurnsAway(t *testing.T) {
	t.Parallel()
	const pastTakenForDead = 13 * time.Second
	server := harness.Redis(t, "--maxmemory-policy", "noeviction")
	f := newFleet(t, 0, server.Addr())
	writer, reader := f.server(aggregator.Config{FlushInterval: 200 * time.Millisecond}), f.reader()
	server.Do("config", "set", "maxmemory", 1)
	require.NoError(t, writer.Add("k", 5))
	held := writer.Now()

	throughout(pastTakenForDead, func() {
		settled, err := reader.Settled(t.Context())
		require.NoError(t, err)
		require.False(t, settled.After(held), "Settled is %v past hits that are not in Redis", settled.Sub(held))
	})
	points, err := reader.Series(t.Context(), "k", time.Minute, time.Second)
	require.NoError(t, err)
	for _, p := range points {
		assert.True(t, p.Partial || p.Time.Before(held.Truncate(time.Second)), "%+v", p)
	}

	server.Do("config", "set", "maxmemory", 0)
	require.Eventually(t, func() bool {
		settled, err := reader.Settled(t.Context())
		return err == nil && settled.After(held)
	}, soon, poll)
	count, err := reader.Count(t.Context(), "k", time.Minute)
	require.NoError(t, err)
	assert.EqualValues(t, 5, count)
}
