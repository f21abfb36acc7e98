package bench

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

const (
	plenty       = 1_000_000_000
	theirLimiter = "redis_rate"
)

var (
	roomy      = limit.Config{Rules: []limit.Rule{{Max: plenty, Window: time.Minute}}, Timeout: 5 * time.Second}
	theirRoomy = redis_rate.PerMinute(1_000_000)
)

// onKeys has so many callers go through the keys.
func onKeys(callers int, keys []string, call func(key string)) work {
	for _, key := range keys[:min(len(keys), 1024)] {
		call(key)
	}
	var done int
	return func(n int) {
		split(callers, func(from, to int) {
			for i := from; i < to; i++ {
				call(keys[(done+i)%len(keys)])
			}
		})(n)
		done += n
	}
}

func admits(ctx context.Context, l *limit.Limiter) func(string) {
	return func(key string) {
		if d, err := l.Allow(ctx, key, 1); err != nil || !d.Allowed || d.Degraded {
			panic("a wrong decision")
		}
	}
}

// theyAdmit calls redis_rate once for each rule. Naming its keys is not timed.
func theyAdmit(ctx context.Context, rdb redis.UniversalClient, name string, keys []string, rules ...redis_rate.Limit) func(string) {
	l, names := redis_rate.NewLimiter(rdb), make(map[string][]string, len(keys))
	for _, key := range keys {
		for i := range rules {
			names[key] = append(names[key], name+strconv.Itoa(i)+key)
		}
	}
	return func(key string) {
		for i, name := range names[key] {
			must(l.Allow(ctx, name, rules[i]))
		}
	}
}

// fixedWindow is the cheapest exact limiter known: one INCR in a script, through a
// client that pipelines concurrent calls.
func fixedWindow(b *testing.B, server *harness.Server) func(string) {
	client := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr()}, DisableCache: true, ForceSingleClient: true}))
	b.Cleanup(client.Close)
	script := rueidis.NewLuaScript(`local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end return n`)
	ctx, window := b.Context(), []string{"60"}
	return func(key string) { must(script.Exec(ctx, client, []string{key}, window).AsInt64()) }
}

func BenchmarkExact(b *testing.B) {
	ctx, server, keys := b.Context(), quietRedis(b), keysOf(1024, 12)
	rdb := server.Client()
	c := newCounter(b, rdb, aggregator.Config{Name: "exact"})
	l := must(limit.New(c, roomy))
	backfill(b, c, keys, time.Minute, time.Second) // as they would be after a minute of this
	ours, theirs := admits(ctx, l), theyAdmit(ctx, rdb, "exact", keys, theirRoomy)

	many := onKeys(64, keys, ours)
	costs := race(400*time.Millisecond, 5, many, onKeys(64, keys, theirs), onKeys(64, keys, fixedWindow(b, server)))
	compare("Allow, exact, 64 callers", costs[0].ns, theirLimiter, costs[1].ns, "ns", 4)
	compare("Allow, exact, 64 callers", costs[0].ns, "a fixed window through rueidis", costs[2].ns, "ns", 1.5)
	const calls = 100_000
	note("Allow, exact, 64 callers: %s of Redis's CPU and %.1f allocations a call.",
		quantity(redisCPU(server, func() { many(calls) })/calls, "ns"), costs[0].allocs)

	three := func(key string) {
		ds, err := limit.AllowAll(ctx, limit.Ask{Limiter: l, Key: key, N: 1}, limit.Ask{Limiter: l, Key: "team", N: 1}, limit.Ask{Limiter: l, Key: "everyone", N: 1})
		if err != nil || !ds.Allowed() {
			panic("a wrong decision")
		}
	}
	costs = race(300*time.Millisecond, 5, onKeys(1, keys, ours), onKeys(1, keys, theirs), onKeys(1, keys, three))
	compare("Allow, exact, 1 caller", costs[0].ns, theirLimiter, costs[1].ns, "ns", 0.9)
	compare("AllowAll of three keys, 1 caller", costs[2].ns, "one Allow", costs[0].ns, "ns", 1/1.5)
}

func BenchmarkThreeRules(b *testing.B) {
	const day = 24 * time.Hour
	ctx, server, keys := b.Context(), quietRedis(b), keysOf(100_000, 12)
	rdb := server.Client()
	c := newCounter(b, rdb, aggregator.Config{Name: "plans", Retention: 35 * day})
	l := must(limit.New(c, limit.Config{Timeout: 5 * time.Second, Rules: []limit.Rule{
		{Max: 10, Window: time.Second}, {Max: 1000, Window: time.Hour}, {Max: 100_000, Per: limit.Month},
	}}))
	backfill(b, c, keys, 30*day, 6*day)
	backfill(b, c, keys, time.Hour, 12*time.Minute)
	ours := onKeys(64, keys, admits(ctx, l))
	costs := race(time.Second, 3, ours, onKeys(64, keys, theyAdmit(ctx, rdb, "plans", keys,
		redis_rate.PerSecond(10), redis_rate.PerHour(1000), redis_rate.Limit{Rate: 100_000, Burst: 100_000, Period: 30 * day})))
	compare("Allow, three rules up to a month, 100,000 keys, 64 callers", costs[0].ns, "three calls of redis_rate", costs[1].ns, "ns", 3)
	const calls = 30_000
	note("Allow, three rules: %s of Redis's CPU a call.", quantity(redisCPU(server, func() { ours(calls) })/calls, "ns"))
}

// medianAtRate starts a call every 5 ms for two seconds, and returns the median nanoseconds that one takes.
func medianAtRate(call func(i int)) float64 {
	const calls, every = 400, 5 * time.Millisecond
	var wg sync.WaitGroup
	took := make([]time.Duration, calls)
	for i, start := 0, time.Now(); i < calls; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * every)))
		wg.Go(func() {
			began := time.Now()
			call(i)
			took[i] = time.Since(began)
		})
	}
	wg.Wait()
	slices.Sort(took)
	return float64(took[calls/2])
}

func BenchmarkFarAllow(b *testing.B) {
	ctx, keys := b.Context(), keysOf(1024, 12)
	rdb := harness.NewNetwork(b, 20*time.Millisecond).Client(quietRedis(b).Addr())
	allow := admits(ctx, must(limit.New(newCounter(b, rdb, aggregator.Config{Name: "far"}), roomy)))
	ping := medianAtRate(func(int) { check(rdb.Ping(ctx).Err()) })
	const what = "Median exact Allow at 20 ms of round trip, 200 calls a second"
	compare(what, medianAtRate(func(i int) { allow(keys[i]) }), "one PING", ping, "ns", 1/1.2)
	compare(what+" on one key", medianAtRate(func(int) { allow(keys[0]) }), "one PING", ping, "ns", 0)
}
