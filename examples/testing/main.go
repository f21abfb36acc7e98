// Testing sends a sign-in code to a user, at most three times an hour. Its test is the point.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

var errTooMany = errors.New("too many codes")

// sender takes a Counter, so that a test can give it one.
type sender struct{ limiter *limit.Limiter }

func newSender(codes *aggregator.Counter) (*sender, error) {
	limiter, err := limit.New(codes, limit.Config{
		Rules:    []limit.Rule{{Max: 3, Window: time.Hour}},
		OnOutage: limit.Deny,
	})
	return &sender{limiter}, err
}

func (s *sender) send(ctx context.Context, user string) error {
	decision, err := s.limiter.Allow(ctx, user, 1)
	if err != nil {
		return err
	}
	if !decision.Allowed {
		return fmt.Errorf("%w: try again in %v", errTooMany, decision.RetryAfter.Round(time.Second))
	}
	fmt.Println("sent a code to", user)
	return nil
}

func run(ctx context.Context) error {
	rdb := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	defer rdb.Close()
	codes, err := aggregator.New(rdb, aggregator.Config{Name: "codes"})
	if err != nil {
		return err
	}
	s, err := newSender(codes)
	if err != nil {
		return err
	}
	return errors.Join(s.send(ctx, "user-1"), codes.Close(ctx))
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
