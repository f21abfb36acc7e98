// Package load_test holds hitring to its promises when it is busy, and when Redis
// is healthy but far away. HITRING_FULL=1 runs the loads at their full size.
//
// Tests that mostly wait run all at once. Those that need the CPU run before them,
// one at a time.
package load_test

import (
	"context"
	"crypto/rand"
	"flag"
	"log/slog"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

const (
	// The promises, on default settings.
	mostFlushLag = 2500 * time.Millisecond
	mostAge      = 3 * time.Second

	// soon is for what should take a second or two, on a busy machine.
	soon = 10 * time.Second
	poll = 50 * time.Millisecond

	far = 150 * time.Millisecond
	day = 24 * time.Hour
)

func TestMain(m *testing.M) {
	logging.Disable() // go-redis would report every fault that the tests cause
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// fleet is the servers of one counter, and the network between them and Redis.
type fleet struct {
	*harness.Network
	t     *testing.T
	name  string
	addrs []string
}

// newFleet starts a Redis of its own unless it is given addresses.
func newFleet(t *testing.T, roundTrip time.Duration, addrs ...string) *fleet {
	if len(addrs) == 0 {
		addrs = []string{harness.Redis(t).Addr()}
	}
	return &fleet{Network: harness.NewNetwork(t, roundTrip), t: t, name: rand.Text(), addrs: addrs}
}

// server returns a Counter with a client of its own, once it has reached Redis.
func (f *fleet) server(cfg aggregator.Config) *aggregator.Counter {
	f.t.Helper()
	cfg.Name = f.name
	c := f.start(f.Client(f.addrs...), cfg)
	require.NoError(f.t, c.Flush(f.t.Context()))
	return c
}

func (f *fleet) start(rdb redis.UniversalClient, cfg aggregator.Config) *aggregator.Counter {
	f.t.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	c, err := aggregator.New(rdb, cfg)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { stop(c) })
	return c
}

// reader returns a Counter beside Redis that makes no hits, so it sees only what is stored.
func (f *fleet) reader() *aggregator.Counter {
	f.t.Helper()
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: f.addrs})
	f.t.Cleanup(func() { rdb.Close() })
	c, err := aggregator.Open(f.t.Context(), rdb, f.name)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { stop(c) })
	return c
}

// limiters starts servers that all know of each other.
func (f *fleet) limiters(servers int, cfg limit.Config) (limiters []*limit.Limiter) {
	f.t.Helper()
	var counters []*aggregator.Counter
	for range servers {
		c := f.server(aggregator.Config{})
		counters, limiters = append(counters, c), append(limiters, newLimiter(f.t, c, cfg))
	}
	for range 2 {
		for _, c := range counters {
			require.NoError(f.t, c.Flush(f.t.Context()))
		}
	}
	return limiters
}

// tripsOf returns how many round trips a call waited for.
func (f *fleet) tripsOf(call func(context.Context) error) int {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), harness.Patience)
	defer cancel()
	before := f.RoundTrips()
	require.NoError(f.t, call(ctx))
	trips := f.RoundTrips() - before
	f.t.Logf("%d round trips", trips)
	return trips
}

func stop(c *aggregator.Counter) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second/4)
	defer cancel()
	_ = c.Close(ctx) // a test that cares has closed it already
}

func perMinute(most int64) limit.Config {
	return limit.Config{Rules: []limit.Rule{{Max: most, Window: time.Minute}}}
}

func newLimiter(t *testing.T, c *aggregator.Counter, cfg limit.Config) *limit.Limiter {
	t.Helper()
	l, err := limit.New(c, cfg)
	require.NoError(t, err)
	return l
}

// decisions tallies calls of Allow from any goroutine.
type decisions struct{ admitted, degraded atomic.Int64 }

func (all *decisions) allow(t *testing.T, l *limit.Limiter, key string) {
	d, err := l.Allow(t.Context(), key, 1)
	if err != nil {
		t.Error(err)
	}
	if d.Allowed {
		all.admitted.Add(1)
	}
	if d.Degraded {
		all.degraded.Add(1)
	}
}

func (all *decisions) assertExact(t *testing.T, admitted int) {
	t.Helper()
	assert.EqualValues(t, admitted, all.admitted.Load(), "admitted")
	assert.Zero(t, all.degraded.Load(), "Degraded")
}

func awaitCount(t *testing.T, c *aggregator.Counter, key string, want int64) {
	t.Helper()
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		got, err := c.Count(t.Context(), key, time.Minute)
		require.NoError(check, err)
		assert.Equal(check, want, got)
	}, soon, poll, "the count of %s", key)
}

// throughout calls check again and again for that long.
func throughout(span time.Duration, check func()) {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(poll) {
		check()
	}
}

func numbered(i int) string { return "key-" + strconv.Itoa(i) }
