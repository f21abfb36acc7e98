// Alert prints a line when a route has failed ten times in a minute, across all servers.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

func watch(ctx context.Context, failures *aggregator.Counter, notify func(message string)) error {
	for entry, err := range failures.Watch(ctx, "5xx:", time.Minute, 10) {
		switch {
		case errors.Is(err, aggregator.ErrUnavailable):
			notify("cannot read the counts: " + err.Error()) // the loop resumes when Redis is back
		case err != nil:
			return err
		default:
			notify(fmt.Sprintf("%q failed %d times in the last minute", strings.TrimPrefix(entry.Key, "5xx:"), entry.Count))
		}
	}
	return nil
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	failures, err := aggregator.New(rdb, aggregator.Config{Name: "failures"})
	if err != nil {
		return err
	}
	err = watch(ctx, failures, func(message string) { fmt.Println(message) })

	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(err, failures.Close(closing))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
