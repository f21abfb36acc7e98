// Package checkup finds out whether a Redis suits hitring, without writing to it.
package checkup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Status is how one check went.
type Status string

// Only Failed keeps hitring from working.
const (
	OK      Status = "ok"
	Unknown Status = "unknown"
	Warning Status = "warning"
	Failed  Status = "failed"
)

func (s Status) rank() int { return slices.Index([]Status{OK, Unknown, Warning, Failed}, s) }

// Finding is the outcome of one check.
type Finding struct {
	Topic  string `json:"topic"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Cure   string `json:"cure,omitempty"`
}

// Config says what Redis has to allow.
type Config struct {
	Prefix   string
	Names    []string // of counters; at least one
	ReadOnly bool
}

// Run returns a Finding for each topic. On a cluster, that is the worst among the
// primaries. An error means that Redis did not answer.
func Run(ctx context.Context, rdb redis.UniversalClient, cfg Config) ([]Finding, error) {
	cluster, ok := rdb.(*redis.ClusterClient)
	if !ok {
		return examine(ctx, rdb, cfg, false)
	}
	var mu sync.Mutex
	byNode := make(map[string][]Finding)
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		findings, err := examine(ctx, node, cfg, true)
		mu.Lock()
		defer mu.Unlock()
		byNode[node.Options().Addr] = findings
		return err
	})
	switch {
	case redis.IsPermissionError(err):
		return []Finding{{"commands", Failed, "the ACL forbids cluster|slots", "On every node, run ACL SETUSER USER +cluster|slots and check again."}}, nil
	case err != nil:
		return nil, err
	}
	return worstOf(byNode), nil
}

func worstOf(byNode map[string][]Finding) (worst []Finding) {
	for _, addr := range slices.Sorted(maps.Keys(byNode)) {
		for i, f := range byNode[addr] {
			if f.Status != OK {
				f.Detail = fmt.Sprintf("on %s, %s", addr, f.Detail)
			}
			if i == len(worst) {
				worst = append(worst, f)
			} else if f.Status.rank() > worst[i].Status.rank() {
				worst[i] = f
			}
		}
	}
	return worst
}

func examine(ctx context.Context, rdb redis.UniversalClient, cfg Config, inCluster bool) ([]Finding, error) {
	commands, keys, err := access(ctx, rdb, cfg, inCluster)
	if err != nil {
		return nil, err
	}
	s := describe(ctx, rdb)
	roundTrip, clock, err := timing(ctx, rdb)
	return []Finding{s.version(), commands, keys, s.eviction(), s.persistence(), roundTrip, clock}, err
}

// unanswered returns err unless it is Redis's own reply to a client that it knows.
func unanswered(err error) error {
	if _, isReply := errors.AsType[redis.Error](err); isReply && !redis.IsAuthError(err) {
		return nil
	}
	return err
}
