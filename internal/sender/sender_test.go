package sender_test

import (
	"context"
	"io"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

const now = 6060

// rig is a Sender with a buffer, and the hook on its client.
type rig struct {
	*sender.Sender
	t                *testing.T
	redis            *miniredis.Miniredis
	store            *store.Store
	hits             buffer.Buffer
	trips, rollbacks atomic.Int64
	unready, deaf    atomic.Bool // a deaf client loses its replies
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, redis: miniredis.RunT(t)}
	rdb := redis.NewClient(&redis.Options{Addr: r.redis.Addr()})
	rdb.AddHook(r)
	var err error
	r.store, err = store.New(rdb, "", "test", "W")
	require.NoError(t, err)
	r.hits.Init(buffer.Config{
		Layout: level.For(time.Second, time.Hour), MaxMemory: 64 << 20, FlushSoon: func() {}, ClockKnown: true,
		Clock: clock.Manual(func() time.Time { return time.Unix(now, 0) }, time.Second),
	})
	r.Sender = sender.New(sender.Config{
		Buffer: &r.hits, Store: r.store, RolledBack: func() { r.rollbacks.Add(1) }, Flushed: func(error) {},
		Ready: func() error { return map[bool]error{true: io.EOF}[r.unready.Load()] },
	})
	t.Cleanup(func() {
		r.Close()
		rdb.Close()
	})
	return r
}

func (*rig) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*rig) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (r *rig) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		r.trips.Add(1)
		err := next(ctx, cmds)
		if r.deaf.Load() {
			for _, cmd := range cmds {
				cmd.SetErr(io.EOF)
			}
		}
		return err
	}
}

func (r *rig) add(key string, n int64) { require.NoError(r.t, r.hits.Add(key, n)) }

func (r *rig) flush(audit bool) error { return r.Flush(audit).Wait(r.t.Context()) }

// stored returns what Redis has for "k" in the current bucket.
func (r *rig) stored() int64 {
	const key = "k"
	read := store.Read{Bucket: store.Bucket{Shard: store.ShardOf(key), Index: now / 60}, Fields: []store.Field{store.CountField(key)}}
	r.store.Exchange(r.t.Context(), nil, []*store.Read{&read})
	require.NoError(r.t, read.Err)
	sum, err := store.SumPacked(read.Values[0], 0, 59)
	require.NoError(r.t, err)
	return sum
}

// delivery is a job that sends a key's hits, and stays for more trips while again says so.
type delivery struct {
	key   string
	again func() bool
	done  chan error
}

func (r *rig) deliver(key string, again func() bool) <-chan error {
	d := &delivery{key, again, make(chan error, 1)}
	r.Submit(store.ShardOf(key), d)
	return d.done
}

func (d *delivery) Plan(p *sender.Part)            { p.Send(p.Shard.Find(d.key)) }
func (d *delivery) Fail(_ *sender.Part, err error) { d.done <- err }

func (d *delivery) Settle(p *sender.Part) bool {
	delivered, err := p.Delivered()
	if err == nil && (!delivered || (d.again != nil && d.again())) {
		return false
	}
	d.done <- err
	return true
}

func TestAFlushThatFailedIsMadeUpOnce(t *testing.T) {
	for name, fault := range map[string]func(*rig, bool){
		"not ready":    func(r *rig, on bool) { r.unready.Store(on) },
		"a lost reply": func(r *rig, on bool) { r.deaf.Store(on) },
		"a refusal":    func(r *rig, on bool) { r.redis.SetError(map[bool]string{true: "OOM"}[on]) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.add("k", 7)
			fault(r, true)
			require.ErrorIs(t, r.flush(false), errs.ErrUnavailable)
			assert.Zero(t, r.FlushedUntil())
			assert.Positive(t, r.FlushErrors())
			r.add("k", 3)
			require.Error(t, <-r.deliver("k", nil))
			require.Error(t, r.Failure(store.ShardOf("k")))

			fault(r, false)
			require.NoError(t, r.flush(false))
			require.NoError(t, r.Failure(store.ShardOf("k")))
			assert.EqualValues(t, 10, r.stored())
			assert.Equal(t, time.Unix(now, 0).UnixNano(), r.FlushedUntil())
		})
	}
}

func TestOnlyAnAuditFindsWhatRedisForgot(t *testing.T) {
	r := newRig(t)
	r.add("k", 7)
	require.NoError(t, r.flush(false))
	r.redis.FlushAll()
	before := r.trips.Load()
	require.NoError(t, r.flush(false))
	assert.Equal(t, before, r.trips.Load())
	require.NoError(t, r.flush(true))
	assert.EqualValues(t, 7, r.stored())
	assert.EqualValues(t, 1, r.rollbacks.Load())
}

func TestABrokenBucketFailsOnlyThoseWhoNeedIt(t *testing.T) {
	r := newRig(t)
	late := func() { require.NoError(t, r.hits.AddAt("k", 1, time.Unix(now-1, 0))) }
	late()
	require.NoError(t, r.flush(false))
	broken := r.redis.Keys()[0]
	r.redis.Del(broken)
	require.NoError(t, r.redis.Set(broken, "not a hash"))

	late()
	r.add("k", 5)
	require.ErrorIs(t, r.flush(false), store.ErrCorrupt)
	r.add("k", 2)
	require.NoError(t, <-r.deliver("k", nil))
	assert.EqualValues(t, 7, r.stored())
	assert.NoError(t, r.Failure(store.ShardOf("k")))
}

func TestJobsThatComeTogetherShareATrip(t *testing.T) {
	r := newRig(t)
	r.add("warm", 1)
	require.NoError(t, r.flush(false))
	before := r.trips.Load()
	var outcomes []<-chan error
	r.Hold()
	for i := range 50 {
		r.add(strconv.Itoa(i), 1)
		outcomes = append(outcomes, r.deliver(strconv.Itoa(i), nil))
	}
	r.Release()
	for _, outcome := range outcomes {
		require.NoError(t, <-outcome)
	}
	assert.LessOrEqual(t, r.trips.Load()-before, int64(4))
	assert.EqualValues(t, 50+1, r.hits.Totals(true).Stored)
}

func TestAJobThatNeverPausesDoesNotStarveAFlushEvenAfterClose(t *testing.T) {
	r := newRig(t)
	r.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	busy := r.deliver("k", func() bool { return ctx.Err() == nil })
	for i := range 2000 {
		r.add(strconv.Itoa(i), 1)
	}
	require.NoError(t, r.Flush(false).Wait(ctx))
	assert.EqualValues(t, 2000, r.hits.Totals(true).Stored)
	cancel()
	assert.NoError(t, <-busy)
}

func TestAProbeFindsThatRedisIsBack(t *testing.T) {
	r := newRig(t)
	r.add("k", 1)
	r.redis.SetError("OOM")
	require.Error(t, <-r.deliver("k", nil))
	r.redis.SetError("")
	require.Eventually(t, func() bool {
		r.Probe(0)
		return r.Failure(0) == nil
	}, 30*time.Second, time.Millisecond)
	assert.EqualValues(t, 1, r.stored(), "it repeats the write that failed")
}
