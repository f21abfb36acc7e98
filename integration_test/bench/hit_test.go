package bench

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-chi/httprate"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"github.com/zeromicro/go-zero/core/collection"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/local"
)

func counterVec() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "hits"}, []string{"key"})
}

// hitters returns Counter.Hit and Prometheus's Inc over keys, whose number is a power of two.
func hitters(c *aggregator.Counter, keys []string, cores int) (ours, prom work) {
	vec, mask := counterVec(), len(keys)-1
	ours = split(cores, func(from, to int) {
		for i := from; i < to; i++ {
			c.Hit(keys[i&mask])
		}
	})
	prom = split(cores, func(from, to int) {
		for i := from; i < to; i++ {
			vec.WithLabelValues(keys[i&mask]).Inc()
		}
	})
	return ours, prom
}

func BenchmarkHit(b *testing.B) {
	c := newCounter(b, quietRedis(b).Client(), aggregator.Config{Name: "hit"})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var allocs float64
	for _, cores := range []int{1, 2} {
		for _, n := range []int{1, 1024} {
			runtime.GOMAXPROCS(cores)
			keys, window := keysOf(n, 12), httprate.NewLocalLimitCounter(time.Minute)
			ours, prom := hitters(c, keys, cores)
			costs := lap(ours, prom, split(cores, func(from, to int) {
				for i := from; i < to; i++ {
					// Its caller works out the window for each request.
					check(window.Increment(keys[i&(n-1)], time.Now().UTC().Truncate(time.Minute)))
				}
			}))
			what := fmt.Sprintf("Hit, keys: %d, cores: %d", n, cores)
			compare(what, costs[0].ns, "Prometheus Inc", costs[1].ns, "ns", 2)
			compare(what, costs[0].ns, "httprate's counter", costs[2].ns, "ns", 4)
			allocs = max(allocs, costs[0].allocs)
		}
	}
	note("Hit: at most %.5f allocations a call, the flusher's included.", allocs)
	require.Zero(b, c.Stats().Refused)
}

func BenchmarkRing(*testing.B) {
	r := must(local.NewRing(time.Hour))
	for age := 3599; age >= 0; age-- {
		check(r.AddAt(1, time.Now().Add(-time.Duration(age)*time.Second)))
	}
	type bucket = collection.Bucket[int64]
	w := collection.NewRollingWindow(func() *bucket { return new(bucket) }, 3600, time.Second)
	var sum int64
	costs := lap(
		func(n int) {
			for range n {
				r.Hit()
			}
		},
		func(n int) {
			for range n {
				w.Add(1)
			}
		},
		repeat(func(int) { sum += must(r.Count(time.Hour)) }),
		repeat(func(int) { w.Reduce(func(b *bucket) { sum += b.Sum }) }),
	)
	compare("Ring.Hit", costs[0].ns, "go-zero Add", costs[1].ns, "ns", 2)
	compare("Ring.Count, a full hour", costs[2].ns, "go-zero Reduce", costs[3].ns, "ns", 100)
}

// BenchmarkOtherInputs times Hit on inputs unlike those with a target.
func BenchmarkOtherInputs(b *testing.B) {
	server := quietRedis(b)
	for _, in := range []struct {
		what string
		keys []string
		cfg  aggregator.Config
	}{
		{"1 million keys", keysOf(1<<20, 12), aggregator.Config{MaxMemory: 2 << 30}},
		{"200-byte keys", keysOf(1024, 200), aggregator.Config{}},
		{"FlushInterval 100 ms", keysOf(1024, 12), aggregator.Config{FlushInterval: 100 * time.Millisecond}},
		{"Retention 24 h", keysOf(1024, 12), aggregator.Config{Retention: 24 * time.Hour}},
	} {
		b.Run(in.what, func(b *testing.B) {
			in.cfg.Name = "other"
			c := newCounter(b, server.Client(), in.cfg)
			ours, prom := hitters(c, in.keys, 1)
			ours(len(in.keys))
			prom(len(in.keys))
			ourCost := lap(ours)[0]
			check(c.Flush(b.Context())) // so that the peer does not run beside a backlog
			compare("Hit, "+in.what, ourCost.ns, "Prometheus Inc", lap(prom)[0].ns, "ns", 1)
			require.Zero(b, c.Stats().Refused)
		})
		server.Do("flushall")
	}
}

func BenchmarkNewKeys(b *testing.B) {
	const n = 1_000_000
	keys := keysOf(n, 12)
	c := newCounter(b, quietRedis(b).Client(), aggregator.Config{Name: "new", MaxMemory: 1 << 30})
	vec := counterVec()
	prom := measure(repeat(func(i int) { vec.WithLabelValues(keys[i]).Inc() }), n)
	vec.Reset()
	runtime.GC()
	ours := measure(repeat(func(i int) { c.Hit(keys[i]) }), n)
	compare("Hit, every key new", ours.ns, "Prometheus Inc", prom.ns, "ns", 0)
	require.Zero(b, c.Stats().Refused)
}

func BenchmarkPendingKey(b *testing.B) {
	const n = 200_000
	server := quietRedis(b)
	c := newCounter(b, server.Client(), manual("pending", stillClock()))
	before := liveHeap()
	for i := range n {
		c.Hit("user:" + strconv.Itoa(1_000_000+i))
	}
	compare("Memory in the process, a pending key with one hit", (liveHeap()-before)/n, "the budget", 200, "B", 1)
	stored := redisMemory(server, func() { check(c.Flush(b.Context())) })
	compare("Memory in Redis, a key with one hit", stored/n, "the budget", 100, "B", 1)
}

func liveHeap() float64 {
	runtime.GC()
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

// BenchmarkTail times single calls while 100,000 keys are flushed every second.
func BenchmarkTail(b *testing.B) {
	keys := keysOf(100_000, 12)
	c := newCounter(b, quietRedis(b).Client(), aggregator.Config{Name: "tail"})
	vec := counterVec()
	tail := func(hit func(string)) []time.Duration {
		times := make([]time.Duration, 0, 4_000_000)
		pace(4*time.Second, 1_000_000, func(i int) {
			start := time.Now()
			hit(keys[i%len(keys)])
			times = append(times, time.Since(start))
		})
		times = times[len(times)/4:] // once every key exists
		slices.Sort(times)
		return times
	}
	prom, ours := tail(func(key string) { vec.WithLabelValues(key).Inc() }), tail(c.Hit)
	at := func(times []time.Duration, share float64) float64 {
		return float64(times[int(share*float64(len(times)-1))])
	}
	compare("Hit's p99.9 while 100,000 keys flush", at(ours, 0.999), "Prometheus Inc", at(prom, 0.999), "ns", 1)
	note("Hit while 100,000 keys flush, with the timer's own cost: median %s, p99.99 %s, longest %s.",
		quantity(at(ours, 0.5), "ns"), quantity(at(ours, 0.9999), "ns"), quantity(at(ours, 1), "ns"))
	require.Zero(b, c.Stats().Refused)
}

// pace calls do at a steady rate a second, in bursts every 10 ms.
func pace(span time.Duration, rate int, do func(i int)) {
	const step = 10 * time.Millisecond
	start, i := time.Now(), 0
	for due := step; due <= span; due += step {
		for end := int(due.Seconds() * float64(rate)); i < end; i++ {
			do(i)
		}
		time.Sleep(time.Until(start.Add(due)))
	}
}
