package aggregator

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/engine"
	"github.com/hitring/hitring/internal/ring"
)

// MaxTop is the most keys that Top returns.
const MaxTop = 100_000

// span returns the slots of a window that ends now.
func (c *Counter) span(ctx context.Context, window time.Duration) (first, last int64, err error) {
	slots, err := c.engine().Slots(window)
	if err != nil {
		return 0, 0, err
	}
	last, err = c.engine().Ready(ctx)
	return last - slots + 1, last, err
}

func (c *Counter) sum(ctx context.Context, key string, first, last int64) (sum int64, err error) {
	err = c.engine().Read(ctx, []string{key}, first, last, func(_ string, _ int64, counts []int64) {
		sum = ring.Plus(sum, engine.Sum(counts))
	})
	if err != nil {
		return 0, err
	}
	return sum, nil
}

func (c *Counter) sumWindow(ctx context.Context, key string, window time.Duration) (int64, error) {
	first, last, err := c.span(ctx, window)
	if err != nil {
		return 0, err
	}
	return c.sum(ctx, key, first, last)
}

// Count returns a key's hits in the window: all that any server has flushed,
// and this server's unflushed ones. It makes one round trip.
func (c *Counter) Count(ctx context.Context, key string, window time.Duration) (int64, error) {
	if err := engine.CheckKey(key); err != nil {
		return 0, err
	}
	return c.sumWindow(ctx, key, window)
}

// Total is Count for all keys together.
func (c *Counter) Total(ctx context.Context, window time.Duration) (int64, error) {
	return c.sumWindow(ctx, engine.AllKeys, window)
}

// Counts is Count for many keys, in far fewer round trips.
func (c *Counter) Counts(ctx context.Context, keys []string, window time.Duration) ([]int64, error) {
	index := make(map[string]int, len(keys))
	distinct := make([]string, 0, len(keys))
	for i, key := range keys {
		if err := engine.CheckKey(key); err != nil {
			return nil, fmt.Errorf("key %d of %d: %w", i+1, len(keys), err)
		}
		if _, seen := index[key]; !seen {
			index[key], distinct = i, append(distinct, key)
		}
	}
	first, last, err := c.span(ctx, window)
	if err != nil {
		return nil, err
	}
	sums := make([]int64, len(keys))
	err = c.engine().Read(ctx, distinct, first, last, func(key string, _ int64, counts []int64) {
		sum := &sums[index[key]]
		*sum = ring.Plus(*sum, engine.Sum(counts))
	})
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		sums[i] = sums[index[key]]
	}
	return sums, nil
}

// Between is Count from one instant up to, but not including, another. Both
// must be edges of slots inside Retention, so the latest is the end of the
// current slot. Up to Settled, the result misses nothing.
func (c *Counter) Between(ctx context.Context, key string, from, to time.Time) (int64, error) {
	if err := engine.CheckKey(key); err != nil {
		return 0, err
	}
	clock, cfg := c.engine().Clock(), c.engine().Config()
	for _, edge := range [...]time.Time{from, to} {
		if !clock.Start(clock.SlotAt(edge)).Equal(edge) {
			return 0, fmt.Errorf("%w: %s is not a multiple of the Resolution, %v", ErrWindow, edge.Format(time.RFC3339Nano), cfg.Resolution)
		}
	}
	oldest, newest, err := c.span(ctx, cfg.Retention)
	if err != nil {
		return 0, err
	}
	first, last := clock.SlotAt(from), clock.SlotAt(to)-1
	if first > last || first < oldest || last > newest {
		return 0, fmt.Errorf("%w: %s to %s is empty, or not inside Retention, which is now %s to %s", ErrWindow,
			from.Format(time.RFC3339), to.Format(time.RFC3339),
			clock.Start(oldest).Format(time.RFC3339), clock.Start(newest+1).Format(time.RFC3339))
	}
	return c.sum(ctx, key, first, last)
}

// Entry is a key and its count.
type Entry struct {
	Key   string
	Count int64
}

// Top returns the n keys with the most hits in the window, exactly, with ties in
// order of key. It flushes this server and then reads every key of the window,
// in steps that do not block Redis, so it suits a dashboard and not a request.
func (c *Counter) Top(ctx context.Context, window time.Duration, n int) ([]Entry, error) {
	if n < 1 || n > MaxTop {
		return nil, fmt.Errorf("%w: n is from 1 to %d, not %d", ErrInvalid, MaxTop, n)
	}
	first, last, err := c.span(ctx, window)
	if err != nil {
		return nil, err
	}
	top, err := c.engine().Top(ctx, first, last, n)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(top))
	for i, entry := range top {
		entries[i] = Entry(entry)
	}
	return entries, nil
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
	if err := engine.CheckKey(key); err != nil {
		return Estimate{}, err
	}
	slots, err := c.engine().Slots(window)
	if err != nil {
		return Estimate{}, err
	}
	count, age, err := c.engine().Estimate(ctx, key, slots)
	return Estimate{Count: count, Age: age}, err
}
