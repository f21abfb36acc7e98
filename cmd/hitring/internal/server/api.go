package server

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

const (
	// allKeys stands for all keys together. No real key is empty.
	allKeys = ""

	queryTimeout = 3 * time.Second

	// A scan reads every key of its window, so few run at once, and they may take longer.
	maxScans    = 2
	scanTimeout = 45 * time.Second

	defaultPoints, maxPoints = 120, 10_000
	defaultTop, maxTop       = 10, 10_000
)

// api answers the paths under /v1 for one counter.
type api struct {
	counter   *aggregator.Counter
	scans     *semaphore.Weighted
	dashboard *dashboard
}

func newAPI(c *aggregator.Counter, scans *semaphore.Weighted) *api {
	a := &api{counter: c, scans: scans}
	a.dashboard = newDashboard(a)
	return a
}

type countBody struct {
	Count int64 `json:"count"`
}

func (a *api) count(ctx context.Context, p params) (body countBody, err error) {
	key, err := p.subject()
	if err != nil {
		return body, err
	}
	span, err := p.duration("window")
	if err != nil {
		return body, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if key == allKeys {
		body.Count, err = a.counter.Total(ctx, span)
	} else {
		body.Count, err = a.counter.Count(ctx, key, span)
	}
	return body, err
}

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
	span, err := p.duration("window")
	if err != nil {
		return body, err
	}
	step := window.Step(span, a.counter.Info().Resolution, defaultPoints)
	if p.Has("step") {
		if step, err = p.duration("step"); err != nil {
			return body, err
		}
	}
	if step > 0 && span/step > maxPoints {
		return body, badInput("a series is at most %d steps, and %s holds %d of %s; take a longer step",
			maxPoints, window.Format(span), int64(span/step), window.Format(step))
	}
	return a.readSeries(ctx, key, span, step)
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
	body = seriesBody{StepSeconds: step.Seconds(), Points: make([]point, len(points))}
	for i, p := range points {
		body.Points[i] = point{Time: p.Time.UTC(), Count: p.Count, Partial: p.Partial}
	}
	return body, err
}

type topBody struct {
	Top []entry `json:"top"`
}

type entry struct {
	Key       string `json:"key"`
	KeyBase64 string `json:"key_base64,omitempty"` // for a key that JSON cannot carry
	Count     int64  `json:"count"`
}

func (a *api) top(ctx context.Context, p params) (body topBody, err error) {
	span, err := p.duration("window")
	if err != nil {
		return body, err
	}
	n := defaultTop
	if p.Has("n") {
		if n, err = strconv.Atoi(p.Get("n")); err != nil || n < 1 {
			return body, badInput("n is a whole number from 1 to %d, not %.100q", maxTop, p.Get("n"))
		}
	}
	if n > maxTop {
		return body, badInput("n is at most %d, not %d", maxTop, n)
	}
	top, err := a.scan(ctx, span, n)
	body.Top = make([]entry, len(top))
	for i, e := range top {
		body.Top[i] = entry{Key: e.Key, Count: e.Count}
		if !utf8.ValidString(e.Key) {
			body.Top[i].KeyBase64 = base64.StdEncoding.EncodeToString([]byte(e.Key))
		}
	}
	return body, err
}

func (a *api) scan(ctx context.Context, span time.Duration, n int) ([]aggregator.Entry, error) {
	// A Redis that hangs should not cost the whole scanTimeout to notice.
	if err := a.ping(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	if err := a.scans.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("%w: busy with other queries for top keys: %w", aggregator.ErrUnavailable, err)
	}
	defer a.scans.Release(1)
	return a.counter.Top(ctx, span, n)
}

type serversBody struct {
	Servers []fleetServer `json:"servers"`
}

type fleetServer struct {
	ID                   string    `json:"id"`
	Host                 string    `json:"host"`
	Self                 bool      `json:"self"`
	Live                 bool      `json:"live"`
	Seen                 time.Time `json:"seen"`
	Flushed              time.Time `json:"flushed"`
	LagSeconds           float64   `json:"lag_seconds"`
	FlushIntervalSeconds float64   `json:"flush_interval_seconds"`
	RetentionSeconds     float64   `json:"retention_seconds"`
}

func (a *api) servers(ctx context.Context, _ params) (serversBody, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	servers, err := a.counter.Servers(ctx)
	body := serversBody{Servers: make([]fleetServer, len(servers))}
	for i, s := range servers {
		body.Servers[i] = fleetServer{
			ID: s.ID, Host: s.Host, Self: s.Self, Live: s.Live, Seen: s.Seen.UTC(), Flushed: s.Flushed.UTC(),
			LagSeconds:           s.Lag.Round(time.Millisecond).Seconds(),
			FlushIntervalSeconds: s.FlushInterval.Seconds(),
			RetentionSeconds:     s.Retention.Seconds(),
		}
	}
	return body, err
}

func (a *api) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, err := a.counter.Settled(ctx)
	return err
}
