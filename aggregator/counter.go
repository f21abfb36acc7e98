// Package aggregator counts hits per key across many servers, and answers for
// any window.
//
// Each server counts in memory and flushes to Redis about once a second. So a
// hit costs no round trip, and a count can miss only the other servers' last
// FlushInterval. Every hit is counted once, whatever Redis or the network does
// with a flush.
package aggregator

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/membership"
	"github.com/hitring/hitring/internal/node"
	"github.com/hitring/hitring/store"
)

// Errors to test for with errors.Is.
var (
	// ErrInvalid is a bad key, n or Config, or a Resolution other than the counter's.
	ErrInvalid = errs.ErrInvalid
	// ErrWindow is a window or time that is outside Retention, or finer than the counter keeps it.
	ErrWindow = errs.ErrWindow
	// ErrUnavailable is any failure to get an answer from Redis. It wraps the cause, such as a context's error.
	ErrUnavailable = errs.ErrUnavailable
	// ErrFull is a hit that was refused because unflushed hits fill MaxMemory.
	ErrFull = errs.ErrFull
	// ErrClosed is a call after Close.
	ErrClosed = errs.ErrClosed
	// ErrNotFound is Open of a name that Redis does not know.
	ErrNotFound = errs.ErrNotFound
)

// Counter is one server's handle on a named counter. Most callers want Hit and
// Count, and Close before they exit. To read on every request, use Estimate.
//
// A key is any 1 to 1,024 bytes. A window ends with the current slot, is no longer
// than the Retention, and is a multiple of the step in which it slides. That is the
// Resolution, or a minute or a quarter of an hour for the longer windows of a
// Retention above 86,400 slots.
//
// A Counter is safe for concurrent use. Make one with New or Open.
type Counter node.Node

func (c *Counter) node() *node.Node { return (*node.Node)(c) }

// New returns a Counter at once, whether or not Redis is up. It borrows rdb,
// which must stay open until Close has returned.
func New(rdb redis.UniversalClient, cfg Config) (*Counter, error) {
	cfg = cfg.withDefaults()
	if err := cfg.check(); err != nil {
		return nil, err
	}
	st, err := cfg.store(rdb)
	if err != nil {
		return nil, err
	}
	return cfg.start(st, nil), nil
}

// Open returns a Counter for a name that exists, with the Resolution and
// Retention that Redis holds for it. It is not among the Servers unless it writes.
func Open(ctx context.Context, rdb redis.UniversalClient, name string, opts ...Option) (*Counter, error) {
	cfg := configOf(name, opts)
	st, err := cfg.store(rdb)
	if err != nil {
		return nil, err
	}
	var found membership.Found
	if err := errs.Await(ctx, func() (err error) { found, err = membership.Find(ctx, st); return err }); err != nil {
		return nil, err
	}
	if found.Resolution == 0 {
		return nil, fmt.Errorf("%w: %q", ErrNotFound, name)
	}
	cfg.Resolution, cfg.Retention = found.Step(level.Base), found.Retention()
	return cfg.start(st, &found), nil
}

func (c Config) store(rdb redis.UniversalClient) (*store.Store, error) {
	st, err := store.New(rdb, c.Prefix, c.Name, rand.Text()[:16]) // 80 bits
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return st, nil
}

func (c Config) start(st *store.Store, found *membership.Found) *Counter {
	return (*Counter)(node.New(node.Config{
		Store: st, Layout: level.For(c.Resolution, c.Retention), Found: found,
		FlushInterval: c.FlushInterval, MaxMemory: c.MaxMemory, Logger: c.Logger, TestClock: c.TestClock,
	}))
}

// Hit counts one hit now. It does no I/O. A refusal shows in Stats and the log.
func (c *Counter) Hit(key string) {
	_ = c.node().Buffer().Add(key, 1) // the buffer has had it counted and logged
}

// Add counts n hits now, from 0 to 2^40. It does no I/O.
func (c *Counter) Add(key string, n int64) error { return c.node().Buffer().Add(key, n) }

// AddAt counts n hits in the slot of t. A time outside Retention, or over 2 s
// ahead of Now, is an ErrWindow.
func (c *Counter) AddAt(key string, n int64, t time.Time) error {
	return c.node().Buffer().AddAt(key, n, t)
}

// Hit is one element of AddAll: Key string, N int64, and a Time that is zero for now.
type Hit = buffer.Hit

// AddAll counts all the hits or, with an error, none.
func (c *Counter) AddAll(hits []Hit) error { return c.node().Buffer().AddAll(hits) }

// Reset takes away a key's hits on all servers: those in Redis, and this
// server's unflushed ones. Hits that other servers have not yet flushed stay, and
// count once they arrive. After an ErrUnavailable it may still take effect, on
// the same hits.
func (c *Counter) Reset(ctx context.Context, key string) error {
	if err := buffer.CheckKey(key); err != nil {
		return err
	}
	return c.reset(ctx, []string{key})
}

func (c *Counter) reset(ctx context.Context, keys []string) error {
	if _, err := c.node().Ready(ctx); err != nil {
		return err
	}
	return c.node().Queries().Reset(ctx, keys)
}

// Now returns the time by which hits are stamped: Redis's, or the host's until
// Redis has first answered.
func (c *Counter) Now() time.Time { return c.node().Now() }

// Flush returns nil once every earlier hit is in Redis. It also checks that Redis
// still has the hits of earlier flushes, and sends again what it can; the rest
// shows in Stats.Lost. After an error the hits are kept for the next flush.
func (c *Counter) Flush(ctx context.Context) error { return c.node().Flush(ctx) }

// Close stops counting, lets the decisions under way finish, and flushes.
// Its error says how many hits are unsent, and
// calling it again tries again.
func (c *Counter) Close(ctx context.Context) error { return c.node().Close(ctx) }
