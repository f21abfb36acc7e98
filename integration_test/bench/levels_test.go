package bench

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/store"
)

const (
	day           = 24 * time.Hour
	longRetention = 400 * day
)

// afternoonClock stands on no level's edge, so that windows have both their ragged ends.
func afternoonClock() *harness.Clock {
	return harness.NewClock(time.Date(2027, time.January, 20, 14, 37, 30, 0, time.UTC))
}

// manualLong is manual for a counter of 400 days.
func manualLong(name string, clock *harness.Clock) aggregator.Config {
	cfg := manual(name, clock)
	cfg.Retention = longRetention
	return cfg
}

// keepBusy stores what a hit on each key in every second of a span leaves in Redis.
// Where only wider slots are kept, one call stands for all the hits in a slot.
func keepBusy(b *testing.B, c *aggregator.Counter, keys []string, span time.Duration) {
	now := c.Now()
	for t := now.Add(-span).Truncate(15 * time.Minute); !t.After(now); {
		step := 15 * time.Minute
		if age := now.Sub(t); age <= time.Hour+2*time.Minute {
			step = time.Second
		} else if age <= 2*day+30*time.Minute {
			step = time.Minute
		}
		for _, key := range keys {
			check(c.AddAt(key, int64(step/time.Second), t))
		}
		t = t.Add(step)
	}
	require.NoError(b, c.Flush(b.Context()))
}

func BenchmarkLongWindows(b *testing.B) {
	ctx, rdb, key := b.Context(), quietRedis(b).Client(), keysOf(1, 12)
	c := newCounter(b, rdb, manualLong("long", afternoonClock()))
	keepBusy(b, c, key, 366*day)
	count := func(window, step time.Duration) work {
		hits := int64((window - step + c.Now().Sub(c.Now().Truncate(step)) + time.Second) / time.Second)
		return repeat(func(int) { expect(hits, must(c.Count(ctx, key[0], window))) })
	}
	days := secondKeys(key[0], 1, 365)
	incrementAll(ctx, rdb, days)
	costs := race(100*time.Millisecond, 7,
		count(time.Minute, time.Second), count(time.Hour, time.Second), count(day, time.Minute),
		count(31*day, 15*time.Minute), count(365*day, 15*time.Minute),
		repeat(func(int) { expect(86_400, must(c.Series(ctx, key[0], 365*day, day))[200].Count) }),
		repeat(func(int) { expect(365, sumStrings(rdb.MGet(ctx, days...))) }),
	)
	for i, window := range []string{"an hour", "a day", "31 days"} {
		compare("400 days kept: Count, "+window, costs[1+i].ns, "a minute's", costs[0].ns, "ns", 1/2.0)
	}
	compare("400 days kept: Count, a year", costs[4].ns, "a minute's", costs[0].ns, "ns", 1/2.5)
	compare("400 days kept: Series, a year by the day", costs[5].ns, "MGET of 365", costs[6].ns, "ns", 1/3.0)
}

func BenchmarkLongWrite(b *testing.B) {
	ctx, clock, active := b.Context(), afternoonClock(), zipfSecond(keysOf(100_000, 12), 20_000)
	long, short, peer := quietRedis(b), quietRedis(b), quietRedis(b)
	longCounter := newCounter(b, long.Client(), manualLong("write", clock))
	shortCounter := newCounter(b, short.Client(), manual("write", clock))
	peerClient := peer.Client()
	var deltas, longCPU, shortCPU, peerCPU float64
	for second := range 60 {
		keys := active()
		flush := func(c *aggregator.Counter) func() {
			return func() {
				for _, key := range keys {
					c.Hit(key)
				}
				check(c.Flush(ctx))
			}
		}
		var names []string
		for _, key := range keys {
			names = append(names, secondKey(key, second), "minute:"+key+":"+strconv.Itoa((second+30)/60), "hour:"+key, "day:"+key)
		}
		deltas += float64(len(keys))
		longCPU += redisCPU(long, flush(longCounter))
		shortCPU += redisCPU(short, flush(shortCounter))
		peerCPU += redisCPU(peer, func() { incrementAll(ctx, peerClient, names) })
		clock.Advance(time.Second)
	}
	expect(int64(deltas), must(longCounter.Total(ctx, 31*day)))
	const what = "400 days kept: Redis CPU per delta, Zipf keys"
	compare(what, longCPU/deltas, usualFlush+" on second, minute, hour and day keys", peerCPU/deltas, "ns", 2)
	compare(what, longCPU/deltas, "the default counter", shortCPU/deltas, "ns", 0)
}

func BenchmarkLongHit(b *testing.B) {
	rdb, keys := quietRedis(b).Client(), keysOf(1024, 12)
	long, _ := hitters(newCounter(b, rdb, aggregator.Config{Name: "long", Retention: longRetention}), keys, 1)
	short, _ := hitters(newCounter(b, rdb, aggregator.Config{Name: "short"}), keys, 1)
	costs := lap(long, short)
	compare("400 days kept: Hit, 1,024 keys", costs[0].ns, "the default counter", costs[1].ns, "ns", 1)
}

func BenchmarkLongBusyKeyMemory(b *testing.B) {
	server := quietRedis(b)
	rdb := server.Client()
	perKey := func(name string, n int) float64 {
		c := newCounter(b, rdb, manualLong(name, afternoonClock()))
		return redisMemory(server, func() { keepBusy(b, c, keysOf(n, 12), 31*day) }) / float64(n)
	}
	const what = "400 days kept: memory in Redis, a key hit every second for 31 days"
	compare(what+", among 200", perKey("many", 200), "the budget", 100_000, "B", 1)
	compare(what+", alone in its counter", perKey("one", 1), "the budget", 100_000, "B", 1)
}

// predictedMemory is the formula of docs/sizing.md, for keys of 12 bytes whose hits
// come at random over a span, counts of one digit, and one process.
func predictedMemory(keys, hitsPerKey float64, span time.Duration) (bytes float64) {
	const perKey, perSlot, perBucket, perMark = 65, 2, 600, 80
	for _, l := range []struct{ slot, kept time.Duration }{
		{time.Second, time.Hour}, {time.Minute, 2 * day}, {15 * time.Minute, span}, {day, span},
	} {
		withHits := func(width time.Duration) float64 {
			width = min(width, span)
			return float64(l.kept) / float64(width) * -math.Expm1(-hitsPerKey*float64(width)/float64(span))
		}
		buckets := store.Shards * math.Ceil(float64(l.kept)/float64(store.BucketSlots*l.slot))
		bytes += keys*(perKey*withHits(store.BucketSlots*l.slot)+perSlot*withHits(l.slot)) + buckets*(perBucket+perMark)
	}
	return bytes
}

func BenchmarkSparseMonthMemory(b *testing.B) {
	const customers, month = 100_000, 30 * day
	for _, hits := range []int{3, 20} {
		server, random := quietRedis(b), rand.New(rand.NewPCG(1, 0))
		c := newCounter(b, server.Client(), manualLong("month", afternoonClock()))
		keys, now := keysOf(customers, 12), c.Now()
		measured := redisMemory(server, func() {
			// In order of time, as they would come, and a day to a flush.
			for age := month; age > 0; age -= day {
				for range customers * hits / int(month/day) {
					check(c.AddAt(keys[random.IntN(customers)], 1, now.Add(-age+time.Duration(random.Int64N(int64(day))))))
				}
				check(c.Flush(b.Context()))
			}
		})
		predicted := predictedMemory(customers, float64(hits), month)
		note("A month of 100,000 customers with %d hits each: predicted %s, measured %s; off by %+.0f%% (the target is within 20%%).",
			hits, quantity(predicted, "B"), quantity(measured, "B"), 100*(predicted/measured-1))
		check(c.Close(b.Context()))
		server.Kill()
	}
}
