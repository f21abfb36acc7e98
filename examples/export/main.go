// Export writes each customer's usage on one day as CSV.
package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

func export(ctx context.Context, usage *aggregator.Counter, day time.Time, out io.Writer) error {
	end := day.AddDate(0, 0, 1)
	settled, err := usage.Settled(ctx)
	if err != nil {
		return err
	}
	if settled.Before(end) {
		return fmt.Errorf("the day is not complete: the counts are final only up to %s", settled.UTC().Format(time.RFC3339))
	}

	// Nothing is written until every key is read, so that a failure cannot leave half a bill.
	var rows [][]string
	for entry, err := range usage.Entries(ctx, "", day, end) {
		if err != nil {
			return err
		}
		rows = append(rows, []string{day.Format(time.DateOnly), entry.Key, strconv.FormatInt(entry.Count, 10)})
	}
	slices.SortFunc(rows, slices.Compare)
	return csv.NewWriter(out).WriteAll(slices.Insert(rows, 0, []string{"day", "customer", "hits"}))
}

func run(ctx context.Context) error {
	if len(os.Args) != 2 {
		return errors.New("usage: export YYYY-MM-DD")
	}
	day, err := time.ParseInLocation(time.DateOnly, os.Args[1], time.UTC)
	if err != nil {
		return err
	}

	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	usage, err := aggregator.Open(ctx, rdb, "api")
	if err != nil {
		return err
	}
	return errors.Join(export(ctx, usage, day, os.Stdout), usage.Close(ctx))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
