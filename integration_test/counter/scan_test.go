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
	var hits []aggregator.Hit
	for minute := range minutes {
		for _, key := range keys {
			hits = append(hits, aggregator.Hit{Key: key, N: 1, Time: at(-60 * minute)})
		}
	}
	require.NoError(t, c.AddAll(hits))
	require.NoError(t, c.Flush(t.Context()))
	return c
}

// Four readers work side by side, so a caller waits for a quarter of the trips.
func TestAScanOfAFarRedisTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	for name, in := range map[string]struct {
		keys           int
		minutes, trips int64
	}{
		"one bucket in each shard": {100, 1, 4},
		"sixty in each":            {100, 60, 4},
		"40,000 keys":              {40_000, 1, 8},
	} {
		t.Run(name, func(t *testing.T) {
			server := harness.Redis(t)
			filledCounter(t, server.Client(), numberedKeys(in.keys), in.minutes)
			var scans, reads atomic.Int64
			rdb := harness.NewNetwork(t, 50*time.Millisecond).Client(server.Addr())
			rdb.AddHook(afterTrip(func(cmds []redis.Cmder) {
				if isScan(cmds[0]) {
					scans.Add(1)
				} else if cmds[0].Name() == "hmget" {
					reads.Add(1)
				}
			}))
			c := filledCounter(t, rdb, nil, 0)
			for _, trips := range []int64{in.trips, 0} {
				reads.Store(0)
				top, err := c.Top(t.Context(), time.Hour, 1)
				require.NoError(t, err)
				assert.Equal(t, []aggregator.Entry{{Key: "key-0", Count: in.minutes}}, top)
				assert.Equal(t, trips, scans.Swap(0))
				assert.LessOrEqual(t, reads.Load(), int64(4), "of the buckets' versions")
			}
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
