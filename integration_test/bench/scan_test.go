package bench

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

// medianTime times only run, each time after prepare, and returns nanoseconds.
func medianTime(turns int, prepare, run func()) float64 {
	times := make([]float64, turns)
	for i := range times {
		prepare()
		runtime.GC()
		times[i] = measure(func(int) { run() }, 1).ns
	}
	slices.Sort(times)
	return times[turns/2]
}

// keepingNothing returns a server with no room for what Top has read, so that each call is as its first.
func keepingNothing(b *testing.B, rdb redis.UniversalClient, cfg aggregator.Config) *aggregator.Counter {
	cfg.MaxMemory = 16 << 10
	return newCounter(b, rdb, cfg)
}

// BenchmarkLongTop has 100,000 keys, each with a hit in the last minute, one in
// the hour and one in the day before that, and as many hits again by Zipf's law.
func BenchmarkLongTop(b *testing.B) {
	ctx, rdb, clock, keys := b.Context(), quietRedis(b).Client(), afternoonClock(), keysOf(100_000, 12)
	cfg, next := manualLong("top", clock), zipf(keys, 2)
	writer := newCounter(b, rdb, cfg)
	for _, span := range []time.Duration{day, time.Hour, time.Minute} {
		for i, key := range keys {
			t := clock.Now().Add(-(span - time.Second) / time.Duration(len(keys)) * time.Duration(i))
			check(writer.AddAt(key, 1, t))
			check(writer.AddAt(next(), 1, t))
		}
		check(writer.Flush(ctx))
	}
	top := func(c *aggregator.Counter, window time.Duration) {
		if leader := must(c.Top(ctx, window, 20))[0].Key; leader != keys[0] {
			b.Fatalf("%s leads", leader)
		}
	}
	first := keepingNothing(b, rdb, cfg)
	firstTime := func(window time.Duration) float64 { return medianTime(7, func() {}, func() { top(first, window) }) }
	compare("400 days kept: Top of a day, 100,000 keys", firstTime(day), "a minute's", firstTime(time.Minute), "ns", 1/5.0)

	cfg.MaxMemory = 0 // the default
	reader, hour := newCounter(b, rdb, cfg), firstTime(time.Hour)
	top(reader, time.Hour)
	again := func() { top(reader, time.Hour) }
	const what = "400 days kept: a repeated Top of an hour, 100,000 keys, "
	compare(what+"a second later", medianTime(7, func() { clock.Advance(time.Second) }, again), "the first", hour, "ns", 10)
	note("What that Top keeps: %s.", quantity(float64(reader.Stats().Memory), "B"))

	// From here on the current minute has the usual traffic, and not every key.
	clock.Advance(time.Minute)
	traffic := func() {
		clock.Advance(time.Second)
		for range 2000 {
			writer.Hit(next())
		}
		check(writer.Flush(ctx))
	}
	for range 3 {
		traffic()
	}
	compare(what+"with 2,000 Zipf hits between", medianTime(15, traffic, again), "the first", firstTime(time.Hour), "ns", 10)
}

func BenchmarkEntries(b *testing.B) {
	ctx, clock := b.Context(), afternoonClock()
	from := clock.Now().Truncate(day).Add(-30 * day)
	server := quietRedis(b)
	export := func(n int) (list func(each func(i int))) {
		rdb, cfg := server.Client(), manualLong("entries"+strconv.Itoa(n), clock)
		writer := newCounter(b, rdb, cfg)
		for i, key := range keysOf(n, 12) {
			check(writer.AddAt(key, 1, from.Add(time.Duration(i%28)*day)))
		}
		check(writer.Close(ctx))
		reader := newCounter(b, rdb, cfg)
		return func(each func(int)) {
			var listed int64
			for entry, err := range reader.Entries(ctx, "", from, clock.Now()) {
				check(err)
				each(int(listed))
				listed += entry.Count
			}
			expect(int64(n), listed)
		}
	}
	timed := func(list func(func(int))) work { return repeat(func(int) { list(func(int) {}) }) }
	small, large := export(100_000), export(1_000_000)
	costs := race(500*time.Millisecond, 5, timed(small), timed(large))
	compare("400 days kept: Entries of 1 million keys", costs[1].ns, "11 times the cost of a tenth", 11*costs[0].ns, "ns", 1)
	compare("400 days kept: Entries of 1 million keys: Redis CPU", redisCPU(server, func() { timed(large)(2) })/2,
		growth, redisCPU(server, func() { timed(small)(20) })/2, "ns", 0)

	live := func() float64 {
		time.Sleep(200 * time.Millisecond) // until it has read as far ahead as it will
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	before, most := live(), 0.0
	large(func(i int) {
		if i%125_000 == 0 {
			most = max(most, live()-before)
		}
	})
	note("Entries of 1 million keys holds at most %s.", quantity(most, "B"))
}

func BenchmarkResetAll(b *testing.B) {
	ctx, rdb, keys := b.Context(), quietRedis(b).Client(), keysOf(10_000, 12)
	for _, cfg := range []aggregator.Config{manual("default", afternoonClock()), manualLong("long", afternoonClock())} {
		c := newCounter(b, rdb, cfg)
		elapsed := medianTime(1, func() { backfill(b, c, keys, time.Second, time.Second) }, func() { check(c.ResetAll(ctx, "")) })
		expect(0, must(c.Total(ctx, time.Hour)))
		note("ResetAll of 10,000 keys with a Retention of %v: %s.", c.Info().Retention, quantity(elapsed, "ns"))
	}
}

// BenchmarkWatch runs in real time, with another server's hits among 100,000 quiet keys.
func BenchmarkWatch(b *testing.B) {
	const crossings, threshold = 8, 100
	rdb, cfg := quietRedis(b).Client(), aggregator.Config{Name: "watch", Retention: longRetention}
	writer, watcher := newCounter(b, rdb, cfg), newCounter(b, rdb, cfg)
	for _, key := range keysOf(100_000, 12) {
		writer.Hit(key)
	}
	check(writer.Flush(b.Context()))
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	crossed := make(chan time.Time, crossings)
	go func() {
		for i := range crossings {
			time.Sleep(time.Second * 5 / crossings) // so each comes at another point of the second
			crossed <- time.Now()
			check(writer.Add("burst"+strconv.Itoa(i), threshold))
		}
	}()
	var delays []time.Duration
	for _, err := range watcher.Watch(ctx, "", time.Hour, threshold) {
		check(err)
		if delays = append(delays, time.Since(<-crossed)); len(delays) == crossings {
			break
		}
	}
	expect(crossings, int64(len(delays)))
	compare("400 days kept: Watch, from the crossing, the worst of 8", float64(slices.Max(delays)), "the budget", 3e9, "ns", 1)
}
