package cache_test

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/cache"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

const (
	day   = 24 * time.Hour
	start = 1_800_144_000
)

// pair is a server with a Cache, and another that only writes.
type pair struct {
	t      *testing.T
	redis  *miniredis.Miniredis
	second atomic.Int64
	cache  *cache.Cache
	own    server
	other  server
}

type server struct {
	buffer.Buffer
	sender *sender.Sender
}

func newPair(t *testing.T, y *level.Layout) *pair {
	p := &pair{t: t, redis: miniredis.RunT(t)}
	p.second.Store(start)
	rdb := redis.NewClient(&redis.Options{Addr: p.redis.Addr()})
	t.Cleanup(func() { rdb.Close() })
	now := clock.Manual(func() time.Time { return time.Unix(p.second.Load(), 0) }, time.Second)
	for id, s := range map[string]*server{"own": &p.own, "other": &p.other} {
		st, err := store.New(rdb, "", "test", id)
		require.NoError(t, err)
		s.Init(buffer.Config{Clock: now, ClockKnown: true, Layout: y, MaxMemory: 64 << 20, FlushSoon: func() {}})
		s.sender = sender.New(sender.Config{Store: st, Buffer: &s.Buffer, Flushed: func(error) {}, Ready: func() error { return nil }})
		t.Cleanup(s.sender.Close)
	}
	p.cache = cache.New(&p.own.Buffer, p.own.sender)
	return p
}

func (p *pair) flush(s *server) { require.NoError(p.t, s.sender.Flush(false).Wait(p.t.Context())) }

func (p *pair) estimate(length time.Duration) (count int64, age time.Duration, err error) {
	w, err := p.own.Layout().Window(length)
	require.NoError(p.t, err)
	return p.cache.Estimate(p.t.Context(), "k", w)
}

func (p *pair) expect(length time.Duration, want int64, wantAge time.Duration) {
	p.t.Helper()
	count, age, err := p.estimate(length)
	require.NoError(p.t, err)
	require.Equal(p.t, want, count, "window of %v at second %d", length, p.second.Load()-start)
	require.Equal(p.t, wantAge, age)
}

// refresh lets time pass, and then waits until the views are fresh.
func (p *pair) refresh(seconds int64) {
	p.second.Add(seconds)
	p.cache.Refresh()
	require.Eventually(p.t, func() bool {
		_, age, err := p.estimate(time.Minute)
		return err == nil && age == 0
	}, 30*time.Second, time.Millisecond)
}

func TestEstimatesAgreeWithAListOfHits(t *testing.T) {
	month := level.For(time.Second, 35*day)
	for name, y := range map[string]*level.Layout{"complete": month, "with a gap": month.Tolerating(start, start)} {
		t.Run(name, func(t *testing.T) {
			p, rng := newPair(t, y), rand.New(rand.NewPCG(1, 1))
			windows, hits := []time.Duration{time.Minute, 5 * time.Minute, 2 * time.Hour, 3 * day}, make(map[int64]int64)
			check := func() {
				for _, length := range windows {
					w, _ := y.Window(length)
					var want int64
					for second, n := range hits {
						if second >= w.First(p.second.Load()) {
							want += n
						}
					}
					p.expect(length, want, 0)
				}
			}
			add := func(s *server) {
				now := p.second.Load()
				late := now - rng.Int64N(10<<rng.IntN(16))
				require.NoError(t, s.Add("k", 1))
				require.NoError(t, s.AddAt("k", 100, time.Unix(late, 0)))
				hits[now]++
				hits[late] += 100
			}
			for range 15 {
				add(&p.own)
				check()
				add(&p.other)
				if p.flush(&p.other); rng.IntN(2) == 0 {
					p.flush(&p.own)
				}
				p.refresh(6 + rng.Int64N(20<<rng.IntN(8))) // after such a pause it looks at every bucket
				check()
			}
		})
	}
}

func TestRecentHitsShowInOneRefreshAndLateOnesInFive(t *testing.T) {
	p := newPair(t, level.For(time.Second, time.Hour))
	p.expect(10*time.Minute, 0, 0)
	p.refresh(1)
	require.NoError(t, p.other.Add("k", 1))
	for minute := range int64(5) {
		require.NoError(t, p.other.AddAt("k", 10, time.Unix(start-60*(minute+2), 0)))
	}
	p.flush(&p.other)
	p.expect(time.Minute, 0, 0)
	p.refresh(1)
	p.expect(time.Minute, 1, 0)
	for range 4 {
		p.refresh(1)
	}
	p.expect(10*time.Minute, 51, 0)
}

func TestAViewOutlastsAnOutageButNotAMinuteUnused(t *testing.T) {
	p := newPair(t, level.For(time.Second, time.Hour))
	require.NoError(t, p.other.Add("k", 3))
	p.flush(&p.other)
	p.expect(time.Minute, 3, 0)

	p.redis.SetError("away")
	_, _, err := p.estimate(time.Hour)
	require.ErrorIs(t, err, errs.ErrUnavailable, "a longer window needs Redis")
	for _, step := range []struct{ second, count int64 }{{59, 3}, {60, 0}} {
		p.second.Store(start + step.second)
		p.own.EachShard((*buffer.Shard).Sweep)
		p.cache.Refresh()
		p.expect(time.Minute, step.count, time.Duration(step.second)*time.Second)
	}
	p.second.Add(61)
	p.own.EachShard((*buffer.Shard).Sweep)
	_, _, err = p.estimate(time.Minute)
	assert.ErrorIs(t, err, errs.ErrUnavailable)
}
