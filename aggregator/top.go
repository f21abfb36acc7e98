package aggregator

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/scan"
)

// MaxTop is the most keys that Top returns. Entries has no such limit.
const MaxTop = 100_000

// Entry is a Key string and its Count int64.
type Entry = scan.Entry

// Top returns the n keys with the most hits in the window, exactly, with ties in
// order of key. It flushes this server and then reads every key of the window,
// in steps that do not block Redis, so it suits a dashboard and not a request.
// Repeated within two minutes, it reads only what has changed, as far as the rest
// fits in half of MaxMemory.
func (c *Counter) Top(ctx context.Context, window time.Duration, n int) ([]Entry, error) {
	return c.TopOf(ctx, "", window, n)
}

// TopOf is Top among the keys that begin with prefix, which is never a pattern.
func (c *Counter) TopOf(ctx context.Context, prefix string, window time.Duration, n int) ([]Entry, error) {
	if err := checkTop(n); err != nil {
		return nil, err
	}
	q, err := c.windowScan(ctx, prefix, window)
	if err != nil {
		return nil, err
	}
	return c.node().Scanner().Top(ctx, q, n)
}

// TopBetween is TopOf for a range such as Between takes.
func (c *Counter) TopBetween(ctx context.Context, prefix string, from, to time.Time, n int) ([]Entry, error) {
	if err := checkTop(n); err != nil {
		return nil, err
	}
	q, err := c.rangeScan(ctx, prefix, from, to)
	if err != nil {
		return nil, err
	}
	// The end is no part of the name, since "this month so far" has a new one each time.
	q.Name = format(from.UTC())
	return c.node().Scanner().Top(ctx, q, n)
}

func checkTop(n int) error {
	if n < 1 || n > MaxTop {
		return fmt.Errorf("%w: n is from 1 to %d, not %d", ErrInvalid, MaxTop, n)
	}
	return nil
}
