package bench

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// work does something n times. The loop is inside, so that a call through a
// function value is not part of what is timed.
type work func(n int)

func repeat(once func(i int)) work {
	return func(n int) {
		for i := range n {
			once(i)
		}
	}
}

// split shares the work among goroutines, and tells each where to start.
func split(goroutines int, part func(from, to int)) work {
	return func(n int) {
		var wg sync.WaitGroup
		for g := range goroutines {
			wg.Go(func() { part(g*n/goroutines, (g+1)*n/goroutines) })
		}
		wg.Wait()
	}
}

type cost struct {
	ns, allocs, bytes float64
}

func measure(w work, n int) cost {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	w(n)
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return cost{
		ns:     float64(elapsed) / float64(n),
		allocs: float64(after.Mallocs-before.Mallocs) / float64(n),
		bytes:  float64(after.TotalAlloc-before.TotalAlloc) / float64(n),
	}
}

// race runs the contenders in turn, for about span each, several times over, and
// returns the median cost of one operation of each.
func race(span time.Duration, turns int, contenders ...work) []cost {
	sizes := make([]int, len(contenders))
	for i, w := range contenders {
		for n := 1; sizes[i] == 0; n *= 4 {
			if c := measure(w, n); c.ns*float64(n) > float64(span/10) {
				sizes[i] = max(1, int(float64(span)/c.ns))
			}
		}
	}
	costs := make([][]cost, len(contenders))
	for range turns {
		for i, w := range contenders {
			runtime.GC()
			costs[i] = append(costs[i], measure(w, sizes[i]))
		}
	}
	medians := make([]cost, len(contenders))
	for i, c := range costs {
		slices.SortFunc(c, func(a, b cost) int { return int(1000 * (a.ns - b.ns)) })
		medians[i] = c[len(c)/2]
	}
	return medians
}

// sprint is race for operations that do not depend on the time within a second.
func sprint(contenders ...work) []cost { return race(150*time.Millisecond, 9, contenders...) }

// lap is race over whole seconds, which takes in a flush and the part of each
// second in which the clock is not cached.
func lap(contenders ...work) []cost { return race(time.Second, 3, contenders...) }

// check is require.NoError for timed loops, where that would cost too much.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func info(s *harness.Server, section, field string) float64 {
	return must(strconv.ParseFloat(s.Info(section, field), 64))
}

// redisCPU returns the nanoseconds of CPU, user and system, that a server spends during run.
func redisCPU(s *harness.Server, run func()) float64 {
	used := func() float64 { return info(s, "CPU", "used_cpu_sys") + info(s, "CPU", "used_cpu_user") }
	before := used()
	run()
	return (used() - before) * 1e9
}

// redisMemory returns the bytes of data that fill adds to a server.
func redisMemory(s *harness.Server, fill func()) float64 {
	used := func() float64 {
		time.Sleep(300 * time.Millisecond) // Redis tallies its clients' buffers in the background
		return info(s, "Memory", "used_memory") - info(s, "Memory", "mem_clients_normal")
	}
	before := used()
	fill()
	return used() - before
}

// quietRedis is a server that spends nothing on logging slow calls.
func quietRedis(b *testing.B) *harness.Server {
	return harness.Redis(b, "--slowlog-log-slower-than", "-1")
}

func newCounter(b *testing.B, rdb redis.UniversalClient, cfg aggregator.Config) *aggregator.Counter {
	b.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	c, err := aggregator.New(rdb, cfg)
	require.NoError(b, err)
	require.NoError(b, c.Flush(b.Context()))
	b.Cleanup(func() { require.NoError(b, c.Close(context.Background())) })
	return c
}

// stillClock stands in the middle of a minute, so that a minute's window spans two buckets.
func stillClock() *harness.Clock { return harness.NewClock(time.Unix(1_800_000_030, 0)) }

// manual is a Config that flushes only when told, with room for any history.
func manual(name string, clock *harness.Clock) aggregator.Config {
	return aggregator.Config{Name: name, TestClock: clock.Now, FlushInterval: time.Hour, MaxMemory: 4 << 30}
}

// keysOf returns n keys of the given length.
func keysOf(n, length int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("u:%0*d", length-2, i)
	}
	return keys
}

// zipf returns a source of keys in which a few are hot and most are rare.
func zipf(keys []string, seed uint64) func() string {
	z := rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.1, 1, uint64(len(keys)-1))
	return func() string { return keys[z.Uint64()] }
}

// backfill gives each key a hit in every step-th second of the window.
func backfill(b *testing.B, c *aggregator.Counter, keys []string, window, step time.Duration) {
	for group := range slices.Chunk(keys, 1000) {
		now := c.Now()
		for age := window - step; age >= 0; age -= step {
			for _, key := range group {
				check(c.AddAt(key, 1, now.Add(-age)))
			}
		}
		require.NoError(b, c.Flush(b.Context()))
	}
}

// secondKeys names the strings that the usual design keeps: one for each key and second.
func secondKeys(key string, from, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = secondKey(key, from+i)
	}
	return names
}

func secondKey(key string, second int) string {
	return "hits:" + key + ":" + strconv.Itoa(1_800_000_000+second)
}

// incrementAll is the usual design's flush: INCRBY and EXPIRE, pipelined.
func incrementAll(ctx context.Context, rdb *redis.Client, names []string) {
	for group := range slices.Chunk(names, 5000) {
		pipe := rdb.Pipeline()
		for _, name := range group {
			pipe.IncrBy(ctx, name, 1)
			pipe.Expire(ctx, name, 2*time.Hour)
		}
		must(pipe.Exec(ctx))
	}
}
