package connect

import (
	"context"

	"github.com/redis/go-redis/v9"
)

const lastSlot = 16383

// Either returns a client for when Dial cannot reach Redis. It works whether the
// address turns out to be one server or a node of a Cluster.
//
// A Counter keeps its client for life, so this is a cluster client that takes a
// lone server for a Cluster of one.
func (t *Target) Either() redis.UniversalClient {
	guess := *t
	if t.single == nil || guess.asCluster() != nil { // the URL leaves no doubt
		return t.Client()
	}
	rdb := redis.NewClusterClient(guess.cluster)
	rdb.OnNewNode(func(node *redis.Client) { node.AddHook(clusterOfOne{target: t, node: node}) })
	return rdb
}

// clusterOfOne is a hook that answers CLUSTER SLOTS for a server that is in no Cluster.
type clusterOfOne struct {
	target *Target
	node   *redis.Client
}

func (clusterOfOne) DialHook(next redis.DialHook) redis.DialHook { return next }

func (clusterOfOne) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (h clusterOfOne) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		slots, ok := cmd.(*redis.ClusterSlotsCmd)
		if !ok || !isReply(err) {
			return err
		}
		// A node of a Cluster can refuse too, by its ACL or while it is busy.
		if mode, askErr := askMode(ctx, h.node, h.target.single.Protocol); askErr != nil || mode == clusterMode || mode == sentinelMode {
			return err
		}
		slots.SetVal([]redis.ClusterSlot{{End: lastSlot, Nodes: []redis.ClusterNode{{Addr: h.node.Options().Addr}}}})
		return nil
	}
}
