package faults_test

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// requireStoredSoon makes hits on a key, one after another, and gives them far
// less time than go-redis takes to reload its slots or to give up on a node.
func requireStoredSoon(t *testing.T, w, reader writer, key string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	for want := int64(1); want <= 5; want++ {
		w.Hit(key)
		for got := int64(0); got != want; time.Sleep(pause) {
			require.NoError(t, ctx.Err(), "hit %d is not in Redis", want)
			got, _ = reader.Count(ctx, key, window) // an error is one more try
		}
	}
}

func TestReadOnlyClientFollowsAPlannedFailover(t *testing.T) {
	t.Parallel()
	cluster := harness.Cluster(t, 3, 1)
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs(), ReadOnly: true})
	t.Cleanup(func() { rdb.Close() })
	w := newWriter(t, rdb, aggregator.Config{})
	w.Hit(keys[keyIn(shardOnPrimary[1]-1)]) // it connects to the primary that will step down
	flush(t, w)

	primary, replica := cluster.Nodes()[1], cluster.Nodes()[4]
	harness.Await(t, "the primary to step down", func() error {
		if replica.Info("Replication", "role") != "master" {
			replica.Client().ClusterFailover(t.Context())
			time.Sleep(time.Second)
		}
		return expect(primary.Info("Replication", "role") == "slave", "it has not")
	})
	requireStoredSoon(t, w, newWriter(t, cluster.Client(), byHand), keys[keyIn(shardOnPrimary[1])])
}

func TestWrappedClusterIsNotTakenForOneServer(t *testing.T) {
	t.Parallel()
	for kind, wrap := range map[string]func(*testing.T, *harness.ClusterSet) (redis.UniversalClient, error){
		"AutoPipeliner": func(_ *testing.T, cluster *harness.ClusterSet) (redis.UniversalClient, error) {
			return cluster.Client().AutoPipeline()
		},
		"MultiDBClient": func(t *testing.T, cluster *harness.ClusterSet) (redis.UniversalClient, error) {
			return redis.NewMultiDBClient(t.Context(), &redis.MultiDBOptions{
				Clients: []redis.MultiDBClientConfig{{ClusterOptions: &redis.ClusterOptions{Addrs: cluster.Addrs()}}},
			})
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			cluster := harness.Cluster(t, 3, 0)
			rdb, err := wrap(t, cluster)
			require.NoError(t, err)
			t.Cleanup(func() { rdb.Close() })
			trial, err := aggregator.New(rdb, aggregator.Config{Name: "trial"})
			if err != nil {
				assert.ErrorIs(t, err, aggregator.ErrInvalid)
				return
			}
			stop(trial)

			w, reader := newWriter(t, rdb, aggregator.Config{}), newWriter(t, cluster.Client(), byHand)
			flush(t, w, reader)
			frozen := cluster.Nodes()[2]
			frozen.Freeze()
			defer frozen.Thaw()
			w.Hit(keys[keyIn(shardOnPrimary[2])])
			requireStoredSoon(t, w, reader, keys[keyIn(shardOnPrimary[1])])
		})
	}
}
