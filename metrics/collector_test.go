package metrics_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/metrics"
)

const patience = 30 * time.Second

// newCounter returns a Counter that flushes only when told to.
func newCounter(t *testing.T, addr string, cfg aggregator.Config) *aggregator.Counter {
	t.Helper()
	rdb := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Hour})
	cfg.FlushInterval, cfg.Logger = time.Hour, slog.New(slog.DiscardHandler)
	c, err := aggregator.New(rdb, cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		rdb.Close()
		_ = c.Close(context.Background()) // nothing needs the last hits
	})
	return c
}

func register(t *testing.T, opts metrics.Options, counters ...*aggregator.Counter) *prometheus.Registry {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	for _, c := range counters {
		collector, err := metrics.NewCollector(c, opts)
		require.NoError(t, err)
		require.NoError(t, registry.Register(collector))
	}
	return registry
}

// scrape returns the values by series, as Prometheus would be sent them.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(t, http.StatusOK, w.Code, w.Body.String())
	values := make(map[string]float64)
	for line := range strings.Lines(w.Body.String()) {
		if !strings.HasPrefix(line, "#") {
			space := strings.LastIndexByte(line, ' ')
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			require.NoError(t, err)
			values[line[:space]] = value
		}
	}
	return values
}

func scrapeTop(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	values := scrape(t, registry)
	maps.DeleteFunc(values, func(series string, _ float64) bool { return !strings.HasPrefix(series, "hitring_top_") })
	return values
}

func TestZeroOptionsExportStats(t *testing.T) {
	server := miniredis.RunT(t)
	c := newCounter(t, server.Addr(), aggregator.Config{Name: "api"})
	require.NoError(t, c.Add("a", 5))
	require.NoError(t, c.Flush(t.Context()))
	require.NoError(t, c.Add("b", 3))
	require.Error(t, c.Add("", 7))
	server.SetError("ERR away")
	require.Error(t, c.Flush(t.Context()))

	registry := register(t, metrics.Options{}, c)
	values := scrape(t, registry)
	assert.Subset(t, values, map[string]float64{
		`hitring_accepted_hits_total{counter="api"}`: 8,
		`hitring_stored_hits{counter="api"}`:         5,
		`hitring_pending_hits{counter="api"}`:        3,
		`hitring_refused_hits_total{counter="api"}`:  7,
		`hitring_flush_errors_total{counter="api"}`:  1,
		`hitring_dropped_hits{counter="api"}`:        0,
		`hitring_lost_hits{counter="api"}`:           0,
	})
	for _, name := range []string{"flush_lag_seconds", "keys", "memory_bytes"} {
		assert.Positive(t, values["hitring_"+name+`{counter="api"}`], name)
	}
	assert.Empty(t, scrapeTop(t, registry))
}

func TestClockOffsetIsRedisLessTheHost(t *testing.T) {
	server := miniredis.RunT(t)
	server.SetTime(time.Now().Add(time.Hour)) // this also stops it, so no lag builds up
	c := newCounter(t, server.Addr(), aggregator.Config{Name: "api"})
	require.NoError(t, c.Flush(t.Context()))

	values := scrape(t, register(t, metrics.Options{}, c))
	assert.InDelta(t, 3600, values[`hitring_clock_offset_seconds{counter="api"}`], 60)
}

func TestTakeBacksLowerNoCounter(t *testing.T) {
	c := newCounter(t, miniredis.RunT(t).Addr(), aggregator.Config{Name: "api"})
	l, err := limit.New(c, limit.Config{Rules: []limit.Rule{{Max: 10, Window: time.Minute}}, Timeout: patience})
	require.NoError(t, err)
	d, err := l.Allow(t.Context(), "a", 10)
	require.NoError(t, err)
	require.NoError(t, l.Refund(d, 4))
	require.NoError(t, c.Flush(t.Context()))

	require.NoError(t, testutil.GatherAndCompare(register(t, metrics.Options{}, c), strings.NewReader(`
# HELP hitring_accepted_hits_total Hits that this server took, including those that a limiter later returned.
# TYPE hitring_accepted_hits_total counter
hitring_accepted_hits_total{counter="api"} 10
# HELP hitring_returned_hits_total Hits that a limiter took back, after a refusal or for a refund.
# TYPE hitring_returned_hits_total counter
hitring_returned_hits_total{counter="api"} 4
# HELP hitring_stored_hits Hits that Redis acknowledged, less take-backs.
# TYPE hitring_stored_hits gauge
hitring_stored_hits{counter="api"} 6
`), "hitring_accepted_hits_total", "hitring_returned_hits_total", "hitring_stored_hits"))
}

func TestCountersKeepEveryRiseThatAGaugeGivesBack(t *testing.T) {
	c := newCounter(t, miniredis.RunT(t).Addr(), aggregator.Config{Name: "api"})
	l, err := limit.New(c, limit.Config{Rules: []limit.Rule{{Max: 10, Window: time.Minute}}, Timeout: patience})
	require.NoError(t, err)
	registry := register(t, metrics.Options{}, c)
	stored := func() [2]float64 {
		require.NoError(t, c.Flush(t.Context()))
		values := scrape(t, registry)
		return [2]float64{values[`hitring_stored_hits{counter="api"}`], values[`hitring_hits_stored_total{counter="api"}`]}
	}
	d, err := l.Allow(t.Context(), "a", 10)
	require.NoError(t, err)
	assert.Equal(t, [2]float64{10, 10}, stored())
	require.NoError(t, l.Refund(d, 4))
	assert.Equal(t, [2]float64{6, 10}, stored())
	c.Hit("b")
	assert.Equal(t, [2]float64{7, 11}, stored(), "a rise shows although the gauge is below its peak")
}

func TestDroppedHitsAreACounterWithAStartTime(t *testing.T) {
	var ahead atomic.Int64
	began := time.Now()
	c := newCounter(t, miniredis.RunT(t).Addr(), aggregator.Config{
		Name: "api", Retention: time.Minute, TestClock: func() time.Time { return began.Add(time.Duration(ahead.Load())) },
	})
	require.NoError(t, c.Flush(t.Context()))
	registry := register(t, metrics.Options{}, c)
	assert.Subset(t, scrape(t, registry), map[string]float64{
		`hitring_hits_dropped_total{counter="api"}`: 0,
		`hitring_hits_lost_total{counter="api"}`:    0,
	}, "increase needs a zero to start from")

	require.NoError(t, c.Add("a", 5))
	ahead.Store(int64(10 * time.Minute))
	require.NoError(t, c.Flush(t.Context()))
	values := scrape(t, registry)
	assert.Subset(t, values, map[string]float64{
		`hitring_hits_dropped_total{counter="api"}`: 5,
		`hitring_hits_lost_total{counter="api"}`:    0,
	})
	assert.InDelta(t, began.Unix(), values[`hitring_start_time_seconds{counter="api"}`], 60)
}

func TestCountersShareARegistry(t *testing.T) {
	addr := miniredis.RunT(t).Addr()
	registry := register(t, metrics.Options{Top: 1, TopTimeout: patience},
		newCounter(t, addr, aggregator.Config{Name: "usual"}),
		newCounter(t, addr, aggregator.Config{Name: "brief", Retention: 10 * time.Second}),
		newCounter(t, addr, aggregator.Config{Name: "coarse", Resolution: time.Hour}))
	assert.Equal(t, map[string]float64{
		`hitring_top_up{counter="usual",window="60s"}`:    1,
		`hitring_top_up{counter="brief",window="10s"}`:    1,
		`hitring_top_up{counter="coarse",window="3600s"}`: 1,
	}, scrapeTop(t, registry))
	problems, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestTopKeysAreBoundedAndLeaveNothingBehind(t *testing.T) {
	c := newCounter(t, miniredis.RunT(t).Addr(), aggregator.Config{Name: "api"})
	registry := register(t, metrics.Options{Top: 2, TopWindow: 5 * time.Minute, TopTimeout: patience}, c)
	for i := range int64(50) {
		require.NoError(t, c.Add(fmt.Sprint("k", i), i))
	}
	require.NoError(t, c.AddAt("old", 500, time.Now().Add(-10*time.Minute)))
	assert.Contains(t, scrapeTop(t, registry), `hitring_top_key_hits{counter="api",key="k48",window="300s"}`)
	require.NoError(t, c.Add("new", 99))
	assert.Equal(t, map[string]float64{
		`hitring_top_up{counter="api",window="300s"}`:                 1,
		`hitring_top_key_hits{counter="api",key="new",window="300s"}`: 99,
		`hitring_top_key_hits{counter="api",key="k49",window="300s"}`: 49,
	}, scrapeTop(t, registry))
}

func TestEveryKeyHasItsOwnValidLabel(t *testing.T) {
	c := newCounter(t, miniredis.RunT(t).Addr(), aggregator.Config{Name: "api"})
	want := map[string]float64{}
	for i, key := range []string{"\xff", "\xfe", `\xff`, "\ufffd", "\x00", "a\nb", `a\nb`, `"}`, "é", "GET /u/{id}"} {
		require.NoError(t, c.Add(key, int64(i+1)))
		want[key] = float64(i + 1)
	}
	families, err := register(t, metrics.Options{Top: 20, TopTimeout: patience}, c).Gather()
	require.NoError(t, err)
	got := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "hitring_top_key_hits" {
				key, err := strconv.Unquote(`"` + m.GetLabel()[1].GetValue() + `"`)
				require.NoError(t, err)
				got[key] = m.GetGauge().GetValue()
			}
		}
	}
	assert.Equal(t, want, got)
}

func TestAScrapeSurvivesRedisBeingAway(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	failing := miniredis.RunT(t)
	failing.SetError("ERR away")

	for _, addr := range []string{silent.Addr().String(), failing.Addr()} {
		c := newCounter(t, addr, aggregator.Config{Name: "api"})
		c.Hit("a")
		assert.Subset(t, scrape(t, register(t, metrics.Options{Top: 5, TopTimeout: 50 * time.Millisecond}, c)), map[string]float64{
			`hitring_top_up{counter="api",window="60s"}`: 0,
			`hitring_pending_hits{counter="api"}`:        1,
		})
	}
}

func TestNewCollectorNamesWhatIsWrong(t *testing.T) {
	c := newCounter(t, miniredis.RunT(t).Addr(), aggregator.Config{Name: "api"})
	for _, tc := range []struct {
		opts    metrics.Options
		want    error
		mention string
	}{
		{metrics.Options{Top: -1}, aggregator.ErrInvalid, "Top is"},
		{metrics.Options{Top: metrics.MaxTop + 1}, aggregator.ErrInvalid, "Top is"},
		{metrics.Options{Top: 1, TopTimeout: -1}, aggregator.ErrInvalid, "TopTimeout"},
		{metrics.Options{Top: 1, TopWindow: 2 * time.Hour}, aggregator.ErrWindow, "TopWindow"},
		{metrics.Options{Top: 1, TopWindow: time.Millisecond}, aggregator.ErrWindow, "TopWindow"},
	} {
		_, err := metrics.NewCollector(c, tc.opts)
		require.ErrorIs(t, err, tc.want)
		require.ErrorContains(t, err, tc.mention)
	}
	_, err := metrics.NewCollector(nil, metrics.Options{})
	require.ErrorIs(t, err, aggregator.ErrInvalid)
}
