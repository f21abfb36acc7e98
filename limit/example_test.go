package limit_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// exampleCounter has its own Redis and a clock that stands still, for a fixed
// output. A real service passes its client and no TestClock.
func exampleCounter() (counter *aggregator.Counter, stop func()) {
	server := must(miniredis.Run())
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	counter = must(aggregator.New(rdb, aggregator.Config{Name: "api", TestClock: func() time.Time { return time.Unix(1e9, 0) }}))
	return counter, func() {
		if err := counter.Close(context.Background()); err != nil {
			log.Print(err)
		}
		rdb.Close()
		server.Close()
	}
}

func Example() {
	counter, stop := exampleCounter()
	defer stop()
	limiter := must(limit.New(counter, limit.Config{
		Rules:   []limit.Rule{{Max: 2, Window: 10 * time.Second}, {Max: 100, Window: time.Hour}},
		Timeout: 10 * time.Second,
	}))

	for range 3 {
		d := must(limiter.Allow(context.Background(), "alice", 1))
		fmt.Printf("allowed %v, remaining %d, retry after %v\n", d.Allowed, d.Remaining, d.RetryAfter)
	}
	// Output:
	// allowed true, remaining 1, retry after 0s
	// allowed true, remaining 0, retry after 0s
	// allowed false, remaining 0, retry after 10s
}

// Reserve the most that a job can cost, and give back what it did not use.
func ExampleLimiter_Refund() {
	counter, stop := exampleCounter()
	defer stop()
	tokens := must(limit.New(counter, limit.Config{
		Rules:   []limit.Rule{{Max: 10_000, Window: time.Minute}},
		Timeout: 10 * time.Second,
	}))

	const reserved, used = 4000, 1500
	d := must(tokens.Allow(context.Background(), "alice", reserved))
	fmt.Println("during the job:", d.Remaining)
	if err := tokens.Refund(d, reserved-used); err != nil {
		log.Print(err)
	}
	fmt.Println("after it:", must(tokens.Allow(context.Background(), "alice", 0)).Remaining)
	// Output:
	// during the job: 6000
	// after it: 8500
}
