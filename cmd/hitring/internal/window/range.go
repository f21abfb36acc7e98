package window

import (
	"context"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
)

// Range is the time from From up to, but not including, To. Both are in the zone
// whose days a series follows.
type Range struct {
	From, To time.Time
	Open     bool // it runs up to now, which To is
}

// FieldError says which part of a range is wrong: "from", "to" or "zone".
type FieldError struct {
	Field string
	Err   error
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Err.Error() }

func (e *FieldError) Unwrap() error { return e.Err }

// ParseRange reads two Instants in a Zone. An end that is empty or still to come
// means up to now. Every error is a *FieldError.
func ParseRange(c *aggregator.Counter, from, to, zone string) (r Range, err error) {
	in, err := Zone(zone)
	if err != nil {
		return r, &FieldError{"zone", err}
	}
	now := c.Now().In(in)
	if r.From, err = instant(c, from, now); err != nil {
		return r, &FieldError{"from", err}
	}
	if r.To = now; to != "" {
		if r.To, err = instant(c, to, now); err != nil {
			return r, &FieldError{"to", err}
		}
	}
	if r.Open = !r.To.Before(now); r.Open {
		r.To = now
	}
	if r.Open && r.From.After(now) {
		return r, &FieldError{"from", fmt.Errorf("%s is still to come", r.From.Format(time.RFC3339))}
	}
	if !r.Open && !r.From.Before(r.To) {
		return r, &FieldError{"to", fmt.Errorf("%s is not after the start, %s; a range stops just before its end",
			r.To.Format(time.RFC3339), r.From.Format(time.RFC3339))}
	}
	return r, nil
}

// Last returns the range that the counter's window of some length covers now.
func Last(c *aggregator.Counter, length time.Duration, zone *time.Location) (Range, error) {
	now := c.Now().In(zone)
	from, err := windowStart(c, length, now)
	return Range{From: from, To: now, Open: true}, err
}

func windowStart(c *aggregator.Counter, length time.Duration, now time.Time) (time.Time, error) {
	step := Slide(c, length)
	return now.Truncate(step).Add(step - length), c.CheckWindow(length)
}

// End returns the end to give to a Counter. For an open range it stays ahead of
// the clock, however long the call takes to begin.
func (r Range) End() time.Time {
	if r.Open {
		return r.To.Add(day)
	}
	return r.To
}

// Edges cuts the range at each step. It fails beyond so many points.
func (r Range) Edges(step Interval, most int) ([]time.Time, error) {
	edges := []time.Time{r.From}
	for t := r.From; t.Before(r.To) || (r.Open && t.Equal(r.To)); edges = append(edges, t) {
		if len(edges) > most {
			return nil, fmt.Errorf("%w: a step of %s makes more than %d points", aggregator.ErrWindow, step, most)
		}
		if t = step.after(t); t.After(r.To) && !r.Open {
			t = r.To
		}
	}
	return edges, nil
}

// Series reads up to so many points of one key, or of all together if key is nil.
// A point is also Partial if the range cuts its step.
func (r Range) Series(ctx context.Context, c *aggregator.Counter, key *string, step Interval, most int) ([]aggregator.Point, error) {
	edges, err := r.Edges(step, most)
	if err != nil {
		return nil, err
	}
	points, err := seriesAt(ctx, c, key, edges)
	for i := range points {
		points[i].Partial = points[i].Partial || !step.begins(edges[i]) || !step.begins(edges[i+1])
	}
	return points, err
}

// Count reads the hits of one key, or of all together if key is nil.
func (r Range) Count(ctx context.Context, c *aggregator.Counter, key *string) (int64, error) {
	points, err := seriesAt(ctx, c, key, []time.Time{r.From, r.End()})
	if err != nil {
		return 0, err
	}
	return points[0].Count, nil
}

func seriesAt(ctx context.Context, c *aggregator.Counter, key *string, edges []time.Time) ([]aggregator.Point, error) {
	if key == nil {
		return c.TotalSeriesAt(ctx, edges)
	}
	return c.SeriesAt(ctx, *key, edges)
}

// Interval returns a step that the counter can serve, and that makes about so many points.
func (r Range) Interval(c *aggregator.Counter, points int) Interval {
	switch step := Step(r.To.Sub(r.From), Slide(c, c.Now().Sub(r.From)), points); {
	case step > 2*day:
		return Week
	case step > day:
		return Day
	default:
		return Interval{length: step}
	}
}
