package store

import (
	"context"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Primary is what INFO says of one Redis server that takes a counter's writes.
type Primary struct {
	Shards   []int
	RunID    string // changes when it restarts, or another takes over
	Evicting bool   // it has a memory limit, and a policy that evicts
	Evicted  int64  // keys, since it started
	Err      error
}

// Primaries asks each of the counter's primaries about itself.
func (s *Store) Primaries(ctx context.Context) []*Primary {
	return s.onEachPrimary(ctx, func(node redis.UniversalClient, p *Primary) {
		info := redis.NewInfoCmd(ctx, "info", "server", "memory", "stats")
		s.pipeline(ctx, node, nil, nil, func(bool) []redis.Cmder { return []redis.Cmder{info} })
		p.Err, p.RunID = info.Err(), info.Item("Server", "run_id")
		p.Evicting = strings.TrimLeft(info.Item("Memory", "maxmemory"), "0") != "" && info.Item("Memory", "maxmemory_policy") != "noeviction"
		p.Evicted, _ = strconv.ParseInt(info.Item("Stats", "evicted_keys"), 10, 64) // a proxy may leave it out
	})
}

// maxExercised is the most connections to one server that ExerciseIdle takes.
const maxExercised = 256

// ExerciseIdle sends a command on each of the client's idle connections at once.
// Any that have gone silent then time out together, and are replaced, where
// calls that met them one by one would each wait for a timeout.
func (s *Store) ExerciseIdle(ctx context.Context) {
	s.onEachPrimary(ctx, func(node redis.UniversalClient, _ *Primary) {
		pool := node.PoolStats()
		idle := pool.IdleConns
		if pool.PipelineStats != nil {
			idle += pool.PipelineStats.IdleConns
		}
		var wg sync.WaitGroup
		for range min(idle, maxExercised) {
			wg.Go(func() { send(ctx, node, []redis.Cmder{redis.NewTimeCmd(ctx, "time")}) })
		}
		wg.Wait()
	})
}

func (s *Store) onEachPrimary(ctx context.Context, ask func(redis.UniversalClient, *Primary)) (primaries []*Primary) {
	var nodes []redis.UniversalClient
	for shard := range Shards {
		node, err := s.primary(ctx, shard)
		if err != nil {
			break
		}
		// The shards of one primary are mostly neighbours, and asking twice does no harm.
		if shard == 0 || (s.Clustered() && node != nodes[len(nodes)-1]) {
			nodes, primaries = append(nodes, node), append(primaries, new(Primary))
		}
		last := primaries[len(primaries)-1]
		last.Shards = append(last.Shards, shard)
	}
	var wg sync.WaitGroup
	for i, node := range nodes {
		wg.Go(func() { ask(node, primaries[i]) })
	}
	wg.Wait()
	return primaries
}
