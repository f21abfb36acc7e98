package aggregator_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// world is a Redis and a clock that moves only when told, so that the examples
// have a fixed output. A real service passes its own client and no TestClock.
type world struct {
	redis    *miniredis.Miniredis
	rdb      *redis.Client
	nanos    atomic.Int64
	counters []*aggregator.Counter
}

func newWorld() *world {
	w := &world{redis: must(miniredis.Run())}
	w.rdb = redis.NewClient(&redis.Options{Addr: w.redis.Addr()})
	w.nanos.Store(time.Date(2026, time.March, 30, 12, 0, 0, 0, time.UTC).UnixNano())
	return w
}

func (w *world) advance(d time.Duration) { w.nanos.Add(int64(d)) }

func (w *world) server(cfg aggregator.Config) *aggregator.Counter {
	cfg.TestClock = func() time.Time { return time.Unix(0, w.nanos.Load()) }
	c := must(aggregator.New(w.rdb, cfg))
	w.counters = append(w.counters, c)
	return c
}

// flush stands for the second in which every server flushes by itself.
func (w *world) flush() {
	for _, c := range w.counters {
		check(c.Flush(context.Background()))
	}
}

func (w *world) close() {
	for _, c := range w.counters {
		check(c.Close(context.Background()))
	}
	w.rdb.Close()
	w.redis.Close()
}

// The current second is always short of what other servers have yet to flush,
// so the fleet's hits "in the last second" are those of the last settled one.
func Example_requestsPerSecondMinuteAndHour() {
	ctx, w := context.Background(), newWorld()
	defer w.close()
	a, b := w.server(aggregator.Config{Name: "api"}), w.server(aggregator.Config{Name: "api"})

	check(a.Add("/search", 100))
	w.advance(10 * time.Minute)
	check(b.Add("/search", 20))
	w.advance(10 * time.Second)
	a.Hit("/search")
	b.Hit("/search")
	w.advance(time.Second)
	w.flush()

	settled := must(a.Settled(ctx))
	fmt.Println("second:", must(a.Between(ctx, "/search", settled.Add(-time.Second), settled)))
	fmt.Println("minute:", must(a.Count(ctx, "/search", time.Minute)))
	fmt.Println("hour:", must(a.Count(ctx, "/search", time.Hour)))
	// Output:
	// second: 2
	// minute: 22
	// hour: 122
}

func Example_failedLogins() {
	ctx, w := context.Background(), newWorld()
	defer w.close()
	cfg := aggregator.Config{Name: "failed-logins", Retention: 15 * time.Minute}
	a, b := w.server(cfg), w.server(cfg)

	a.Hit("user:42")
	a.Hit("user:42")
	b.Hit("user:42")
	w.flush()
	fmt.Println("failures:", must(b.Count(ctx, "user:42", 15*time.Minute)))

	check(b.Reset(ctx, "user:42")) // the right password, at last
	fmt.Println("failures:", must(a.Count(ctx, "user:42", 15*time.Minute)))
	// Output:
	// failures: 3
	// failures: 0
}

func Example_trendingPages() {
	ctx, w := context.Background(), newWorld()
	defer w.close()
	a, b := w.server(aggregator.Config{Name: "pages"}), w.server(aggregator.Config{Name: "pages"})

	// The pricing page leads on neither server, and overall.
	check(a.Add("/docs", 50))
	check(a.Add("/pricing", 40))
	check(b.Add("/blog", 50))
	check(b.Add("/pricing", 40))
	w.flush()

	for _, page := range must(a.Top(ctx, 5*time.Minute, 3)) {
		fmt.Println(page.Key, page.Count)
	}
	// Output:
	// /pricing 80
	// /blog 50
	// /docs 50
}

// Estimate answers from memory, so every request can consult it.
func Example_errorRatio() {
	ctx, w := context.Background(), newWorld()
	defer w.close()
	a, b := w.server(aggregator.Config{Name: "payments"}), w.server(aggregator.Config{Name: "payments"})

	check(b.Add("calls", 190))
	check(b.Add("errors", 10))
	w.flush()

	errorRatio := func() float64 {
		calls, errors := must(a.Estimate(ctx, "calls", time.Minute)), must(a.Estimate(ctx, "errors", time.Minute))
		return float64(errors.Count) / float64(max(1, calls.Count))
	}
	fmt.Printf("%.2f\n", errorRatio())
	check(a.Add("calls", 10))
	check(a.Add("errors", 10))
	fmt.Printf("%.2f\n", errorRatio())
	// Output:
	// 0.05
	// 0.10
}

func Example_calendarMonth() {
	ctx, w := context.Background(), newWorld()
	defer w.close()
	c := w.server(aggregator.Config{Name: "usage", Resolution: time.Hour, Retention: 63 * 24 * time.Hour})

	check(c.Add("tenant:7", 1200)) // 30 March
	w.advance(5 * 24 * time.Hour)
	check(c.Add("tenant:7", 300)) // 4 April

	now := c.Now().UTC()
	month := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
	endOfHour := now.Truncate(time.Hour).Add(time.Hour)
	fmt.Println("last month:", must(c.Between(ctx, "tenant:7", month.AddDate(0, -1, 0), month)))
	fmt.Println("this month:", must(c.Between(ctx, "tenant:7", month, endOfHour)))
	// Output:
	// last month: 1200
	// this month: 300
}

// A unit test needs no Redis server and no sleep.
func Example_unitTest() {
	ctx := context.Background()
	server := must(miniredis.Run()) // in a test: miniredis.RunT(t)
	defer server.Close()
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer rdb.Close()

	var second atomic.Int64
	c := must(aggregator.New(rdb, aggregator.Config{
		Name:      "test",
		TestClock: func() time.Time { return time.Unix(second.Load(), 0) },
	}))
	defer func() { check(c.Close(ctx)) }()

	c.Hit("k")
	for _, s := range []int64{59, 60} {
		second.Store(s)
		fmt.Printf("after %d s: %d\n", s, must(c.Count(ctx, "k", time.Minute)))
	}
	// Output:
	// after 59 s: 1
	// after 60 s: 0
}
