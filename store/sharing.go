package store

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// sharing says whether the buckets of different shards can share a call of the
// write script, which saves Redis much of its work for a small batch. A client of
// one server may yet be talking to a proxy that sends a script wherever its first
// key lives, so it has to be tried.
type sharing struct{ state atomic.Int32 }

const (
	untried = iota
	shared
	apart
)

func (s *sharing) is(state int32) bool { return s.state.Load() == state }

const trialScript = "return redis.call('TTL', KEYS[2])"

// sharesCalls also returns the commands of a trial, if one is due. They look for
// the registry from each shard's side, the first from its own.
func (s *Store) sharesCalls(ctx context.Context, writes int) (together bool, trial []redis.Cmder) {
	if s.Clustered() || writes < 2 || !s.gates.sharing.is(untried) {
		return s.gates.sharing.is(shared), nil
	}
	registry := registryKey(s.prefix, s.name)
	for _, first := range append([]string{registry}, s.shardPrefix[:]...) {
		trial = append(trial, redis.NewIntCmd(ctx, "eval", trialScript, 2, first, registry))
	}
	return false, trial
}

// judgeSharing takes the outcome of any trial and of the calls, and reports
// whether these have to be made again, apart.
func (s *Store) judgeSharing(trial, calls []redis.Cmder) (again bool) {
	state := &s.gates.sharing.state
	missed := func(cmd redis.Cmder) bool { return cmd.Err() != nil || cmd.(*redis.IntCmd).Val() == -2 }
	switch {
	case slices.ContainsFunc(calls, crossesSlots):
		return state.Swap(apart) == shared
	case len(trial) == 0 || missed(trial[0]) || slices.ContainsFunc(trial, unanswered):
	case slices.ContainsFunc(trial, missed):
		state.Store(apart)
	default:
		state.CompareAndSwap(untried, shared)
	}
	return false
}

func crossesSlots(cmd redis.Cmder) bool { return cmd.Err() != nil && mentions(cmd.Err(), "CROSSSLOT") }
