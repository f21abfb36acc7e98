// Pace fetches the URLs in its arguments. All its copies together make no more than
// ten requests a second to a host.
package main

import (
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
	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// paced is an http.RoundTripper, so it also paces redirects, and any SDK that takes an http.Client.
type paced struct {
	limiter *limit.Limiter
	next    http.RoundTripper
}

func (p paced) RoundTrip(r *http.Request) (*http.Response, error) {
	if _, err := p.limiter.Wait(r.Context(), r.URL.Host, 1); err != nil {
		if r.Body != nil {
			r.Body.Close() // a RoundTripper has to, even when it fails
		}
		return nil, err
	}
	return p.next.RoundTrip(r)
}

func pacedClient(calls *aggregator.Counter, next http.RoundTripper) (*http.Client, error) {
	limiter, err := limit.New(calls, limit.Config{
		Rules:    []limit.Rule{{Max: 10, Window: time.Second}},
		OnOutage: limit.Deny, // without Redis, callers wait until it is back
	})
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: paced{limiter, next}, Timeout: time.Minute}, nil
}

func fetchAll(ctx context.Context, client *http.Client, urls []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, address := range urls {
		group.Go(func() error {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
			if err != nil {
				return err
			}
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			fmt.Println(response.StatusCode, address)
			return response.Body.Close()
		})
	}
	return group.Wait()
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	calls, err := aggregator.New(rdb, aggregator.Config{Name: "outbound"})
	if err != nil {
		return err
	}
	client, err := pacedClient(calls, http.DefaultTransport)
	if err != nil {
		return err
	}
	err = fetchAll(ctx, client, os.Args[1:])

	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(err, calls.Close(closing))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
