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
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/internal/engine"
)

// Errors to test for with errors.Is.
var (
	// ErrInvalid is a bad key, n or Config, or a Resolution other than the counter's.
	ErrInvalid = engine.ErrInvalid
	// ErrWindow is a window or time that the Resolution cannot represent, or that is outside Retention.
	ErrWindow = engine.ErrWindow
	// ErrUnavailable is any failure to get an answer from Redis. It wraps the cause, such as a context's error.
	ErrUnavailable = engine.ErrUnavailable
	// ErrFull is a hit that was refused because unflushed hits fill MaxMemory.
	ErrFull = engine.ErrFull
	// ErrClosed is a call after Close.
	ErrClosed = engine.ErrClosed
	// ErrNotFound is Open of a name that Redis does not know.
	ErrNotFound = engine.ErrNotFound
)

// Counter is one server's handle on a named counter. Most callers want Hit and
// Count, and Close before they exit. To read on every request, use Estimate.
//
// A key is any 1 to 1,024 bytes. A window is a multiple of the Resolution, up
// to the Retention, and ends with the current slot.
//
// A Counter is safe for concurrent use. Make one with New or Open.
type Counter engine.Engine

func (c *Counter) engine() *engine.Engine { return (*engine.Engine)(c) }

// New returns a Counter at once, whether or not Redis is up. It borrows rdb,
// which must stay open until Close has returned.
func New(rdb redis.UniversalClient, cfg Config) (*Counter, error) {
	settings := cfg.withDefaults()
	if err := checkConfig(settings); err != nil {
		return nil, err
	}
	e, err := engine.New(rdb, settings)
	return (*Counter)(e), err
}

// Open returns a Counter for a name that exists, with the Resolution and
// Retention that Redis holds for it. It is not among the Servers unless it writes.
func Open(ctx context.Context, rdb redis.UniversalClient, name string) (*Counter, error) {
	e, err := engine.Open(ctx, rdb, Config{Name: name}.withDefaults())
	return (*Counter)(e), err
}

// Hit counts one hit now. It does no I/O. A refusal shows in Stats and the log.
func (c *Counter) Hit(key string) {
	_ = c.engine().Add(key, 1) // the engine has counted and logged it
}

// Add counts n hits now, from 0 to 2^40. It does no I/O.
func (c *Counter) Add(key string, n int64) error { return c.engine().Add(key, n) }

// AddAt counts n hits in the slot of t. A time outside Retention, or over 2 s
// ahead of Now, is an ErrWindow.
func (c *Counter) AddAt(key string, n int64, t time.Time) error { return c.engine().AddAt(key, n, &t) }

// Hit is one element of AddAll: Key string, N int64, and a Time that is zero for now.
type Hit = engine.Hit

// AddAll counts all the hits or, with an error, none.
func (c *Counter) AddAll(hits []Hit) error { return c.engine().AddAll(hits) }

// Reset takes away a key's hits on all servers: those in Redis, and this
// server's unflushed ones. Hits that other servers have not yet flushed stay, and
// count once they arrive. After an ErrUnavailable it may still take effect, on
// the same hits.
func (c *Counter) Reset(ctx context.Context, key string) error {
	if err := engine.CheckKey(key); err != nil {
		return err
	}
	return c.engine().Reset(ctx, key)
}

// Now returns the time by which hits are stamped: Redis's, or the host's until
// Redis has first answered.
func (c *Counter) Now() time.Time { return c.engine().Now() }

// Flush returns nil once every earlier hit is in Redis. It also checks that Redis
// still has the hits of earlier flushes, and sends again what it can; the rest
// shows in Stats.Lost. After an error the hits are kept for the next flush.
func (c *Counter) Flush(ctx context.Context) error { return c.engine().Flush(ctx) }

// Close stops counting and flushes. Its error says how many hits are unsent, and
// calling it again tries again.
func (c *Counter) Close(ctx context.Context) error { return c.engine().Close(ctx) }

// Stats accounts for this server's hits. Accepted = Stored + Pending + Dropped.
type Stats struct {
	Accepted int64 // taken, less Returned
	Stored   int64 // acknowledged by Redis
	Pending  int64 // not yet acknowledged
	Dropped  int64 // left Retention unsent, or overflowed a slot

	Refused  int64 // turned away at the call
	Lost     int64 // stored, then forgotten by Redis, and no longer held here
	Resent   int64 // stored, then forgotten by Redis, and sent again
	Returned int64 // taken back by a limiter, after a refusal or for a Refund

	FlushErrors int64         // flushes that failed; on a cluster, once for each shard
	FlushLag    time.Duration // every hit older than this is in Redis
	ClockOffset time.Duration // how far Redis's clock is ahead of the host's
	Keys        int64         // held in memory
	Memory      int64         // bytes held, as counted against MaxMemory
}

// Stats does no I/O. It takes time in proportion to the keys with unflushed hits.
func (c *Counter) Stats() Stats { return Stats(c.engine().Stats()) }
