// Echo counts requests by route and limits them by client, in an Echo server.
package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/labstack/echo/v5"
	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

func routes(requests, clients *aggregator.Counter) (http.Handler, error) {
	limiter, err := limit.New(clients, limit.Config{Rules: []limit.Rule{{Max: 10, Window: time.Minute}}})
	if err != nil {
		return nil, err
	}
	limited := echo.WrapMiddleware(middleware.Limit(limiter, middleware.LimitConfig{Key: middleware.ByAddress()}))

	e := echo.New()
	e.Use(echo.WrapMiddleware(middleware.Count(requests, middleware.CountConfig{Key: middleware.ByRoute()})))
	e.GET("/users/:id", func(c *echo.Context) error { return c.String(http.StatusOK, "user "+c.Param("id")+"\n") }, limited)
	e.GET("/health", func(c *echo.Context) error { return c.NoContent(http.StatusNoContent) })
	return e, nil
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	requests, err := aggregator.New(rdb, aggregator.Config{Name: "routes"})
	if err != nil {
		return err
	}
	clients, err := aggregator.New(rdb, aggregator.Config{Name: "clients"})
	if err != nil {
		return err
	}
	handler, err := routes(requests, clients)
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
	return errors.Join(err, server.Shutdown(closing), requests.Close(closing), clients.Close(closing))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
