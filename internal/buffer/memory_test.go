package buffer_test

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/ring"
)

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
		require.NoError(t, f.sender.Flush(false).Wait(t.Context()))
		f.evictIdle()
	}
	writers.Wait()
	assert.EqualValues(t, 80_000, f.total(t))
	require.NoError(t, f.flush(t))
	totals := f.Totals(true)
	assert.EqualValues(t, 80_000, totals.Stored)
	assert.Zero(t, totals.Pending)
}

func TestAllMemoryIsReturned(t *testing.T) {
	f := newFixture(t, 64<<20)
	for i := range 300 {
		key := strconv.Itoa(i % 40)
		require.NoError(t, f.Add(key, 1))
		if f.second.Add(1); i%50 == 0 {
			_, _, err := f.cache.Estimate(t.Context(), key, seconds(600))
			require.NoError(t, err)
			require.NoError(t, f.flush(t))
		}
	}
	f.second.Add(4000)
	for range buffer.IdleSweeps + 1 {
		f.sweep()
	}
	totals := f.Totals(true)
	assert.Equal(t, buffer.Totals{Accepted: 300, Stored: 251, Dropped: 49}, totals)
	assert.Zero(t, f.refused.Load())
}

func TestAHotKeyIsStripedUntilItCoolsOrIsEvicted(t *testing.T) {
	f := newFixture(t, 64<<20)
	var sent int64
	heat := func() {
		t.Helper()
		require.NoError(t, f.Add("k", 1))
		cold := f.HitBytes()
		for sent++; f.HitBytes() == cold && sent < 100_000; sent++ {
			f.Contend("k")
			require.NoError(t, f.Add("k", 1))
		}
		require.Equal(t, cold+ring.StripeBytes, f.HitBytes())
	}
	heat()
	striped := f.HitBytes()
	f.sweep()
	assert.Equal(t, striped, f.HitBytes())
	f.sweep()
	assert.Equal(t, striped-ring.StripeBytes, f.HitBytes())

	heat()
	for range 1000 {
		require.NoError(t, f.Add("k", 1))
	}
	assert.Equal(t, sent+1000, f.Totals(true).Pending)
	require.NoError(t, f.flush(t))
	f.evictIdle()
	assert.Zero(t, f.HitBytes())
	assert.Equal(t, sent+1000, f.total(t))
}

func TestMemoryGoesToHitsBeforeViewsAndTheLog(t *testing.T) {
	f := newFixture(t, 1<<20)
	for i := range 200 {
		key := "old" + strconv.Itoa(i)
		require.NoError(t, f.Add(key, 1))
		_, _, err := f.cache.Estimate(t.Context(), key, seconds(60))
		require.NoError(t, err)
	}
	require.NoError(t, f.flush(t))
	require.Positive(t, f.LogBytes())

	for i := range 10_000 {
		_ = f.Add(strconv.Itoa(i), 1) // fills the share of new keys
	}
	require.ErrorIs(t, f.Add("one more", 1), errs.ErrFull)
	assert.Zero(t, f.ViewBytes())

	f.second.Add(1)
	require.NoError(t, f.Add("0", 1), "a key that is held goes on counting")
	for range 20 {
		f.second.Add(1)
		for i := range 3000 {
			_ = f.Add(strconv.Itoa(i), 1) // fills the rest
		}
	}
	f.sweep()
	totals := f.Totals(true)
	assert.Zero(t, f.LogBytes())
	assert.InEpsilon(t, 1<<20, totals.Memory, 0.01)
	assert.EqualValues(t, 200+10_000+2+20*3000, totals.Accepted+f.refused.Load())
	require.NoError(t, f.flush(t))
	assert.Equal(t, totals.Accepted, f.total(t))
	require.NoError(t, f.Add("one more", 1))
}

func TestAKeyWhoseFlushFailedIsStillHeld(t *testing.T) {
	f := newFixture(t, 64<<10)
	require.NoError(t, f.Add("held", 1))
	f.redis.SetError("away")
	require.ErrorIs(t, f.flush(t), errs.ErrUnavailable)
	for range buffer.IdleSweeps + 1 {
		f.sweep()
	}
	for i := range 1000 {
		_ = f.Add("k"+strconv.Itoa(i), 1) // fills the share of new keys
	}
	require.ErrorIs(t, f.Add("more", 1), errs.ErrFull)
	require.NoError(t, f.Add("held", 1))

	require.Error(t, f.flush(t))
	f.second.Add(4000)
	for range buffer.IdleSweeps + 2 {
		f.sweep()
	}
	assert.Zero(t, f.Totals(true).Memory, "once its hits have left Retention, nothing holds a key")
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
	assert.InEpsilon(t, grown, f.Totals(true).Memory, 0.2)
}

func TestAWarmKeyAllocatesNothing(t *testing.T) {
	f := newFixture(t, 64<<20)
	var count int64
	use := func() {
		for range 100 {
			_ = f.Add("k", 1)
			count, _, _ = f.cache.Estimate(t.Context(), "k", seconds(3600))
		}
	}
	assert.Zero(t, testing.AllocsPerRun(100, use))
	assert.EqualValues(t, 101*100, count)
}
