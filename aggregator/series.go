package aggregator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/membership"
	"github.com/hitring/hitring/internal/ring"
)

// MaxPoints is the most points that SeriesAt returns.
const MaxPoints = 100_000

// Point is the hits in one step of a series.
type Point struct {
	Time    time.Time // when the step begins
	Count   int64
	Partial bool // the step is not settled, or the window covers only part of it
}

// Series splits Count into steps, oldest first and with no gaps. Steps are
// aligned to the Unix epoch, so the window may cut the first and the last. A
// step is no longer than the window, and is a multiple of the step in which that slides.
func (c *Counter) Series(ctx context.Context, key string, window, step time.Duration) ([]Point, error) {
	if err := buffer.CheckKey(key); err != nil {
		return nil, err
	}
	return c.series(ctx, key, window, step)
}

// TotalSeries is Series for all keys together.
func (c *Counter) TotalSeries(ctx context.Context, window, step time.Duration) ([]Point, error) {
	return c.series(ctx, lookup.AllKeys, window, step)
}

// SeriesAt returns a point between each two edges, such as a customer's midnights.
// Edges are in order, and each is as Between takes it. Points that have yet to
// begin are empty and Partial.
func (c *Counter) SeriesAt(ctx context.Context, key string, edges []time.Time) ([]Point, error) {
	if err := buffer.CheckKey(key); err != nil {
		return nil, err
	}
	return c.seriesAt(ctx, key, edges)
}

// TotalSeriesAt is SeriesAt for all keys together.
func (c *Counter) TotalSeriesAt(ctx context.Context, edges []time.Time) ([]Point, error) {
	return c.seriesAt(ctx, lookup.AllKeys, edges)
}

func (c *Counter) series(ctx context.Context, key string, window, step time.Duration) ([]Point, error) {
	w, err := c.node().Window(window)
	if err != nil {
		return nil, err
	}
	if slide := c.node().Layout().Step(w.Level); step <= 0 || step%slide != 0 || step > window {
		return nil, fmt.Errorf("%w: the step, %v, is not a multiple of %v up to the window, %v", ErrWindow, step, slide, window)
	}
	cover, err := c.cover(ctx)
	if err != nil {
		return nil, err
	}
	y, first := cover.Layout, w.First(cover.Now)
	width := int64(step / y.Step(level.Base))
	origin := clock.FloorDiv(first, width) * width
	edges := make([]int64, (cover.Now-origin)/width+2)
	for i := range edges {
		edges[i] = origin + int64(i)*width
	}
	if width < level.BucketSlots && y.Holds(level.Base, first, cover.Now) && y.Resolution*width%level.Minute.Seconds() != 0 {
		cover.Add(first, cover.Now+1, level.Base) // no wider slot fits in a step
	} else {
		for i := range edges[1:] {
			cover.Add(max(first, edges[i]), min(edges[i+1], cover.Now+1), level.Day)
		}
	}
	points, err := c.points(ctx, key, cover, edges, func(i int) time.Time { return c.clock().Start(edges[i]) })
	if err == nil && origin < first {
		points[0].Partial = true
	}
	return points, err
}

func (c *Counter) seriesAt(ctx context.Context, key string, edges []time.Time) ([]Point, error) {
	if len(edges) < 2 || len(edges) > MaxPoints+1 {
		return nil, fmt.Errorf("%w: a series has 2 to %d edges, not %d", ErrInvalid, MaxPoints+1, len(edges))
	}
	cover, slots, err := c.coverEdges(ctx, edges)
	if err != nil {
		return nil, err
	}
	return c.points(ctx, key, cover, slots, func(i int) time.Time { return edges[i] })
}

// points reads a cover in which no slot of any level straddles an edge.
func (c *Counter) points(ctx context.Context, key string, cover level.Cover, edges []int64, timeOf func(int) time.Time) ([]Point, error) {
	points, asked := make([]Point, len(edges)-1), c.Now()
	servers, err := c.node().Queries().ReadWithServers(ctx, key, cover.Spans, func(_ string, span level.Span, counts []int64) {
		width := cover.Layout.Width(span.Level)
		slot := span.First * width
		i, _ := slices.BinarySearch(edges[1:], slot+1)
		for _, n := range counts {
			for slot >= edges[i+1] {
				i++
			}
			if slot += width; n > 0 {
				points[i].Count = ring.Plus(points[i].Count, n)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	settled := min(c.clock().SlotAt(membership.Settled(servers, asked)), cover.Now)
	for i := range points {
		points[i].Time, points[i].Partial = timeOf(i), edges[i+1] > settled
	}
	return points, nil
}
