package aggregator_test

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

func serve(ctx context.Context, addr string) error {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	hits, err := aggregator.New(rdb, aggregator.Config{Name: "api"})
	if err != nil {
		return err
	}

	hits.Hit("/search") // on any server; no I/O

	n, err := hits.Count(ctx, "/search", time.Minute) // across all servers
	if err != nil {
		return err
	}
	fmt.Println(n)

	return hits.Close(ctx) // flushes what is left
}

func guard(ctx context.Context, hits *aggregator.Counter, user string) error {
	limiter, err := limit.New(hits, limit.Config{Rules: []limit.Rule{
		{Max: 10, Window: time.Second},
		{Max: 1000, Window: time.Hour},
	}})
	if err != nil {
		return err
	}

	d, err := limiter.Allow(ctx, user, 1) // exact, across all servers
	if err != nil {
		return err
	}
	fmt.Println(d.Allowed, d.Remaining, d.RetryAfter)
	return nil
}

func Example_limit() {
	w := newWorld()
	defer w.close()
	hits, err := aggregator.New(w.rdb, aggregator.Config{Name: "api"})
	check(err)
	check(guard(context.Background(), hits, "alice"))
	check(hits.Close(context.Background()))
	// Output: true 9 0s
}

func Example() {
	w := newWorld()
	defer w.close()
	check(serve(context.Background(), w.redis.Addr()))
	// Output: 1
}
