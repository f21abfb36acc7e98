package engine

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/ring"
)

// These tests need the engine's insides. What users see is tested through
// package aggregator, on every back end, in integration_test.

type fixture struct {
	*Engine
	redis  *miniredis.Miniredis
	second atomic.Int64
}

// newFixture returns an engine that does nothing in the background.
func newFixture(t *testing.T, maxMemory int64) *fixture {
	t.Helper()
	f := &fixture{redis: miniredis.RunT(t)}
	f.second.Store(6000)
	rdb := redis.NewClient(&redis.Options{Addr: f.redis.Addr()})
	var err error
	f.Engine, err = newEngine(rdb, Config{
		Name: "test", FlushInterval: time.Second, MaxMemory: maxMemory, Logger: slog.New(slog.DiscardHandler),
		TestClock: func() time.Time { return time.Unix(f.second.Load(), 0) },
	})
	require.NoError(t, err)
	f.configure(time.Second, time.Hour)
	t.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = f.Close(ctx) // stops the lanes, without waiting for a last flush
		rdb.Close()
	})
	return f
}

func (f *fixture) total(t *testing.T) (sum int64) {
	t.Helper()
	slot, err := f.Ready(t.Context())
	require.NoError(t, err)
	require.NoError(t, f.Read(t.Context(), []string{AllKeys}, slot-3599, slot, func(_ string, _ int64, counts []int64) { sum += Sum(counts) }))
	return sum
}

func TestHitsRacingWithRolloverFlushAndEviction(t *testing.T) {
	f := newFixture(t, 64<<20)
	var writers sync.WaitGroup
	var sent atomic.Int64
	for range 8 {
		writers.Go(func() {
			for i := range 10_000 {
				_ = f.Add(strconv.Itoa(i/100%5), 1) // a refusal would show in the total
				if sent.Add(1); i%64 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
		})
	}
	for turn := 0; turn < 3000 && sent.Load() < 80_000; turn++ {
		f.second.Add(1)
		require.NoError(t, awaitRounds(t.Context(), f.flushLanes(false)))
		f.eachShard(func(s *shard) { s.evictLocked(0) })
	}
	writers.Wait()
	assert.EqualValues(t, 80_000, f.total(t))
	require.NoError(t, f.Flush(t.Context()))
	stats := f.Stats()
	assert.EqualValues(t, 80_000, stats.Stored)
	assert.Zero(t, stats.Pending)
}

func TestAllMemoryIsReturned(t *testing.T) {
	f := newFixture(t, 64<<20)
	for i := range 300 {
		key := strconv.Itoa(i % 40)
		require.NoError(t, f.Add(key, 1))
		if f.second.Add(1); i%50 == 0 {
			_, _, err := f.Estimate(t.Context(), key, 600)
			require.NoError(t, err)
			require.NoError(t, f.Flush(t.Context()))
		}
	}
	f.second.Add(4000)
	for range idleSweeps + 1 {
		f.eachShard((*shard).sweepLocked)
	}
	stats := f.Stats()
	assert.Equal(t, Stats{Accepted: 300, Stored: 251, Dropped: 49, FlushLag: stats.FlushLag, ClockOffset: stats.ClockOffset}, stats)
}

func TestAHotKeyIsSpreadUntilItCoolsOrIsEvicted(t *testing.T) {
	f := newFixture(t, 64<<20)
	var sent int64
	heat := func() {
		t.Helper()
		require.NoError(t, f.Add("k", 1))
		ent, _ := f.entries.Load("k")
		cold := f.memory.hits.Load()
		for sent++; f.memory.hits.Load() == cold && sent < 100_000; sent++ {
			ent.core = ring.Core() + 1 // as if another core had come before
			require.NoError(t, f.Add("k", 1))
		}
		require.Equal(t, cold+ring.SpreadBytes, f.memory.hits.Load())
	}
	heat()
	spread := f.memory.hits.Load()
	f.eachShard((*shard).sweepLocked)
	assert.Equal(t, spread, f.memory.hits.Load())
	f.eachShard((*shard).sweepLocked)
	assert.Equal(t, spread-ring.SpreadBytes, f.memory.hits.Load())

	heat()
	for range 1000 {
		require.NoError(t, f.Add("k", 1))
	}
	assert.Equal(t, sent+1000, f.Stats().Pending)
	require.NoError(t, f.Flush(t.Context()))
	f.eachShard(func(s *shard) { s.evictLocked(0) })
	assert.Zero(t, f.memory.hits.Load())
	assert.Equal(t, sent+1000, f.total(t))
}

func TestMemoryGoesToHitsBeforeViewsAndTheLog(t *testing.T) {
	f := newFixture(t, 1<<20)
	for i := range 200 {
		key := "old" + strconv.Itoa(i)
		require.NoError(t, f.Add(key, 1))
		_, _, err := f.Estimate(t.Context(), key, 60)
		require.NoError(t, err)
	}
	require.NoError(t, f.Flush(t.Context()))
	require.Positive(t, f.memory.batches.Log.Load())

	for i := range 10_000 {
		_ = f.Add(strconv.Itoa(i), 1) // fills the share of new keys
	}
	require.ErrorIs(t, f.Add("one more", 1), ErrFull)
	assert.Zero(t, f.memory.views.Load())

	f.second.Add(1)
	require.NoError(t, f.Add("0", 1), "a key that is held goes on counting")
	for range 20 {
		f.second.Add(1)
		for i := range 3000 {
			_ = f.Add(strconv.Itoa(i), 1) // fills the rest
		}
	}
	f.eachShard((*shard).sweepLocked)
	stats := f.Stats()
	assert.Zero(t, f.memory.batches.Log.Load())
	assert.InEpsilon(t, 1<<20, stats.Memory, 0.01)
	assert.EqualValues(t, 200+10_000+2+20*3000, stats.Accepted+stats.Refused)
	require.NoError(t, f.Flush(t.Context()))
	assert.Equal(t, stats.Accepted, f.total(t))
	require.NoError(t, f.Add("one more", 1))
}

func TestAKeyWhoseFlushFailedIsStillHeld(t *testing.T) {
	f := newFixture(t, 64<<10)
	_, err := f.Ready(t.Context())
	require.NoError(t, err)
	require.NoError(t, f.Add("held", 1))
	f.redis.SetError("away")
	require.ErrorIs(t, f.Flush(t.Context()), ErrUnavailable)
	for range idleSweeps + 1 {
		f.eachShard((*shard).sweepLocked)
	}
	for i := range 1000 {
		_ = f.Add("k"+strconv.Itoa(i), 1) // fills the share of new keys
	}
	require.ErrorIs(t, f.Add("more", 1), ErrFull)
	require.NoError(t, f.Add("held", 1))

	require.Error(t, f.Flush(t.Context()))
	f.second.Add(4000)
	for range idleSweeps + 2 {
		f.eachShard((*shard).sweepLocked)
	}
	assert.Zero(t, f.Stats().Memory, "once its hits have left Retention, nothing holds a key")
}

func TestAPendingKeyIsSmallAndCountedAsSuch(t *testing.T) {
	// What other tests leave behind would be collected at any moment, and skew the measure.
	if only := "-test.run=^" + t.Name() + "$"; !slices.Contains(os.Args, only) {
		output, err := exec.CommandContext(t.Context(), os.Args[0], only, "-test.v").CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "B a key")
		return
	}
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	const keys = 100_000
	f := newFixture(t, 64<<20)
	before := heap()
	for i := range keys {
		require.NoError(t, f.Add("user:"+strconv.Itoa(1_000_000+i), 1))
	}
	grown := heap() - before
	t.Logf("%d B a key", grown/keys)
	assert.LessOrEqual(t, grown, int64(200*keys))
	assert.InEpsilon(t, grown, f.Stats().Memory, 0.2)
}

func TestAWarmKeyAllocatesNothing(t *testing.T) {
	f := newFixture(t, 64<<20)
	var count int64
	use := func() {
		for range 100 {
			_ = f.Add("k", 1)
			count, _, _ = f.Estimate(t.Context(), "k", 3600)
		}
	}
	assert.Zero(t, testing.AllocsPerRun(100, use))
	assert.EqualValues(t, 101*100, count)
}
