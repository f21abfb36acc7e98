package counter_test

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// filledCounter returns a server that has flushed one hit on each key in each of so many minutes up to second 0.
func filledCounter(t *testing.T, rdb redis.UniversalClient, keys []string, minutes int64) *aggregator.Counter {
	t.Helper()
	c := newCounter(t, rdb, aggregator.Config{Name: "scan", FlushInterval: never, TestClock: harness.NewClock(at(0)).Now})
	closeAtEnd(t, c)
	for minute := range minutes {
		for _, key := range keys {
			require.NoError(t, c.AddAt(key, 1, at(-60*minute)))
		}
	}
	require.NoError(t, c.Flush(t.Context()))
	return c
}

func TestAScanOfAFarRedisTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	for name, in := range map[string]struct {
		keys    int
		minutes int64
		most    int
	}{
		"one bucket in each shard": {200, 1, 2},
		"sixty in each":            {200, 60, 2},
		"50,000 keys":              {50_000, 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			server, network := harness.Redis(t), harness.NewNetwork(t, 50*time.Millisecond)
			filledCounter(t, server.Client(), numberedKeys(in.keys), in.minutes)
			c := filledCounter(t, network.Client(server.Addr()), nil, 0)
			// Opening connections adds to the figure, so the least of a few stands.
			var trips []int
			for i := range 3 {
				before := network.RoundTrips()
				top, err := c.Top(t.Context(), time.Hour-time.Duration(i)*time.Second, 1)
				require.NoError(t, err)
				require.Equal(t, []aggregator.Entry{{Key: "key-0", Count: in.minutes}}, top)
				trips = append(trips, network.RoundTrips()-before)
			}
			assert.LessOrEqual(t, slices.Min(trips), in.most, "%v", trips)
		})
	}
}

// Each Redis orders a hash in its own way, so a scan that goes on elsewhere repeats
// some keys and skips others.
func TestAScanThatMovesToAnotherServerMissesNoKey(t *testing.T) {
	t.Parallel()
	first, second, keys := harness.Redis(t), harness.Redis(t), keysOfOneShard(5000)
	filledCounter(t, first.Client(), keys, 1)
	filledCounter(t, second.Client(), keys, 1)
	var moved atomic.Bool
	rdb := redis.NewClient(&redis.Options{Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
		if moved.Load() {
			return new(net.Dialer).DialContext(ctx, network, second.Addr())
		}
		return new(net.Dialer).DialContext(ctx, network, first.Addr())
	}})
	t.Cleanup(func() { _ = rdb.Close() })
	rdb.AddHook(afterTrip(func(cmds []redis.Cmder) {
		if slices.ContainsFunc(cmds, isScan) && !moved.Swap(true) {
			first.Kill()
		}
	}))
	counts, err := countsByKey(filledCounter(t, rdb, nil, 0).Entries(t.Context(), "", at(0), at(1)))
	require.NoError(t, err)
	assert.Len(t, counts, len(keys))
}

func TestAScanStaysOnThePrimariesOfACluster(t *testing.T) {
	t.Parallel()
	cluster, keys := harness.Cluster(t, 3, 1), keysOfOneShard(9000)
	filledCounter(t, cluster.Client(), keys, 1)
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs(), RouteRandomly: true})
	t.Cleanup(func() { _ = rdb.Close() })
	c := filledCounter(t, rdb, nil, 0)
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		counts, err := countsByKey(c.Entries(t.Context(), "", at(0), at(1)))
		assert.NoError(collect, err)
		assert.Len(collect, counts, len(keys))
	}, patience, poll)
	for range 3 {
		require.NoError(t, errOf(countsByKey(c.Entries(t.Context(), "", at(0), at(1)))))
	}
	for _, node := range cluster.Nodes() {
		if node.Info("Replication", "role") != "master" {
			assert.NotContains(t, node.Client().Info(t.Context(), "commandstats").Val(), "hscan")
		}
	}
}
