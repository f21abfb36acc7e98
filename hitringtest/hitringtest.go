// Package hitringtest gives a test a real Counter, on a Redis inside the process
// and a clock that the test moves.
//
// It opens no socket, so it also works inside a [testing/synctest] bubble.
package hitringtest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/store"
)

// patience bounds each wait for the embedded Redis, so that a fault fails a test and does not hang it.
const patience = 30 * time.Second

// Fleet is a test's Redis, its clock, and the servers that count on them.
// It is safe for concurrent use.
type Fleet struct {
	t     testing.TB
	cfg   aggregator.Config
	redis *embedded

	mu       sync.Mutex
	counters []*aggregator.Counter
}

// New returns a Counter on an empty Redis, and the Fleet that controls both. They
// are closed when the test ends. The Name defaults to "test", and the log goes to
// the test's output.
//
// The clock stands still until Advance moves it. It begins at midnight UTC on
// Monday, 1 January 2001, where an hour, a day, a week and a month all begin.
// With a cfg.TestClock it shows that time instead, plus every Advance. So time.Now
// gives a clock that runs by itself, and in a synctest bubble one that follows time.Sleep.
func New(t testing.TB, cfg aggregator.Config) (*aggregator.Counter, *Fleet) {
	t.Helper()
	clock := cfg.TestClock
	if clock == nil {
		clock = func() time.Time { return time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC) }
	}
	f := &Fleet{t: t, cfg: cfg, redis: newEmbedded(clock)}
	t.Cleanup(f.redis.close)
	return f.AddServer(), f
}

// AddServer returns another server's handle on the counter that New made.
func (f *Fleet) AddServer() *aggregator.Counter {
	f.t.Helper()
	return f.NewCounter(f.cfg)
}

// NewCounter returns a Counter with a Config of its own, on the same Redis and
// clock. It has the defaults of New, and its TestClock is not used.
func (f *Fleet) NewCounter(cfg aggregator.Config) *aggregator.Counter {
	f.t.Helper()
	cfg.Name = cmp.Or(cfg.Name, "test")
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.NewTextHandler(f.t.Output(), nil)))
	cfg.TestClock = f.redis.now
	c, err := aggregator.New(f.redis.client, cfg)
	if err != nil {
		f.t.Fatalf("hitringtest: %v", err)
	}
	f.mu.Lock()
	f.counters = append(f.counters, c)
	f.mu.Unlock()
	f.t.Cleanup(func() {
		f.redis.down.Store(false)
		f.call(c.Close)
	})
	return c
}

// Client returns the client of the embedded Redis, for code that takes one.
func (f *Fleet) Client() *redis.Client { return f.redis.client }

// Now returns the clock's time.
func (f *Fleet) Now() time.Time { return f.redis.now() }

// Advance moves the clock forward, at the same cost for a second as for a year.
// When it returns, keys have expired, every server has flushed, and Count, Estimate
// and Settled are up to date on all of them. Advance(0) only brings them up to date.
//
// Timers are not moved. A Limiter's Wait and a Counter's Watch look again each
// second, so they notice after about a second of real time, or of a bubble's.
// Wait also keeps a margin of a little over one step of the window, so move past that.
func (f *Fleet) Advance(d time.Duration) {
	f.t.Helper()
	if d < 0 {
		f.t.Fatalf("hitringtest: the clock cannot go back, and Advance got %v", d)
	}
	f.flush()
	f.redis.advance(d)
	f.catchUp()
}

// StopRedis makes every command fail at once, as if Redis were out of reach. It keeps its
// data, and the hits so far are flushed first.
func (f *Fleet) StopRedis() {
	f.t.Helper()
	f.catchUp()
	f.redis.down.Store(true)
}

// StartRedis ends an outage. When it returns, every server has sent the hits that
// it held, and limiters decide with Redis again.
func (f *Fleet) StartRedis() {
	f.t.Helper()
	f.redis.down.Store(false)
	for _, c := range f.running() {
		f.call(func(ctx context.Context) error { return reconnect(ctx, (*node.Node)(c)) })
	}
	f.catchUp()
}

// catchUp does what the servers' timers would do, given time.
func (f *Fleet) catchUp() {
	f.t.Helper()
	// Each flush has a heartbeat. In the second round every server hears of all the others.
	f.flush()
	f.flush()
	for _, c := range f.running() {
		f.call((*node.Node)(c).Cache().Reload)
	}
}

func (f *Fleet) flush() {
	f.t.Helper()
	for _, c := range f.running() {
		f.call(c.Flush)
	}
}

// running returns the servers that are open and can reach Redis.
func (f *Fleet) running() []*aggregator.Counter {
	if f.redis.down.Load() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.counters), func(c *aggregator.Counter) bool { return (*node.Node)(c).Closed() })
}

// call does not use the test's context, which has ended by the time of a cleanup.
func (f *Fleet) call(work func(context.Context) error) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := work(ctx); err != nil && !errors.Is(err, aggregator.ErrClosed) && !errors.Is(err, errStopped) {
		f.t.Errorf("hitringtest: %v", err)
	}
}

// reconnect waits until a server no longer takes Redis for failing.
func reconnect(ctx context.Context, n *node.Node) error {
	for shard := range store.Shards {
		for n.Sender().Failure(shard) != nil && ctx.Err() == nil {
			n.Sender().Probe(shard)
			time.Sleep(time.Millisecond)
		}
	}
	return ctx.Err()
}
