package aggregator

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
)

func (c *Counter) clock() *clock.Clock { return c.node().Buffer().Clock() }

// cover waits for Redis's clock, and returns an empty Cover as of now.
func (c *Counter) cover(ctx context.Context) (level.Cover, error) {
	now, err := c.node().Ready(ctx)
	return level.Cover{Layout: c.node().Buffer().Layout(), Now: now}, err
}

// windowSpans returns what to read for a window that ends now.
func (c *Counter) windowSpans(ctx context.Context, window time.Duration) ([]level.Span, error) {
	w, err := c.node().Window(window)
	if err != nil {
		return nil, err
	}
	cover, err := c.cover(ctx)
	if err != nil {
		return nil, err
	}
	cover.Add(w.First(cover.Now), cover.Now+1, level.Day)
	return cover.Spans, nil
}

// rangeSpans returns what to read from one instant up to another.
func (c *Counter) rangeSpans(ctx context.Context, from, to time.Time) ([]level.Span, error) {
	cover, _, err := c.coverEdges(ctx, []time.Time{from, to})
	return cover.Spans, err
}

// coverEdges covers the range between each two edges, and returns the edges as
// slots. One that is now or later becomes the end of the current slot, unless it
// is the first or the start of that slot.
func (c *Counter) coverEdges(ctx context.Context, edges []time.Time) (cover level.Cover, slots []int64, err error) {
	called := c.Now() // an edge that the caller has just taken from Now is a little earlier still
	if cover, err = c.cover(ctx); err != nil {
		return cover, nil, err
	}
	slots = make([]int64, len(edges))
	for i, edge := range edges {
		if i > 0 && !edge.After(edges[i-1]) {
			return cover, nil, fmt.Errorf("%w: %s to %s is empty", ErrWindow, format(edges[i-1]), format(edge))
		}
		slot := c.clock().SlotAt(edge)
		switch onEdge := c.clock().Start(slot).Equal(edge); {
		case i > 0 && (slot > cover.Now || (!onEdge && called.Sub(edge) < justNow)):
			slot = cover.Now + 1
		case slot > cover.Now || slot < c.node().Layout().Oldest(cover.Now):
			return cover, nil, fmt.Errorf("%w: %s is not inside Retention, which is now %s to %s", ErrWindow, format(edge),
				format(c.clock().Start(c.node().Layout().Oldest(cover.Now)).In(edge.Location())), format(c.clock().Start(cover.Now+1).In(edge.Location())))
		default:
			if l := cover.Layout.Finest(slot, cover.Now); !onEdge || slot%cover.Layout.Width(l) != 0 {
				return cover, nil, fmt.Errorf("%w: %s is not a multiple of %v, the finest step that is kept for that time",
					ErrWindow, format(edge), cover.Layout.Step(l))
			}
		}
		if slots[i] = slot; i > 0 {
			slots[i] = max(slot, slots[i-1])
			cover.Add(slots[i-1], slots[i], level.Day)
		}
	}
	return cover, slots, nil
}

// justNow is how far in the past an end may lie and still mean now, if it is no
// edge. The caller read the clock before the call, and perhaps on another machine.
const justNow = time.Second

func format(t time.Time) string { return t.Format(time.RFC3339Nano) }
