// Package limits tests the limiter and the middleware on each kind of Redis.
package limits

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

const key = "alice"

// epoch begins a minute, and so one of Redis's buckets.
var epoch = time.Date(2026, time.March, 30, 12, 0, 0, 0, time.UTC)

// backend is one Redis. Each call of client makes new connections.
type backend struct {
	client func() redis.UniversalClient
	// faulty is client through proxies, which it also returns.
	faulty func() (redis.UniversalClient, []*harness.Proxy)
	// strained has each server of a fleet keep a second limiter busy on its Counter.
	strained bool
}

// underStrain returns b at a distance, and with busy limiters.
func (b backend) underStrain(t *testing.T) backend {
	network := harness.NewNetwork(t, harness.StrainRoundTrip)
	return backend{
		client: func() redis.UniversalClient { return network.Attach(b.client()) },
		faulty: func() (redis.UniversalClient, []*harness.Proxy) {
			rdb, proxies := b.faulty()
			return network.Attach(rdb), proxies
		},
		strained: true,
	}
}

func single(t *testing.T, addr string) backend {
	return backend{
		client: func() redis.UniversalClient { return redis.NewClient(&redis.Options{Addr: addr}) },
		faulty: func() (redis.UniversalClient, []*harness.Proxy) {
			proxy := harness.NewProxy(t, addr)
			return redis.NewClient(&redis.Options{Addr: proxy.Addr()}), []*harness.Proxy{proxy}
		},
	}
}

func cluster(t *testing.T, addrs []string) backend {
	return backend{
		client: func() redis.UniversalClient { return redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs}) },
		faulty: func() (redis.UniversalClient, []*harness.Proxy) {
			var proxies []*harness.Proxy
			via := make(map[string]string)
			for _, addr := range addrs {
				proxy := harness.NewProxy(t, addr)
				proxies, via[addr] = append(proxies, proxy), proxy.Addr()
			}
			return redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, NewClient: func(node *redis.Options) *redis.Client {
				node.Addr = via[node.Addr]
				return redis.NewClient(node)
			}}), proxies
		},
	}
}

func onEachBackend(t *testing.T, test func(*testing.T, backend)) {
	t.Run("miniredis", func(t *testing.T) { test(t, single(t, miniredis.RunT(t).Addr())) })
	t.Run("redis", func(t *testing.T) { test(t, single(t, harness.Redis(t).Addr())) })
	t.Run("cluster", func(t *testing.T) { test(t, cluster(t, harness.Cluster(t, 3, 0).Addrs())) })
}

// fleet is the servers of one counter, on a clock that the test moves.
type fleet struct {
	t       *testing.T
	name    string
	clock   *harness.Clock
	now     func() time.Time // clock.Now, or nil for Redis's own time
	cfg     limit.Config
	servers []*server

	resolution, retention time.Duration // of the servers that are added next

	strained bool
	busy     []*harness.BusyLimiter
}

type server struct {
	*limit.Limiter
	counter *aggregator.Counter
	killed  bool // its client is closed
}

var fleets atomic.Int64

func perMinute(most int64) limit.Config {
	return limit.Config{Rules: []limit.Rule{{Max: most, Window: time.Minute}}}
}

func newFleet(t *testing.T, b backend, servers int, cfg limit.Config) *fleet {
	cfg.Timeout = harness.Patience
	f := &fleet{t: t, name: fmt.Sprint("limits", fleets.Add(1)), clock: harness.NewClock(epoch), cfg: cfg, strained: b.strained}
	f.now = f.clock.Now
	for range servers {
		f.add(b.client())
	}
	return f
}

// add starts a server that limits.
func (f *fleet) add(rdb redis.UniversalClient) {
	f.t.Helper()
	s := f.addCounter(rdb)
	require.NoError(f.t, s.join(f.cfg))
	if f.strained {
		f.busy = append(f.busy, harness.KeepBusy(f.t, s.counter, 2))
	}
}

func (s *server) join(cfg limit.Config) (err error) {
	s.Limiter, err = limit.New(s.counter, cfg)
	return err
}

// addCounter starts a server that has yet to join the limiters. It closes rdb when the test ends.
func (f *fleet) addCounter(rdb redis.UniversalClient) *server {
	f.t.Helper()
	counter, err := aggregator.New(rdb, aggregator.Config{
		Name: f.name, Resolution: f.resolution, Retention: cmp.Or(f.retention, 2*time.Minute),
		TestClock: f.now, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(f.t, err)
	s := &server{counter: counter}
	f.t.Cleanup(func() {
		if err := counter.Close(context.Background()); !s.killed {
			require.NoError(f.t, err)
		}
		rdb.Close()
	})
	f.servers = append(f.servers, s)
	return s
}

func (f *fleet) allow(server int, key string, n int64) limit.Decision {
	f.t.Helper()
	d, err := f.servers[server%len(f.servers)].Allow(f.t.Context(), key, n)
	require.NoError(f.t, err)
	require.False(f.t, d.Degraded)
	return d
}

func (f *fleet) flush() {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), harness.Patience)
	defer cancel()
	for _, s := range f.servers {
		require.NoError(f.t, s.counter.Flush(ctx))
	}
}

// count returns the key's count for the last minute.
func (f *fleet) count(server int) int64 {
	f.t.Helper()
	count, err := f.servers[server].counter.Count(f.t.Context(), key, time.Minute)
	require.NoError(f.t, err)
	return count
}

// requireStored checks the key's count, and the servers' own accounts. It ends any strain.
func (f *fleet) requireStored(want int64) {
	f.t.Helper()
	f.flush()
	require.Equal(f.t, want, f.count(0), "the count in Redis")
	for _, busy := range f.busy {
		want += busy.Stop()
	}
	f.flush()
	var stored int64
	for _, s := range f.servers {
		stored += s.counter.Stats().Stored
	}
	require.Equal(f.t, want, stored, "the sum of Stats.Stored")
}
