package counter_test

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A read that races a flush must find each of this server's hits exactly once,
// whether it is in memory, on the wire or in Redis.
func (s *counterSuite) TestReadsRacingOwnFlushesCountEachHitOnce() {
	const others, flushes = 1000, 40
	other := s.server(s.manual(time.Hour))
	s.add(other, "k", others)
	s.flush(other)
	cfg := s.manual(time.Hour)
	cfg.FlushInterval = 10 * time.Millisecond
	c := s.server(cfg)

	var begun, done atomic.Int64
	var stop atomic.Bool
	g, ctx := errgroup.WithContext(s.ctx())
	repeat := func(step func() error) {
		g.Go(func() (err error) {
			for ; err == nil && !stop.Load() && ctx.Err() == nil; time.Sleep(time.Millisecond) {
				err = step()
			}
			return err
		})
	}
	repeat(func() error {
		begun.Add(1)
		defer done.Add(1)
		return c.Add("k", 1)
	})
	for name, read := range map[string]func() (int64, error){
		"Count": func() (int64, error) { return c.Count(ctx, "k", 3*time.Minute) },
		"Total": func() (int64, error) { return c.Total(ctx, 3*time.Minute) },
		"Estimate": func() (int64, error) {
			estimate, err := c.Estimate(ctx, "k", 3*time.Minute)
			return estimate.Count, err
		},
	} {
		repeat(func() error {
			least, now := others+done.Load(), s.clock.Now()
			n, err := read()
			if !s.clock.Now().Equal(now) {
				least = others // the newest hits may be past the window that was read
			}
			if most := others + begun.Load(); err == nil && (n < least || n > most) {
				return fmt.Errorf("%s is %d, and not from %d to %d", name, n, least, most)
			}
			return err
		})
	}
	g.Go(func() (err error) {
		defer stop.Store(true)
		for i := 0; i < flushes && err == nil; i++ {
			if i%5 == 0 {
				s.clock.Advance(17 * time.Second)
			}
			time.Sleep(cfg.FlushInterval)
			err = c.Flush(ctx)
		}
		return err
	})
	s.Require().NoError(g.Wait())
	s.flush(c)
	s.Equal(others+done.Load(), s.count(other, "k", time.Hour))
}
