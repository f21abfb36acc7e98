package aggregator_test

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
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

func Example() {
	w := newWorld()
	defer w.close()
	check(serve(context.Background(), w.redis.Addr()))
	// Output: 1
}
