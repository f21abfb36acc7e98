package buffer_test

import (
	"io"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/cache"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/query"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// fixture is a Buffer with what drains it. Nothing happens in the background.
type fixture struct {
	buffer.Buffer
	redis   *miniredis.Miniredis
	sender  *sender.Sender
	cache   *cache.Cache
	queries query.Queries
	second  atomic.Int64
	refused atomic.Int64
}

func newFixture(t *testing.T, maxMemory int64, changes ...func(*buffer.Config)) *fixture {
	t.Helper()
	f := &fixture{redis: miniredis.RunT(t)}
	f.second.Store(6000)
	rdb := redis.NewClient(&redis.Options{Addr: f.redis.Addr()})
	t.Cleanup(func() { rdb.Close() })
	st, err := store.New(rdb, "", "test", "W")
	require.NoError(t, err)
	cfg := buffer.Config{
		Clock: clock.Manual(func() time.Time { return time.Unix(f.second.Load(), 0) }, time.Second), ClockKnown: true,
		Layout: level.For(time.Second, time.Hour), MaxMemory: maxMemory,
		FlushSoon: func() {}, Refused: func(n int64, _ error) { f.refused.Add(n) },
	}
	for _, change := range changes {
		change(&cfg)
	}
	f.Init(cfg)
	f.sender = sender.New(sender.Config{Buffer: &f.Buffer, Store: st, Ready: func() error { return nil }, RolledBack: func() {}, Flushed: func(error) {}})
	t.Cleanup(f.sender.Close)
	f.cache, f.queries = cache.New(&f.Buffer, f.sender), query.Queries{Buffer: &f.Buffer, Store: st, Sender: f.sender}
	return f
}

func seconds(n int64) level.Window { return level.Window{Steps: n, Width: 1} }

func (f *fixture) flush(t *testing.T) error { return f.sender.Flush(true).Wait(t.Context()) }
func (f *fixture) sweep()                   { f.EachShard((*buffer.Shard).Sweep) }
func (f *fixture) evictIdle()               { f.EachShard(func(s *buffer.Shard) { s.EvictIdle(0) }) }

func (f *fixture) sum(t *testing.T, span level.Span) (sum int64) {
	t.Helper()
	require.NoError(t, f.queries.Read(t.Context(), []string{lookup.AllKeys}, []level.Span{span},
		func(_ string, _ level.Span, counts []int64) { sum += lookup.Sum(counts) }))
	return sum
}

// total returns the hits of the last hour.
func (f *fixture) total(t *testing.T) int64 {
	t.Helper()
	return f.sum(t, level.Span{First: f.second.Load() - 3599, Last: f.second.Load()})
}

func TestAnEntryIsOneCacheLine(t *testing.T) {
	assert.LessOrEqual(t, unsafe.Sizeof(buffer.Entry{}), uintptr(64))
}

func TestEveryLevelGetsEachHitAndTotalsCountItOnce(t *testing.T) {
	f := newFixture(t, 64<<20, func(cfg *buffer.Config) { cfg.Layout = level.For(time.Second, 30*24*time.Hour) })
	rng := rand.New(rand.NewPCG(1, 1))
	var sent int64
	for i := range 200 {
		key, n := strconv.Itoa(rng.IntN(3)), rng.Int64N(9)
		if sent += n; i%2 == 0 {
			require.NoError(t, f.Add(key, n))
		} else {
			require.NoError(t, f.AddAt(key, n, time.Unix(f.second.Load()-rng.Int64N(100), 0)))
		}
		if f.second.Add(rng.Int64N(3)); rng.IntN(40) == 0 {
			require.NoError(t, f.flush(t))
		}
	}
	require.NoError(t, f.flush(t))
	for l := range f.Layout().Levels() {
		assert.Equal(t, sent, f.sum(t, level.Span{Level: l, First: f.Layout().SlotOf(l, 5900), Last: f.Layout().SlotOf(l, 6400)}), "level %d", l)
	}
	totals := f.Totals(true)
	assert.Equal(t, [3]int64{sent, sent, 0}, [3]int64{totals.Accepted, totals.Stored, totals.Pending})
	assert.True(t, f.Empty())
}

func TestCorrectingTheClockMovesOnlyHitsThatItStamped(t *testing.T) {
	f := newFixture(t, 64<<20, func(cfg *buffer.Config) { cfg.ClockKnown = false })
	require.NoError(t, f.Add("k", 1))
	require.NoError(t, f.AddAt("k", 10, time.Unix(5990, 0)))
	f.second.Add(1)
	require.NoError(t, f.Add("k", 100))
	f.CorrectClock(6000*int64(time.Second), func() time.Duration {
		f.second.Add(600)
		return 600 * time.Second
	})
	require.NoError(t, f.flush(t))
	for slot, want := range map[int64]int64{6000: 0, 6600: 1, 5990: 10, 6601: 100} {
		assert.Equal(t, want, f.sum(t, level.Span{First: slot, Last: slot}), "slot %d", slot)
	}
	assert.EqualValues(t, 111, f.Totals(true).Accepted)
}

func TestARefusalStopsWarmKeysTooAndClosingIsFinal(t *testing.T) {
	f := newFixture(t, 64<<20)
	require.NoError(t, f.Add("k", 1))
	f.Refuse(io.EOF)
	f.Refuse(io.ErrClosedPipe)
	require.ErrorIs(t, f.Add("k", 2), io.EOF)
	f.Accept(io.EOF)
	require.NoError(t, f.Add("k", 4))

	f.Refuse(io.EOF)
	f.Refuse(errs.ErrClosed)
	f.Accept(io.EOF)
	require.ErrorIs(t, f.AddAll([]buffer.Hit{{Key: "k", N: 8}}), errs.ErrClosed)
	assert.EqualValues(t, 5, f.total(t))
	assert.EqualValues(t, 10, f.refused.Load())
}

func TestABurstOfKeysAsksForAFlushBeforeAnyIsRefused(t *testing.T) {
	asked := false
	f := newFixture(t, 1<<20, func(cfg *buffer.Config) { cfg.FlushSoon = func() { asked = true } })
	for i := 0; !asked && i < 10_000; i++ {
		require.NoError(t, f.Add(strconv.Itoa(i), 1))
	}
	assert.True(t, asked)
	assert.Less(t, f.Totals(false).Memory, int64(1<<19))
}
