package server

import (
	"context"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

const defaultPoints, maxPoints = 120, 10_000

type seriesBody struct {
	StepSeconds float64 `json:"step_seconds"`
	Points      []point `json:"points"`
}

type point struct {
	Time    time.Time `json:"time"`
	Count   int64     `json:"count"`
	Partial bool      `json:"partial"`
}

func (a *api) series(ctx context.Context, p params) (body seriesBody, err error) {
	key, err := p.subject()
	if err != nil {
		return body, err
	}
	when, err := p.period()
	if err != nil {
		return body, err
	}
	if !p.Has("step") {
		return a.readChart(ctx, key, when, defaultPoints)
	}
	if step, err := p.duration("step"); err == nil && when.byEpoch() {
		if when.length/step > maxPoints {
			return body, badInput("a series is at most %d steps, and %s holds %d of %s; take a longer step",
				maxPoints, window.Format(when.length), int64(when.length/step), window.Format(step))
		}
		return a.readSeries(ctx, key, when.length, step)
	}
	step, err := window.ParseInterval(p.Get("step"))
	if err != nil {
		return body, badInput("step: %s", explain(err))
	}
	return a.readCalendar(ctx, key, when, func(window.Range) window.Interval { return step })
}

// byEpoch reports whether a series' steps count from the Unix epoch, and not by a calendar.
func (when period) byEpoch() bool { return when.length > 0 && when.zone == "" }

// readChart returns a series in round steps, of about so many points.
func (a *api) readChart(ctx context.Context, key string, when period, points int) (seriesBody, error) {
	if when.byEpoch() {
		return a.readSeries(ctx, key, when.length, window.Step(when.length, window.Slide(a.counter, when.length), points))
	}
	return a.readCalendar(ctx, key, when, func(r window.Range) window.Interval {
		step := r.Interval(a.counter, points)
		if step.Length() < day && r.To.Sub(r.From) > 10*day {
			return window.Day // over weeks, the rhythm of each day is only noise
		}
		return step
	})
}

func (a *api) readSeries(ctx context.Context, key string, span, step time.Duration) (body seriesBody, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var points []aggregator.Point
	if key == allKeys {
		points, err = a.counter.TotalSeries(ctx, span, step)
	} else {
		points, err = a.counter.Series(ctx, key, span, step)
	}
	return seriesOf(points, step, time.UTC), err
}

func (a *api) readCalendar(ctx context.Context, key string, when period, stepFor func(window.Range) window.Interval) (body seriesBody, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = a.over(when, func(r window.Range) error {
		step := stepFor(r)
		points, err := r.Series(ctx, a.counter, oneOrAll(key), step, maxPoints)
		body = seriesOf(points, step.Length(), r.From.Location())
		return err
	})
	return body, err
}

func seriesOf(points []aggregator.Point, step time.Duration, zone *time.Location) seriesBody {
	body := seriesBody{StepSeconds: step.Seconds(), Points: make([]point, len(points))}
	for i, p := range points {
		body.Points[i] = point{Time: p.Time.In(zone), Count: p.Count, Partial: p.Partial}
	}
	return body
}
