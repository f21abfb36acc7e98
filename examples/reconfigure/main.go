// Reconfigure moves a running fleet from slots of a minute to slots of a second, in stages.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

var (
	oldConfig = aggregator.Config{Name: "orders", Resolution: time.Minute, Retention: time.Hour}
	newConfig = aggregator.Config{Name: "orders-v2", Resolution: time.Second, Retention: time.Hour}
)

// stages lists the counters that each stage writes. The first of them also answers.
var stages = map[string][]aggregator.Config{
	"1": {oldConfig},
	"2": {oldConfig, newConfig},
	"3": {newConfig, oldConfig},
	"4": {newConfig},
}

func routes(counters []*aggregator.Counter) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", func(http.ResponseWriter, *http.Request) {
		for _, counter := range counters {
			counter.Hit("placed")
		}
	})
	mux.HandleFunc("GET /orders", func(w http.ResponseWriter, r *http.Request) {
		n, err := counters[0].Count(r.Context(), "placed", time.Hour)
		if err != nil {
			log.Print(err)
			http.Error(w, "the count is not available", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, n)
	})
	return mux
}

func run(ctx context.Context) (err error) {
	configs, ok := stages[os.Getenv("STAGE")]
	if !ok {
		return errors.New("set STAGE to 1, 2, 3 or 4")
	}
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	counters := make([]*aggregator.Counter, len(configs))
	for i, config := range configs {
		if counters[i], err = aggregator.New(rdb, config); err != nil {
			return err
		}
	}

	server := &http.Server{Addr: cmp.Or(os.Getenv("ADDR"), "localhost:8080"), Handler: routes(counters), ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	err = errors.Join(err, server.Shutdown(closing))
	for _, counter := range counters {
		err = errors.Join(err, counter.Close(closing))
	}
	return err
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
