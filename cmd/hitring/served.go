package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hitring/hitring/aggregator"
)

// served owns the Counters that serve has started, so that all get their last flush.
type served struct {
	app *app

	mu       sync.Mutex
	counters []*aggregator.Counter
}

func (s *served) start(cfg aggregator.Config) (*aggregator.Counter, error) {
	c, err := aggregator.New(s.app.rdb, cfg)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters = append(s.counters, c)
	return c, nil
}

// open starts a Counter for a name that exists, so that no request can create one.
func (s *served) open(ctx context.Context, name string) (*aggregator.Counter, error) {
	info, err := s.app.infoOf(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.start(aggregator.Config{Name: name, Prefix: s.app.Prefix, Resolution: info.Resolution, Retention: info.Retention, Logger: s.app.log})
}

// drain gives all the Counters the same grace, side by side.
func (s *served) drain(grace time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var wg sync.WaitGroup
	errs := make([]error, len(s.counters))
	for i, c := range s.counters {
		wg.Go(func() {
			if err := drain(c, grace); err != nil {
				errs[i] = fmt.Errorf("counter %s: %w", c.Info().Name, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
