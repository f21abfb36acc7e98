package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
)

const (
	defaultName = "default"
	retryPause  = 250 * time.Millisecond

	// defaultGrace, after serve has drained its requests, fits the 10 s that Docker allows.
	defaultGrace = 5 * time.Second
)

// writerFlags are shared by the commands that count hits.
type writerFlags struct {
	Resolution span `env:"HITRING_RESOLUTION" placeholder:"1s" help:"For a new counter, the width of a slot: 1s, 1m or 1h."`
	Retention  span `env:"HITRING_RETENTION" placeholder:"1h" help:"For a new counter, the longest window: up to 400d."`
	Grace      span `default:"${grace}" help:"How long to keep trying the last flush."`
}

// config returns the settings for a new counter.
func (f writerFlags) config(prefix, name string, log *slog.Logger) aggregator.Config {
	return aggregator.Config{Name: name, Prefix: prefix, Resolution: time.Duration(f.Resolution), Retention: time.Duration(f.Retention), Logger: log}
}

// writerName is counterName for a command that creates the first counter.
func (a *app) writerName(ctx context.Context) (string, error) {
	name, err := a.counterName(ctx)
	if errors.Is(err, aggregator.ErrNotFound) {
		return defaultName, nil
	}
	return name, err
}

// infoOf returns the settings that Redis holds for a counter.
func (a *app) infoOf(ctx context.Context, name string) (aggregator.Info, error) {
	c, err := a.openNamed(ctx, name)
	if err != nil {
		return aggregator.Info{}, err
	}
	defer c.Close(ctx) // it holds no hits
	return c.Info(), nil
}

// adopt gives cfg the settings of the counter in Redis, if that exists.
func (a *app) adopt(ctx context.Context, cfg *aggregator.Config) error {
	info, err := a.infoOf(ctx, cfg.Name)
	if errors.Is(err, aggregator.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	a.keepSettings(cfg, info)
	return nil
}

func (a *app) keepSettings(cfg *aggregator.Config, info aggregator.Info) {
	if cmp.Or(cfg.Resolution, info.Resolution) != info.Resolution || cmp.Or(cfg.Retention, info.Retention) != info.Retention {
		a.notef("counter %s exists, and keeps its resolution of %s and retention of %s", info.Name, span(info.Resolution), span(info.Retention))
	}
	cfg.Resolution, cfg.Retention = info.Resolution, info.Retention
}

// join returns a Counter once its counter exists in Redis.
func join(ctx context.Context, rdb redis.UniversalClient, cfg aggregator.Config) (*aggregator.Counter, error) {
	c, err := aggregator.New(rdb, cfg)
	if err != nil {
		return nil, err
	}
	if _, err := c.Settled(ctx); err != nil {
		_ = c.Close(ctx) // it holds no hits
		return nil, err
	}
	return c, nil
}

// drain closes c, trying for as long as grace. It takes no context because it
// has to run after a signal. It fails unless every accepted hit is in Redis.
func drain(c *aggregator.Counter, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	err := c.Close(ctx)
	for errors.Is(err, aggregator.ErrUnavailable) && c.Stats().Pending > 0 && pause(ctx, retryPause) {
		if again := c.Close(ctx); again == nil || ctx.Err() == nil {
			err = again // Redis's last word says more than the deadline does
		}
	}
	switch stats := c.Stats(); {
	case stats.Pending > 0:
		return err
	case stats.Dropped+stats.Lost > 0:
		return fmt.Errorf("of %s, %d were dropped unsent and Redis forgot %d", quantity(stats.Accepted, "hit"), stats.Dropped, stats.Lost)
	}
	return nil
}
