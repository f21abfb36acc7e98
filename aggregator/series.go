package aggregator

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/engine"
	"github.com/hitring/hitring/internal/ring"
)

// Point is the hits in one step of a series.
type Point struct {
	Time    time.Time // when the step begins
	Count   int64
	Partial bool // the step is not settled, or the window covers only part of it
}

// Series splits Count into steps, oldest first and with no gaps. Steps are
// aligned to the Unix epoch, so the window may cut the first and the last. A
// step is a multiple of the Resolution, up to the window.
func (c *Counter) Series(ctx context.Context, key string, window, step time.Duration) ([]Point, error) {
	if err := engine.CheckKey(key); err != nil {
		return nil, err
	}
	return c.series(ctx, key, window, step)
}

// TotalSeries is Series for all keys together.
func (c *Counter) TotalSeries(ctx context.Context, window, step time.Duration) ([]Point, error) {
	return c.series(ctx, engine.AllKeys, window, step)
}

func (c *Counter) series(ctx context.Context, key string, window, step time.Duration) ([]Point, error) {
	e := c.engine()
	if _, err := e.Slots(window); err != nil {
		return nil, err
	}
	width, err := e.Slots(step)
	if err != nil || step > window {
		return nil, fmt.Errorf("%w: the step, %v, is not a multiple of the Resolution, %v, up to the window, %v",
			ErrWindow, step, e.Config().Resolution, window)
	}
	first, last, err := c.span(ctx, window)
	if err != nil {
		return nil, err
	}
	origin := clock.FloorDiv(first, width) * width
	points := make([]Point, (last-origin)/width+1)
	settled, err := e.ReadSettled(ctx, key, first, last, func(_ string, slot int64, counts []int64) {
		i, offset := (slot-origin)/width, (slot-origin)%width
		for _, n := range counts {
			if n > 0 {
				points[i].Count = ring.Plus(points[i].Count, n)
			}
			if offset++; offset == width {
				i, offset = i+1, 0
			}
		}
	})
	if err != nil {
		return nil, err
	}
	settled = min(settled, last)
	for i := range points {
		start := origin + int64(i)*width
		points[i].Time, points[i].Partial = e.Clock().Start(start), start < first || start+width > settled
	}
	return points, nil
}
