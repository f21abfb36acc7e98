// Plans limits each customer of an API by the plan that they pay for.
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
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

var plans = map[string]string{
	"free": "20/min, 1000/calendar-month",
	"pro":  "100/s, 1000000/calendar-month",
}

type customer struct {
	id, plan   string
	subscribed time.Time
}

// customers stands for your database, and is indexed by API key.
var customers = map[string]customer{
	"free-key": {"customer-1", "free", time.Date(2025, time.March, 15, 0, 0, 0, 0, time.UTC)},
	"pro-key":  {"customer-2", "pro", time.Date(2025, time.June, 1, 0, 0, 0, 0, time.UTC)},
}

// The Retention has to cover the longest rule, and whatever you want to report on later.
var usageConfig = aggregator.Config{Name: "api", Retention: 90 * 24 * time.Hour}

func limiterFor(usage *aggregator.Counter, c customer) (*limit.Limiter, error) {
	rules, err := limit.ParseRules(plans[c.plan])
	if err != nil {
		return nil, err
	}
	for i := range rules {
		if rules[i].Per == limit.Month {
			rules[i].Start = c.subscribed
		}
	}
	return limit.New(usage, limit.Config{Rules: rules})
}

func routes(usage *aggregator.Counter) (http.Handler, error) {
	limiters := make(map[string]*limit.Limiter)
	for _, c := range customers {
		limiter, err := limiterFor(usage, c)
		if err != nil {
			return nil, err
		}
		limiters[c.id] = limiter
	}
	costs := func(n int64, next http.HandlerFunc) http.Handler {
		return middleware.LimitAll(func(r *http.Request) []limit.Ask {
			c := r.Context().Value(customerKey{}).(customer)
			return []limit.Ask{{Limiter: limiters[c.id], Key: c.id, N: n}}
		}, middleware.LimitConfig{})(next)
	}

	mux := http.NewServeMux()
	mux.Handle("GET /search", costs(1, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "results") }))
	mux.Handle("GET /report", costs(10, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "a report") }))
	return authenticate(mux), nil
}

type customerKey struct{}

func authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, ok := customers[r.Header.Get("X-API-Key")]
		if !ok {
			http.Error(w, "unknown API key", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), customerKey{}, c)))
	})
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	usage, err := aggregator.New(rdb, usageConfig)
	if err != nil {
		return err
	}
	handler, err := routes(usage)
	if err != nil {
		return err
	}

	server := &http.Server{Addr: cmp.Or(os.Getenv("ADDR"), "localhost:8080"), Handler: handler, ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(err, server.Shutdown(closing), usage.Close(closing))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
