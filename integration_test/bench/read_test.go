package bench

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/store"
)

// Queries get b.Context(), which can be cancelled, as a request's can. That is
// the slower path for hitring, and makes no difference to go-redis.

func sumStrings(cmd *redis.SliceCmd) (sum int64) {
	for _, value := range must(cmd.Result()) {
		sum += must(strconv.ParseInt(value.(string), 10, 64))
	}
	return sum
}

func expect(want, got int64) {
	if got != want {
		panic(fmt.Sprintf("got %d, want %d", got, want))
	}
}

const growth = "10 times the cost of a tenth"

func compareGrowth(what string, small, large cost) {
	compare(what+": time", large.ns, growth, 10*small.ns, "ns", 0)
	compare(what+": bytes allocated", large.bytes, growth, 10*small.bytes, "B", 0)
}

// bareHour is what bounds a query of an hour: its bytes sent, and the answer received.
func bareHour(b *testing.B, server *harness.Server, c *aggregator.Counter, key string) work {
	buckets := must(server.Client().Keys(b.Context(), "hitring:1:"+c.Info().Name+":*[0-9]").Result())
	slices.Sort(buckets)
	var request []byte
	for _, bucket := range buckets[len(buckets)-61:] {
		field := store.CountField(key)
		request = fmt.Appendf(request, "*3\r\n$4\r\nHGET\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n", len(bucket), bucket, len(field), field)
	}
	conn, reply := must(net.Dial("tcp", server.Addr())), make([]byte, 64<<10)
	b.Cleanup(func() { conn.Close() })
	return repeat(func(int) {
		must(conn.Write(request))
		must(io.ReadAtLeast(conn, reply, 2*3600))
	})
}

func BenchmarkOneKey(b *testing.B) {
	ctx, server, key := b.Context(), quietRedis(b), keysOf(1, 12)
	rdb := server.Client()
	cfg := manual("read", stillClock())
	cfg.Retention = 24 * time.Hour
	c := newCounter(b, rdb, cfg)
	backfill(b, c, key, cfg.Retention, time.Second)
	names := secondKeys(key[0], 0, 86_400)
	incrementAll(ctx, rdb, names)
	count := func(window time.Duration) work {
		return repeat(func(int) { expect(int64(window/time.Second), must(c.Count(ctx, key[0], window))) })
	}
	series := func(window time.Duration) work {
		return repeat(func(int) {
			expect(int64(window/time.Second), int64(len(must(c.Series(ctx, key[0], window, time.Second)))))
		})
	}
	mget := func(n int) work {
		return repeat(func(int) { expect(int64(n), sumStrings(rdb.MGet(ctx, names[:n]...))) })
	}

	costs := sprint(count(time.Minute), repeat(func(int) { must(rdb.Get(ctx, names[0]).Int64()) }))
	compare("Count, a minute", costs[0].ns, "one GET", costs[1].ns, "ns", 0.5)
	costs = sprint(count(time.Hour), series(time.Hour), mget(3600), series(10*time.Hour), bareHour(b, server, c, key[0]))
	note("An hour's 61 reads on a bare socket, with no client and no decoding: %s, or %.1fx the MGET.",
		quantity(costs[4].ns, "ns"), costs[2].ns/costs[4].ns)
	compare("Count, an hour", costs[0].ns, "MGET of 3,600", costs[2].ns, "ns", 20)
	compare("Series, an hour by the second", costs[1].ns, "MGET of 3,600", costs[2].ns, "ns", 10)
	compareGrowth("Series, 10 hours", costs[1], costs[3])
	costs = sprint(count(24*time.Hour), mget(86_400))
	compare("Count, 24 hours", costs[0].ns, "MGET of 86,400", costs[1].ns, "ns", 0)
}

func BenchmarkEstimate(b *testing.B) {
	ctx, rdb, keys := b.Context(), quietRedis(b).Client(), keysOf(16, 12)
	c := newCounter(b, rdb, aggregator.Config{Name: "estimate", Retention: 2 * time.Hour})
	backfill(b, c, keys, time.Hour, time.Second)
	check(rdb.Set(ctx, "n", 1, 0).Err())
	estimate := func(window time.Duration) work {
		return repeat(func(i int) { must(c.Estimate(ctx, keys[i%16], window)) })
	}
	costs := sprint(estimate(time.Minute), estimate(time.Hour), repeat(func(int) { must(rdb.Get(ctx, "n").Int64()) }))
	compare("Estimate, a minute", costs[0].ns, "one GET", costs[2].ns, "ns", 200)
	compare("Estimate, an hour", costs[1].ns, "one GET", costs[2].ns, "ns", 200)
	note("Estimate: at most %.5f allocations a call, the refresher's included.", max(costs[0].allocs, costs[1].allocs))
}

func BenchmarkCounts(b *testing.B) {
	ctx, rdb, keys := b.Context(), quietRedis(b).Client(), keysOf(10_000, 12)
	c := newCounter(b, rdb, manual("counts", stillClock()))
	backfill(b, c, keys, time.Minute, time.Second)
	names := make([][]string, 1000)
	for i := range names {
		names[i] = secondKeys(keys[i], 0, 60)
	}
	incrementAll(ctx, rdb, slices.Concat(names...))
	counts := func(n int) work {
		return repeat(func(int) { expect(60, must(c.Counts(ctx, keys[:n], time.Minute))[n-1]) })
	}
	costs := sprint(counts(1000), counts(10_000), repeat(func(int) {
		pipe := rdb.Pipeline()
		for _, group := range names {
			pipe.MGet(ctx, group...)
		}
		for _, cmd := range must(pipe.Exec(ctx)) {
			expect(60, sumStrings(cmd.(*redis.SliceCmd)))
		}
	}))
	compare("Counts, 1,000 keys, a minute", costs[0].ns, "1,000 MGETs of 60, pipelined", costs[2].ns, "ns", 10)
	compareGrowth("Counts, 10,000 keys", costs[0], costs[1])
}

func BenchmarkTop(b *testing.B) {
	ctx, server := b.Context(), quietRedis(b)
	rdb := server.Client()
	// Every key gets one hit, and five times as many hits again fall by Zipf's law.
	fill := func(n int, also func(key string, second int)) work {
		clock, keys := stillClock(), keysOf(n, 12)
		c, next := newCounter(b, rdb, manual("top"+strconv.Itoa(n), clock)), zipf(keys, 1)
		for second := range 60 {
			clock.Advance(time.Second)
			for i := second; i < 6*n; i += 60 {
				key := next()
				if i < n {
					key = keys[i]
				}
				c.Hit(key)
				also(key, second)
			}
			check(c.Flush(ctx))
		}
		reader := keepingNothing(b, rdb, manual(c.Info().Name, clock))
		return repeat(func(int) { require.Equal(b, keys[0], must(reader.Top(ctx, time.Minute, 20))[0].Key) })
	}
	pipe := rdb.Pipeline()
	top := fill(100_000, func(key string, second int) {
		if pipe.ZIncrBy(ctx, "minute"+strconv.Itoa(second/30), 1, key); pipe.Len() == 10_000 {
			must(pipe.Exec(ctx))
		}
	})
	costs := race(500*time.Millisecond, 5, top, repeat(func(int) {
		all := must(rdb.ZUnionWithScores(ctx, redis.ZStore{Keys: []string{"minute0", "minute1"}}).Result())
		expect(100_000, int64(len(all)))
	}))
	compare("Top 20 of 100,000 Zipf keys", costs[0].ns, "ZUNION", costs[1].ns, "ns", 0.5)
	compare("Top's longest Redis call", longestCall(b, server, func() { top(5) }), "the budget", 5e6, "ns", 1)
	more := fill(1_000_000, func(string, int) {})
	compareGrowth("Top of 1 million keys", costs[0], race(time.Second, 3, more)[0])
	compare("Top of 1 million keys: Redis CPU", redisCPU(server, func() { more(3) })/3, growth, redisCPU(server, func() { top(30) })/3, "ns", 0)
}

// longestCall returns the nanoseconds of the slowest command during run, or 50 µs if that is more.
func longestCall(b *testing.B, server *harness.Server, run func()) float64 {
	longest := 50 * time.Microsecond
	server.Do("config", "set", "slowlog-log-slower-than", longest.Microseconds(), "slowlog-max-len", 100_000)
	server.Do("slowlog", "reset")
	run()
	server.Do("config", "set", "slowlog-log-slower-than", -1)
	for _, entry := range must(server.Client().SlowLogGet(b.Context(), -1).Result()) {
		longest = max(longest, entry.Duration)
	}
	return float64(longest)
}

func BenchmarkBacklog(b *testing.B) {
	server, clock, keys := quietRedis(b), stillClock(), keysOf(20_000, 12)
	c := newCounter(b, server.Client(), manual("backlog", clock))
	backfill(b, c, keys, 2*time.Minute, 2*time.Second) // so that the backlog has to be merged
	for range 60 {
		for _, key := range keys {
			c.Hit(key)
		}
		clock.Advance(-time.Second)
	}
	clock.Advance(time.Minute)
	compare("Longest Redis call while 1.2 million deltas drain", longestCall(b, server, func() { check(c.Flush(b.Context())) }), "the budget", 5e6, "ns", 1)
}
