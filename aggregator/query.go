package aggregator

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/ring"
)

func (c *Counter) sum(ctx context.Context, key string, spans []level.Span) (sum int64, err error) {
	err = c.node().Queries().Read(ctx, []string{key}, spans, func(_ string, _ level.Span, counts []int64) {
		sum = ring.Plus(sum, lookup.Sum(counts))
	})
	if err != nil {
		return 0, err
	}
	return sum, nil
}

func (c *Counter) sumWindow(ctx context.Context, key string, window time.Duration) (int64, error) {
	spans, err := c.windowSpans(ctx, window)
	if err != nil {
		return 0, err
	}
	return c.sum(ctx, key, spans)
}

// Count returns a key's hits in the window: all that any server has flushed,
// and this server's unflushed ones. It makes one round trip.
func (c *Counter) Count(ctx context.Context, key string, window time.Duration) (int64, error) {
	if err := buffer.CheckKey(key); err != nil {
		return 0, err
	}
	return c.sumWindow(ctx, key, window)
}

// Total is Count for all keys together.
func (c *Counter) Total(ctx context.Context, window time.Duration) (int64, error) {
	return c.sumWindow(ctx, lookup.AllKeys, window)
}

// Counts is Count for many keys, in far fewer round trips.
func (c *Counter) Counts(ctx context.Context, keys []string, window time.Duration) ([]int64, error) {
	index := make(map[string]int, len(keys))
	distinct := make([]string, 0, len(keys))
	for i, key := range keys {
		if err := buffer.CheckKey(key); err != nil {
			return nil, fmt.Errorf("key %d of %d: %w", i+1, len(keys), err)
		}
		if _, seen := index[key]; !seen {
			index[key], distinct = i, append(distinct, key)
		}
	}
	spans, err := c.windowSpans(ctx, window)
	if err != nil {
		return nil, err
	}
	sums := make([]int64, len(keys))
	err = c.node().Queries().Read(ctx, distinct, spans, func(key string, _ level.Span, counts []int64) {
		sum := &sums[index[key]]
		*sum = ring.Plus(*sum, lookup.Sum(counts))
	})
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		sums[i] = sums[index[key]]
	}
	return sums, nil
}

// Between is Count from one instant up to, but not including, another. Both are
// inside Retention, and are edges of the finest slots that are kept for their time.
// An end that is now or later means up to now. Up to Settled, the result misses nothing.
func (c *Counter) Between(ctx context.Context, key string, from, to time.Time) (int64, error) {
	if err := buffer.CheckKey(key); err != nil {
		return 0, err
	}
	spans, err := c.rangeSpans(ctx, from, to)
	if err != nil {
		return 0, err
	}
	return c.sum(ctx, key, spans)
}

// Estimate is a count from memory.
type Estimate struct {
	Count int64
	Age   time.Duration // since Redis was last read for it
}

// Estimate is Count without the round trip. The first call for a key loads it;
// from then on it is refreshed every second, until a minute passes without a call.
//
// This server's hits show at once, and other servers' about a second after
// Count would show them. Their late hits and resets show within 10 s. With
// Redis away the window keeps sliding and Age grows.
func (c *Counter) Estimate(ctx context.Context, key string, window time.Duration) (Estimate, error) {
	if err := buffer.CheckKey(key); err != nil {
		return Estimate{}, err
	}
	w, err := c.node().Window(window)
	if err != nil {
		return Estimate{}, err
	}
	if c.node().Closed() {
		return Estimate{}, ErrClosed
	}
	count, age, err := c.node().Cache().Estimate(ctx, key, w)
	return Estimate{Count: count, Age: age}, err
}
