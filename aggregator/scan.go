package aggregator

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/scan"
)

// windowScan returns the scan of a window that ends now.
func (c *Counter) windowScan(ctx context.Context, prefix string, window time.Duration) (scan.Query, error) {
	if err := checkKeyPrefix(prefix); err != nil {
		return scan.Query{}, err
	}
	spans, err := c.windowSpans(ctx, window)
	if err != nil {
		return scan.Query{}, err
	}
	cover, err := c.cover(ctx)
	cover.Spans = spans
	return scan.Query{Prefix: prefix, Cover: cover, Name: window.String(), Slides: true}, err
}

// rangeScan returns the scan from one instant up to another.
func (c *Counter) rangeScan(ctx context.Context, prefix string, from, to time.Time) (scan.Query, error) {
	if err := checkKeyPrefix(prefix); err != nil {
		return scan.Query{}, err
	}
	cover, _, err := c.coverEdges(ctx, []time.Time{from, to})
	return scan.Query{Prefix: prefix, Cover: cover}, err
}

// wholeScan returns a scan that finds every key with a hit, even one dated ahead.
func (c *Counter) wholeScan(ctx context.Context, prefix string) (scan.Query, error) {
	if err := checkKeyPrefix(prefix); err != nil {
		return scan.Query{}, err
	}
	cover, err := c.cover(ctx)
	if err != nil {
		return scan.Query{}, err
	}
	y := cover.Layout
	first := y.Oldest(cover.Now)
	for l := range y.Levels() {
		first = y.SlotOf(l, first) * y.Width(l)
	}
	cover.AddOpen(first, cover.Now+ring.Lead+1)
	return scan.Query{Prefix: prefix, Cover: cover, Slides: true}, nil
}

func checkKeyPrefix(prefix string) error {
	if len(prefix) > MaxKey {
		return fmt.Errorf("%w: a prefix of %d bytes is longer than any key, which is at most %d", ErrInvalid, len(prefix), MaxKey)
	}
	return nil
}
