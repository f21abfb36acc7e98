package bench

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

// BenchmarkLatency shows how the promises hold, on default settings, as Redis moves away.
func BenchmarkLatency(b *testing.B) {
	note("| Redis | round trip | fastest PING | Degraded | admitted | Allow, median | p99 | Count, median | p99 | worst FlushLag | Refused | worst Age |")
	note("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, kind := range []string{"one server", "cluster"} {
		b.Run(kind, func(b *testing.B) {
			var addrs []string
			if kind == "cluster" {
				addrs = harness.Cluster(b, 3, 0).Addrs()
			} else {
				addrs = []string{quietRedis(b).Addr()}
			}
			for _, ms := range []time.Duration{1, 20, 60, 150} {
				roundTrip := ms * time.Millisecond
				b.Run(roundTrip.String(), func(b *testing.B) { atDistance(b, kind, addrs, roundTrip) })
			}
		})
	}
	note("")
}

func atDistance(b *testing.B, kind string, addrs []string, roundTrip time.Duration) {
	const (
		servers, most, keys = 3, 5, 100
		calls               = 2 * most * keys
		deciding, flooding  = 1500 * time.Millisecond, 3 * time.Second
		keysPerSecond       = 100_000
	)
	ctx, network := b.Context(), harness.NewNetwork(b, 0)
	rdb := network.Client(addrs...)
	var counters []*aggregator.Counter
	var limiters []*limit.Limiter
	for range servers {
		c := newCounter(b, network.Client(addrs...), aggregator.Config{Name: "rtt-" + strconv.FormatInt(roundTrip.Milliseconds(), 10)})
		counters = append(counters, c)
		limiters = append(limiters, must(limit.New(c, limit.Config{Rules: []limit.Rule{{Max: most, Window: time.Minute}}})))
	}
	limited, writer, watcher := keysOf(keys, 12), counters[0], counters[1]
	must(watcher.Estimate(ctx, "watched", time.Hour))
	for range 20 {
		check(rdb.Ping(ctx).Err()) // connects to each node
	}
	network.SetRoundTrip(roundTrip)
	defer network.SetRoundTrip(0) // closing is not measured

	var admitted, degraded atomic.Int64
	var pings, allows, counts latencies
	var running sync.WaitGroup
	running.Go(func() { pings = arrivals(20, deciding, func(int) { check(rdb.Ping(ctx).Err()) }) })
	running.Go(func() {
		counts = arrivals(200, deciding, func(i int) { must(counters[i%servers].Count(ctx, limited[i%keys], time.Minute)) })
	})
	allows = arrivals(calls, deciding, func(i int) {
		d := must(limiters[i%servers].Allow(ctx, limited[i%keys], 1))
		if d.Allowed {
			admitted.Add(1)
		}
		if d.Degraded {
			degraded.Add(1)
		}
	})
	running.Wait()

	var lag, age time.Duration
	flood := keysOf(keysPerSecond, 16)
	for began, made := time.Now(), 0; time.Since(began) < flooding; time.Sleep(50 * time.Millisecond) {
		for due := int(time.Since(began).Seconds() * keysPerSecond); made < due; made++ {
			writer.Hit(flood[made%len(flood)])
		}
		writer.Hit("watched")
		lag, age = max(lag, writer.Stats().FlushLag), max(age, must(watcher.Estimate(ctx, "watched", time.Hour)).Age)
	}
	note("| %s | %s | %s | %d of %d | %d of %d | %s | %s | %s | %s | %s | %d | %s |",
		kind, duration(roundTrip), pings.at(0), degraded.Load(), calls, admitted.Load(), most*keys,
		allows.at(50), allows.at(99), counts.at(50), counts.at(99), duration(lag), writer.Stats().Refused, duration(age))
}

// latencies is sorted.
type latencies []time.Duration

func (l latencies) at(percentile int) string { return duration(l[len(l)*percentile/100]) }

func duration(d time.Duration) string { return quantity(float64(d), "ns") }

// arrivals starts n calls evenly over the span, whether or not earlier ones have
// returned, and times each.
func arrivals(n int, span time.Duration, call func(i int)) latencies {
	took, began := make(latencies, n), time.Now()
	var running sync.WaitGroup
	for i := range n {
		time.Sleep(time.Until(began.Add(span * time.Duration(i) / time.Duration(n))))
		running.Go(func() {
			start := time.Now()
			call(i)
			took[i] = time.Since(start)
		})
	}
	running.Wait()
	slices.Sort(took)
	return took
}
