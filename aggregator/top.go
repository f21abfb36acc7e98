package aggregator

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/scan"
)

// MaxTop is the most keys that Top returns. Entries has no such limit.
const MaxTop = 100_000

// Entry is a Key string and its Count int64.
type Entry = scan.Entry

// Top returns the n keys with the most hits in the window, exactly, with ties in
// order of key. It flushes this server and then reads every key of the window,
// in steps that do not block Redis, so it suits a dashboard and not a request.
func (c *Counter) Top(ctx context.Context, window time.Duration, n int) ([]Entry, error) {
	return c.TopOf(ctx, "", window, n)
}

// TopOf is Top among the keys that begin with prefix, which is never a pattern.
func (c *Counter) TopOf(ctx context.Context, prefix string, window time.Duration, n int) ([]Entry, error) {
	return c.top(ctx, prefix, n, func() ([]level.Span, error) { return c.windowSpans(ctx, window) })
}

// TopBetween is TopOf for a range such as Between takes.
func (c *Counter) TopBetween(ctx context.Context, prefix string, from, to time.Time, n int) ([]Entry, error) {
	return c.top(ctx, prefix, n, func() ([]level.Span, error) { return c.rangeSpans(ctx, from, to) })
}

func (c *Counter) top(ctx context.Context, prefix string, n int, cover func() ([]level.Span, error)) ([]Entry, error) {
	if n < 1 || n > MaxTop {
		return nil, fmt.Errorf("%w: n is from 1 to %d, not %d", ErrInvalid, MaxTop, n)
	}
	if err := checkKeyPrefix(prefix); err != nil {
		return nil, err
	}
	spans, err := cover()
	if err != nil {
		return nil, err
	}
	return c.scanner().Top(ctx, prefix, spans, n)
}

func (c *Counter) scanner() *scan.Scanner {
	return &scan.Scanner{Store: c.node().Store(), Sender: c.node().Sender()}
}

func checkKeyPrefix(prefix string) error {
	if len(prefix) > MaxKey {
		return fmt.Errorf("%w: a prefix of %d bytes is longer than any key, which is at most %d", ErrInvalid, len(prefix), MaxKey)
	}
	return nil
}
