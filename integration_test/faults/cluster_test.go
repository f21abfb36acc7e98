package faults_test

import (
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/store"
)

// One shard on each primary of a fresh cluster of three. Shard 0 has the registry.
var shardOnPrimary = [...]int{0, 8, 15}

func slotOf(shard int) int { return 1024*shard + 512 }

// keyIn returns the index of a key that is counted in a shard.
func keyIn(shard int) int {
	return slices.IndexFunc(keys, func(key string) bool { return store.ShardOf(key) == shard })
}

// bucketsOf returns the Redis keys of one of the first shards, oldest first.
func bucketsOf(t *testing.T, server *harness.Server, shard int) []string {
	t.Helper()
	tag := []string{"04s", "003"}[shard]
	buckets, err := server.Client().Keys(t.Context(), fmt.Sprintf("hitring:1:%s:{%s}:[0-9]*", name, tag)).Result()
	require.NoError(t, err)
	require.NotEmpty(t, buckets)
	slices.Sort(buckets)
	return buckets
}

// beginMigration leaves a slot half way: from keeps the keys that it has, and
// sends clients to the other node for the rest.
func beginMigration(slot int, from, to *harness.Server) {
	to.Do("cluster", "setslot", slot, "importing", from.NodeID())
	from.Do("cluster", "setslot", slot, "migrating", to.NodeID())
}

func clusterMigration(t *testing.T, load traffic) aggregator.Stats {
	cluster := harness.Cluster(t, 3, 0)
	f := startFleet(t, cluster.Client, aggregator.Config{}, load)
	f.store()
	nodes := cluster.Nodes()
	for i, from := range nodes {
		to, slot := nodes[(i+1)%len(nodes)], slotOf(shardOnPrimary[i])
		host, port, err := net.SplitHostPort(to.Addr())
		require.NoError(t, err)
		beginMigration(slot, from, to)
		moving, err := from.Client().ClusterGetKeysInSlot(t.Context(), slot, 100).Result()
		require.NoError(t, err)
		require.NotEmpty(t, moving, "every primary must carry a share of the counter")
		for _, key := range moving {
			from.Do("migrate", host, port, key, 0, harness.Patience.Milliseconds())
			f.flow()
		}
		awaitCount(t, newWriter(t, cluster.Client(), aggregator.Config{}), "unused", 0) // a server can join meanwhile
		for _, node := range []*harness.Server{to, from} {
			node.Do("cluster", "setslot", slot, "node", to.NodeID())
		}
	}
	return f.finishExact()
}

func clusterFailover(t *testing.T, load traffic) aggregator.Stats {
	cluster := harness.Cluster(t, 3, 1)
	f := startFleet(t, func() *redis.ClusterClient {
		// The writers have to notice by themselves, not by go-redis's reload each minute.
		rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs(), ClusterStateReloadInterval: time.Hour})
		t.Cleanup(func() { rdb.Close() })
		return rdb
	}, aggregator.Config{}, load)
	killAheadOfReplica(f, cluster.Nodes()[0]) // the registry and the clock move too
	return f.finishRepaired()
}

func TestDeadPrimaryHoldsUpOnlyItsOwnShards(t *testing.T) {
	t.Parallel()
	for _, fault := range []struct {
		name       string
		dead       int
		begin, end func(*harness.Server)
	}{
		{"killed with the registry", 0, (*harness.Server).Kill, (*harness.Server).Start},
		{"frozen", 2, (*harness.Server).Freeze, (*harness.Server).Thaw},
	} {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.Cluster(t, 3, 0)
			w := newWriter(t, cluster.Client(), aggregator.Config{})
			reader := newWriter(t, cluster.Client(), aggregator.Config{})
			flush(t, w, reader)
			dead, stuck := cluster.Nodes()[fault.dead], keys[keyIn(shardOnPrimary[fault.dead])]
			fault.begin(dead)

			const rounds = 5
			for round := range int64(rounds) {
				w.Hit(stuck)
				for primary, shard := range shardOnPrimary {
					if primary != fault.dead {
						w.Hit(keys[keyIn(shard)])
						awaitCount(t, reader, keys[keyIn(shard)], round+1)
					}
				}
			}
			harness.Await(t, "only the dead primary's hits to be pending", func() error {
				return expect(w.Stats().Pending == rounds, "%+v", w.Stats())
			})
			fault.end(dead)
			awaitCount(t, reader, stuck, rounds)
		})
	}
}

func TestStartWithoutTheRegistryHoldsHits(t *testing.T) {
	t.Parallel()
	cluster := harness.Cluster(t, 3, 0)
	cluster.Nodes()[0].Kill()
	w := newWriter(t, cluster.Client(), aggregator.Config{})
	key := keys[keyIn(shardOnPrimary[2])]
	require.NoError(t, w.Add(key, 7))
	require.ErrorIs(t, w.Flush(t.Context()), aggregator.ErrUnavailable)
	require.EqualValues(t, 7, w.Stats().Pending)

	cluster.Nodes()[0].Start()
	awaitCount(t, newWriter(t, cluster.Client(), aggregator.Config{}), key, 7)
}
