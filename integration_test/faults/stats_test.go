package faults_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

func TestStatsCountDegradedDecisions(t *testing.T) {
	t.Parallel()
	require.EqualValues(t, 37, decideWithoutRedis(t, 37).Stats().Degraded)
}

func TestStatsCountEvictions(t *testing.T) {
	t.Parallel()
	server := harness.Redis(t, "--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru")
	w := evictOthersHits(t, server)
	harness.Await(t, "the evictions to show", func() error {
		stats, evicted := w.Stats(), server.Info("Stats", "evicted_keys")
		return expect(stats.Evicting && strconv.FormatInt(stats.Evictions, 10) == evicted, "of %s: %+v", evicted, stats)
	})

	later := newWriter(t, server.Client(), aggregator.Config{})
	harness.Await(t, "a later server to look", func() error { return expect(later.Stats().Evicting, "it has not") })
	require.Zero(t, later.Stats().Evictions, "they were before its time")
}

func TestEvictingTakesBothALimitAndAPolicy(t *testing.T) {
	t.Parallel()
	for label, harmless := range map[string][]any{
		"no limit":   {"config", "set", "maxmemory", 0},
		"noeviction": {"config", "set", "maxmemory-policy", "noeviction"},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			server := harness.Redis(t, "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
			w := newWriter(t, server.Client(), aggregator.Config{})
			harness.Await(t, "Evicting", func() error { return expect(w.Stats().Evicting, "it is false") })
			server.Do(harmless...)
			harness.Await(t, "Evicting to end", func() error { return expect(!w.Stats().Evicting, "it is true") })
		})
	}
}
