package aggregator

import (
	"context"
	"fmt"
	"time"
)

// MaxTop is the most keys that Top returns.
const MaxTop = 100_000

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
	spans, err := c.windowSpans(ctx, window)
	if err != nil {
		return nil, err
	}
	top, err := c.node().Queries().Top(ctx, spans, n)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(top))
	for i, entry := range top {
		entries[i] = Entry(entry)
	}
	return entries, nil
}
