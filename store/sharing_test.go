package store

import (
	"context"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/level"
)

// router stands for a proxy. It is given each command with its keys, and runs it.
type router func(cmd redis.Cmder, keys []string)

func (router) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (router) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (route router) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(_ context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			var keys []any
			switch args := cmd.Args(); cmd.Name() {
			case "eval", "evalsha":
				keys = args[3 : 3+args[2].(int)]
			case "hmget":
				keys = args[1:2]
			}
			names := []string{}
			for _, key := range keys {
				if pointer, ok := key.(*string); ok {
					key = *pointer
				}
				names = append(names, key.(string))
			}
			route(cmd, names)
		}
		return nil
	}
}

type crossSlot string

func (e crossSlot) Error() string { return string(e) }
func (crossSlot) RedisError()     {}

func TestBucketsShareACallOnlyWhereThatIsRight(t *testing.T) {
	for name, tc := range map[string]struct {
		servers     int
		refuseAfter int // rounds, from which a script with several keys is refused
		mostKeys    int
	}{
		"one server":                       {1, 9, Shards},
		"a proxy that routes by first key": {2, 9, 1},
		"a proxy that refuses":             {1, 0, 1},
		"one that begins to":               {1, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var servers []*redis.Client
			for range tc.servers {
				servers = append(servers, redis.NewClient(&redis.Options{Addr: miniredis.RunT(t).Addr()}))
				defer servers[len(servers)-1].Close()
			}
			var round, mostKeys int
			rdb := redis.NewClient(&redis.Options{Addr: servers[0].Options().Addr})
			defer rdb.Close()
			rdb.AddHook(router(func(cmd redis.Cmder, keys []string) {
				if len(keys) > 1 && round >= tc.refuseAfter {
					cmd.SetErr(crossSlot("CROSSSLOT Keys in request don't hash to the same slot"))
					return
				}
				mostKeys = max(mostKeys, len(keys))
				_ = servers[xxhash.Sum64String(append(keys, "")[0])%uint64(len(servers))].Process(t.Context(), cmd)
			}))
			s, err := New(rdb, "", "api", "W")
			require.NoError(t, err)
			_, _, err = s.Heartbeat(t.Context(), Heartbeat{Layout: level.For(time.Second, time.Hour)})
			require.NoError(t, err)

			batch := batchOf(delta{"a", 0, 1})
			for round = range 4 {
				mostKeys = 0
				var writes []Write
				var reads []*Read
				for shard := range Shards {
					b, n := Bucket{Shard: shard}, int64(round)
					writes = append(writes, Write{Bucket: b, Batch: &batch, After: Mark{n, n}, Leave: Mark{n + 1, n + 1}, TTL: time.Minute})
					reads = append(reads, &Read{Bucket: b, Fields: []Field{"ka"}})
				}
				s.Exchange(t.Context(), writes, nil)
				s.Exchange(t.Context(), nil, reads)
				for i, r := range reads {
					require.NoError(t, writes[i].Err)
					require.Equal(t, []string{"A" + string(rune('1'+round))}, r.Values, "round %d, shard %d", round, i)
				}
			}
			assert.Equal(t, tc.mostKeys, mostKeys)
		})
	}
}

func TestABrokenBucketSparesTheOthersInItsCall(t *testing.T) {
	s, server := newStore(t)
	s.gates.sharing.state.Store(shared)
	require.NoError(t, server.Set(s.bucketKey(Bucket{Shard: 1}), "not a hash"))
	server.HSet(s.bucketKey(Bucket{Shard: 2}), "ka", "^x")
	batch := batchOf(delta{"a", '^' - firstLetter, 1})
	var writes []Write
	var reads []*Read
	for shard := range 4 {
		writes = append(writes, Write{Bucket: Bucket{Shard: shard}, Batch: &batch, Leave: Mark{1, 1}, TTL: time.Minute})
		reads = append(reads, &Read{Bucket: Bucket{Shard: shard}, Fields: []Field{"kb", "ka"}})
	}
	s.Exchange(t.Context(), writes, reads)
	for shard, want := range []error{nil, ErrCorrupt, ErrCorrupt, nil} {
		require.ErrorIs(t, writes[shard].Err, want)
		require.ErrorIs(t, reads[shard].Err, want)
		if want == nil {
			assert.Equal(t, []string{"", "^1"}, reads[shard].Values)
		}
	}
}

func TestEverySlotOfABucketCanBeRaised(t *testing.T) {
	s, _ := newStore(t)
	var deltas []delta
	var want, got Counts
	for slot := range BucketSlots {
		deltas, want[slot] = append(deltas, delta{"a", slot, int64(slot - 7)}), 2*int64(slot-7)
	}
	require.NoError(t, offer(t, s, 0, 1, batchOf(deltas...)).Err)
	read := offer(t, s, 1, 2, batchOf(deltas...), "ka")
	require.NoError(t, read.Err)
	require.NoError(t, got.AddPacked(read.Values[0]))
	assert.Equal(t, want, got)
}
