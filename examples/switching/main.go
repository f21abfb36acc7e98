// Switching replaces httprate and redis_rate with hitring, which at first only watches.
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

	"github.com/go-chi/httprate"
	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

// limitPages gives each address ten requests a minute, as httprate did.
func limitPages(counter *aggregator.Counter, switched bool, next http.Handler) (http.Handler, error) {
	limiter, err := limit.New(counter, limit.Config{Rules: []limit.Rule{{Max: 10, Window: time.Minute}}})
	if err != nil {
		return nil, err
	}
	address := middleware.ByAddress()
	next = middleware.Limit(limiter, middleware.LimitConfig{Key: address, Shadow: !switched})(next)
	if switched {
		return next, nil
	}
	return httprate.LimitBy(10, time.Minute, func(r *http.Request) (string, error) { return address.Of(r), nil })(next), nil
}

// mailLimit gives each list three mails an hour, as redis_rate did.
type mailLimit struct {
	old      *redis_rate.Limiter
	limiter  *limit.Limiter
	switched bool
}

func (m mailLimit) allow(ctx context.Context, list string) (bool, error) {
	if m.switched {
		decision, err := m.limiter.Allow(ctx, list, 1)
		return decision.Allowed, err
	}
	result, err := m.old.Allow(ctx, list, redis_rate.PerHour(3))
	if err != nil || result.Allowed == 0 {
		return false, err
	}
	if decision, err := m.limiter.Allow(ctx, list, 1); !decision.Allowed {
		log.Printf("hitring would not have allowed a mail to %q (error: %v)", list, err)
	}
	return true, nil
}

func routes(rdb *redis.Client, counter *aggregator.Counter, switched bool) (http.Handler, error) {
	limiter, err := limit.New(counter, limit.Config{Rules: []limit.Rule{{Max: 3, Window: time.Hour}}})
	if err != nil {
		return nil, err
	}
	mails := mailLimit{redis_rate.NewLimiter(rdb), limiter, switched}

	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "a page") })
	mux.HandleFunc("/mail", func(w http.ResponseWriter, r *http.Request) {
		switch allowed, err := mails.allow(r.Context(), "list:news"); {
		case err != nil:
			log.Print(err)
			http.Error(w, "try again later", http.StatusServiceUnavailable)
		case !allowed:
			http.Error(w, "too many mails", http.StatusTooManyRequests)
		default:
			fmt.Fprintln(w, "sent")
		}
	})
	return limitPages(counter, switched, mux)
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	counter, err := aggregator.New(rdb, aggregator.Config{Name: "limits"})
	if err != nil {
		return err
	}
	handler, err := routes(rdb, counter, os.Getenv("LIMITER") == "hitring")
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
	return errors.Join(err, server.Shutdown(closing), counter.Close(closing))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
