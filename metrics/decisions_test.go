package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/metrics"
)

func TestDecisionsAreCountedByOutcome(t *testing.T) {
	m := metrics.NewDecisions("free")
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(m, metrics.NewDecisions("paid"))
	observe := limit.Config{Observe: m.Observe}.Observe
	for _, d := range []limit.Decision{{Allowed: true}, {Allowed: true, Latency: time.Second / 4}, {}, {Degraded: true, Latency: time.Second}} {
		observe(t.Context(), "secret", d, nil)
	}
	observe(t.Context(), "secret", limit.Decision{}, limit.ErrTooLarge)

	require.NoError(t, testutil.CollectAndCompare(m, strings.NewReader(`
# HELP hitring_decisions_total Calls of a limiter, by their outcome and by whether it was reached without Redis.
# TYPE hitring_decisions_total counter
hitring_decisions_total{degraded="false",limiter="free",outcome="allowed"} 2
hitring_decisions_total{degraded="true",limiter="free",outcome="allowed"} 0
hitring_decisions_total{degraded="false",limiter="free",outcome="refused"} 1
hitring_decisions_total{degraded="true",limiter="free",outcome="refused"} 1
hitring_decisions_total{degraded="false",limiter="free",outcome="error"} 1
`), "hitring_decisions_total"))
	families, err := registry.Gather()
	require.NoError(t, err)
	latency := families[0].GetMetric()[0].GetHistogram()
	assert.EqualValues(t, 4, latency.GetSampleCount())
	assert.InDelta(t, 1.25, latency.GetSampleSum(), 1e-9)
	assert.EqualValues(t, 2, latency.GetBucket()[0].GetCumulativeCount(), "from memory")
}
