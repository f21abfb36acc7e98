package node

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

func startOn(t *testing.T, mini *miniredis.Miniredis, cfg Config) *Node {
	rdb := redis.NewClient(&redis.Options{Addr: mini.Addr()})
	var err error
	cfg.Store, err = store.New(rdb, "", "test", "W")
	require.NoError(t, err)
	cfg.Layout, cfg.MaxMemory, cfg.Logger = level.For(time.Second, time.Hour), 1<<20, slog.New(slog.DiscardHandler)
	n := New(cfg)
	t.Cleanup(func() {
		assert.NoError(t, n.Close(context.Background()))
		rdb.Close()
	})
	return n
}

func TestAnIdleNodeFlushesAndRepairsByItself(t *testing.T) {
	mini := miniredis.RunT(t)
	n := startOn(t, mini, Config{FlushInterval: 10 * time.Millisecond})
	require.NoError(t, n.buffer.Add("k", 3))
	require.Eventually(t, func() bool { return n.buffer.Totals(true).Stored == 3 }, 30*time.Second, time.Millisecond)
	mini.FlushAll()
	require.Eventually(t, func() bool { return n.buffer.Totals(true).Resent == 3 }, 30*time.Second, time.Millisecond)
}

func TestANodeTakesTheClockOfRedis(t *testing.T) {
	n := startOn(t, miniredis.RunT(t), Config{FlushInterval: time.Hour, HostSkew: time.Hour})
	_, err := n.Ready(t.Context())
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now(), n.Now(), time.Minute)
	assert.InDelta(t, -time.Hour, n.ClockOffset(), float64(time.Minute))
}

func TestCloseWaitsForCallsAndCanBeRepeated(t *testing.T) {
	mini := miniredis.RunT(t)
	n := startOn(t, mini, Config{FlushInterval: time.Hour})
	require.NoError(t, n.Flush(t.Context()))
	mini.SetError("away")
	require.NoError(t, n.buffer.Add("k", 3))
	require.True(t, n.Enter())
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, n.Close(brief), context.DeadlineExceeded)
	assert.False(t, n.Enter())
	require.ErrorIs(t, n.buffer.Add("k", 1), errs.ErrClosed)
	require.ErrorIs(t, n.Flush(t.Context()), errs.ErrClosed)

	n.Leave()
	require.ErrorContains(t, n.Close(t.Context()), "3 hits unsent")
	mini.SetError("")
	require.NoError(t, n.Close(t.Context()))
	assert.EqualValues(t, 3, n.buffer.Totals(true).Stored)
	servers, err := n.Store().Servers(t.Context(), nil)
	require.NoError(t, err)
	assert.Empty(t, servers)
}

func TestACadenceKeepsItsPlaceInTheSecondThroughAFreeze(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		time.Sleep(400 * time.Millisecond)
		c := (&Node{remote: clock.NewRemote(0)}).newCadence(time.Second, 10*time.Millisecond)
		defer c.timer.Stop()
		for _, step := range []struct{ due, busy time.Duration }{{1010, 0}, {2010, 300}, {3010, 5700}, {9010, 0}, {10_010, 0}} {
			<-c.timer.C
			assert.Equal(t, step.due*time.Millisecond, time.Since(start))
			time.Sleep(step.busy * time.Millisecond)
			c.advance()
		}
	})
}

func TestARestartIsToldFromAnEviction(t *testing.T) {
	for name, test := range map[string]struct {
		now            store.Primary
		registryForgot bool
		evicted        int64
		restarted      bool
	}{
		"nothing":                  {now: store.Primary{RunID: "a", Evicted: 5}},
		"evictions":                {now: store.Primary{RunID: "a", Evicted: 8}, registryForgot: true, evicted: 3},
		"another process":          {now: store.Primary{RunID: "b", Evicted: 8}, restarted: true},
		"no INFO":                  {now: store.Primary{Err: redis.Nil}},
		"no INFO, and no registry": {now: store.Primary{Err: redis.Nil}, registryForgot: true, restarted: true},
	} {
		known := primary{runID: "a", evicted: 5}
		assert.Equal(t, test.evicted, known.update(&test.now, test.registryForgot), name)
		assert.Equal(t, test.restarted, !known.restarted.IsZero(), name)
	}
}
