package bench

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"sort"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

// trips counts a client's round trips.
type trips struct{ atomic.Int64 }

func (*trips) DialHook(next redis.DialHook) redis.DialHook { return next }

func (t *trips) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { t.Add(1); return next(ctx, cmd) }
}

func (t *trips) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error { t.Add(1); return next(ctx, cmds) }
}

// history is the time of every hit, in order.
type history []time.Time

func (h history) since(t time.Time) int {
	return len(h) - sort.Search(len(h), func(i int) bool { return !h[i].Before(t) })
}

// errorStats gathers how far readings are from the truth.
type errorStats struct {
	samples         float64
	sum, worst, age float64
}

// add takes a reading. Its age is that of the oldest hit that it would lack, if
// it lacked only the newest.
func (e *errorStats) add(reading float64, truth int, h history, now time.Time) {
	off := 100 * math.Abs(reading-float64(truth)) / float64(truth)
	e.samples, e.sum, e.worst = e.samples+1, e.sum+off, max(e.worst, off)
	if missing := truth - int(reading); missing > 0 {
		e.age += now.Sub(h[len(h)-missing]).Seconds()
	}
}

func (e *errorStats) mean() float64    { return e.sum / e.samples }
func (e *errorStats) meanAge() float64 { return e.age / e.samples }

// trial is ten writers with one FlushInterval.
type trial struct {
	interval        time.Duration
	writers         []*aggregator.Counter
	trips           trips
	tripsPerHit     float64
	count, estimate errorStats
}

// burstyRate is 1,000 hits a second, and five times that for 8 s in every 47.
func burstyRate(elapsed time.Duration) int {
	if (elapsed+10*time.Minute)%(47*time.Second) < 8*time.Second {
		return 5000
	}
	return 1000
}

// BenchmarkAccuracy sends the same traffic to a fleet for each FlushInterval, and
// compares what one of its servers reads for the last minute with the truth.
func BenchmarkAccuracy(b *testing.B) {
	const key, writers, tick, span = "k", 10, 10 * time.Millisecond, time.Minute
	ctx, server, random := b.Context(), quietRedis(b), rand.New(rand.NewPCG(1, 0))
	var trials []*trial
	for _, ms := range []int{50, 100, 250, 500, 1000, 2000, 5000} {
		t := &trial{interval: time.Duration(ms) * time.Millisecond}
		rdb := server.Client()
		rdb.AddHook(&t.trips)
		for range writers {
			t.writers = append(t.writers, newCounter(b, rdb, aggregator.Config{Name: "accuracy" + strconv.Itoa(ms), FlushInterval: t.interval}))
		}
		trials = append(trials, t)
	}
	var all history
	send := func(at time.Time, elapsed time.Duration) {
		for range burstyRate(elapsed) / int(time.Second/tick) {
			all = append(all, at)
			writer := random.IntN(writers)
			for _, t := range trials {
				check(t.writers[writer].AddAt(key, 1, at))
			}
		}
	}
	start := time.Now()
	for elapsed := -2 * time.Minute; elapsed < 0; elapsed += tick {
		send(start.Add(elapsed), elapsed)
	}
	for _, t := range trials {
		for _, c := range t.writers {
			check(c.Flush(ctx))
		}
		t.trips.Store(0)
	}
	var twoWindows errorStats
	past := len(all)
	for elapsed := time.Duration(0); elapsed < span; elapsed += tick {
		time.Sleep(time.Until(start.Add(elapsed)))
		now := time.Now()
		// A reading that ran into the next second would be of another window.
		if send(now, elapsed); random.IntN(10) > 0 || now.Nanosecond() > 990e6 {
			continue
		}
		truth := all.since(now.Truncate(time.Second).Add(time.Second - time.Minute))
		for _, t := range trials {
			t.estimate.add(float64(must(t.writers[0].Estimate(ctx, key, time.Minute)).Count), truth, all, now)
			t.count.add(float64(must(t.writers[0].Count(ctx, key, time.Minute))), truth, all, now)
			t.trips.Add(-1) // Count's own is the reader's cost, and not the counter's
		}
		// The usual estimate at its best: from exact counts, with no flush to wait for.
		minute := now.Truncate(time.Minute)
		current := all.since(minute)
		previous := all.since(minute.Add(-time.Minute)) - current
		twoWindows.add(float64(current)+float64(previous)*(1-now.Sub(minute).Minutes()), all.since(now.Add(-time.Minute)), all, now)
	}
	note("\n| FlushInterval | round trips per hit | Count: mean error | worst | mean age | Estimate: mean error | worst | mean age |\n|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, t := range trials {
		t.tripsPerHit = float64(t.trips.Load()) / float64(len(all)-past)
		note("| %v | %.4f | %.2f%% | %.2f%% | %.2f s | %.2f%% | %.2f%% | %.2f s |", t.interval, t.tripsPerHit,
			t.count.mean(), t.count.worst, t.count.meanAge(), t.estimate.mean(), t.estimate.worst, t.estimate.meanAge())
	}
	note("\nThe two-window estimate: mean error %.2f%%, worst %.2f%%.", twoWindows.mean(), twoWindows.worst)
	if path := os.Getenv("HITRING_CHART"); path != "" {
		check(drawAccuracy(path, trials, twoWindows.mean()))
	}
}
