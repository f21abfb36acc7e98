package outbox

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

// bucket does what the write script does with a mark.
type bucket struct {
	mark store.Mark
	hits int64
}

func (b *bucket) take(w store.Write) store.Mark {
	if w.Batch != nil && w.After == b.mark {
		b.mark, b.hits = w.Leave, b.hits+w.Batch.Hits()
	}
	return b.mark
}

func batchOf(n int64) store.Batch {
	var b store.Builder
	b.Add("k", 0, n)
	return b.Finish()
}

func drain(t *testing.T, o *Outbox, b *bucket) {
	t.Helper()
	o.CheckAll()
	for trips := 0; len(o.Due()) > 0; trips++ {
		require.Less(t, trips, 1000)
		s := o.Due()[0]
		writes, _ := o.Offer(nil, s, time.Minute, 100)
		for _, w := range writes {
			o.Observe(s, b.take(w))
		}
	}
}

func TestEveryHitIsInRedisOnceOrInLost(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var (
			memory          Memory
			redis, snapshot bucket
			inFlight        []store.Write
			sent            int64
		)
		o := New(0, &memory)
		forgetful := seed%2 == 0
		for range 80 {
			switch step := random.IntN(20); {
			case step < 6:
				n := 1 + random.Int64N(9)
				o.Put(level.Base, 0, batchOf(n), true)
				sent += n
			case step < 13 && len(o.Due()) > 0:
				s := o.Due()[0]
				writes, _ := o.Offer(nil, s, time.Minute, 50)
				inFlight = append(inFlight, writes...)
				arrive := random.IntN(len(writes) + 1)
				answered := random.IntN(arrive + 1)
				for i, w := range writes[:arrive] {
					if mark := redis.take(w); i < answered {
						o.Observe(s, mark)
					}
				}
			case step < 16 && len(inFlight) > 0:
				redis.take(inFlight[random.IntN(len(inFlight))])
			case step == 16:
				o.ReleaseOldest()
			case step == 17:
				snapshot = redis
			case step == 18 && forgetful:
				redis = snapshot
			}
			require.LessOrEqual(t, redis.hits, sent, "seed %d", seed)
		}
		drain(t, o, &redis)
		require.Equal(t, sent, o.Stored.Int64(), "seed %d", seed)
		require.Equal(t, sent-redis.hits, o.Lost[level.Base].Int64(), "seed %d", seed)
		require.True(t, forgetful || redis.hits == sent, "seed %d", seed)
		o.Expire(1, func(store.Bucket) int64 { return 1 })
		require.Zero(t, memory.Log.Load()+memory.Unsent.Load(), "seed %d", seed)
	}
}

func TestRepairGivesUpOnABucketThatKeepsVanishing(t *testing.T) {
	o := New(0, new(Memory))
	o.Put(level.Base, 0, batchOf(7), true)
	for _, want := range []int64{7, 7, 7, 0} {
		var empty bucket
		drain(t, o, &empty)
		assert.Equal(t, want, empty.hits)
		o.Explain(o.Rollbacks(), true)
	}
	assert.EqualValues(t, 7, o.Lost[level.Base].Int64())
	assert.EqualValues(t, 14, o.Resent[level.Base].Int64())
}

func TestRepairOutlastsAnyNumberOfRestarts(t *testing.T) {
	o := New(0, new(Memory))
	o.Put(level.Base, 0, batchOf(7), true)
	for range 10 {
		var empty bucket
		drain(t, o, &empty)
		assert.EqualValues(t, 7, empty.hits)
		o.Explain(o.Rollbacks(), false)
	}
	assert.Zero(t, o.Lost[level.Base].Int64())
}

func TestABucketWrittenAgainAfterItExpired(t *testing.T) {
	var redis bucket
	o := New(0, new(Memory))
	o.Put(level.Base, 0, batchOf(5), true)
	drain(t, o, &redis)
	o.Expire(1, func(store.Bucket) int64 { return 1 }) // and then the clock steps back
	o.Put(level.Base, 0, batchOf(3), true)
	drain(t, o, &redis)
	assert.EqualValues(t, 8, redis.hits)
	assert.Zero(t, o.Lost[level.Base].Int64())
}

func TestAReadIsOwedBatchesThatWereReleasedDuringIt(t *testing.T) {
	o := New(0, new(Memory))
	since := o.Cursor()
	o.Put(level.Base, 0, batchOf(5), true)
	drain(t, o, new(bucket))
	require.True(t, o.ReleaseOldest())
	var missing int64
	for _, b := range o.Missing(since, make([]store.Read, 1)) {
		missing += b.Hits()
	}
	assert.EqualValues(t, 5, missing)
}
