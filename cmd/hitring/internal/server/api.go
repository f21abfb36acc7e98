package server

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
	"github.com/hitring/hitring/metrics"
)

const (
	// allKeys stands for all keys together. No real key is empty.
	allKeys = ""

	queryTimeout = 3 * time.Second

	// A scan reads every key of its window, so few run at once, and they may take longer.
	maxScans    = 2
	scanTimeout = 45 * time.Second

	defaultTop, maxTop = 10, 10_000
)

// api answers the paths under /v1 for one counter.
type api struct {
	counter   *aggregator.Counter
	scans     *semaphore.Weighted
	dashboard *dashboard

	decisions  *metrics.Decisions
	degradedAt atomic.Pointer[time.Time] // of the last decision without Redis
}

func newAPI(c *aggregator.Counter, scans *semaphore.Weighted) *api {
	a := &api{counter: c, scans: scans, decisions: metrics.NewDecisions(c.Info().Name)}
	a.dashboard = newDashboard(a)
	return a
}

type countBody struct {
	Count int64 `json:"count"`
}

func (a *api) count(ctx context.Context, p params) (body countBody, err error) {
	key, match := "", p.Get("match")
	if match == "" {
		key, err = p.subject()
	} else if p.Has("key") || p.Has("all") {
		err = badInput("give only one of key, match and all")
	}
	if err != nil {
		return body, err
	}
	when, err := p.period()
	switch {
	case err != nil:
	case match == "":
		body.Count, err = a.readCount(ctx, key, when)
	default:
		body.Count, err = a.readSum(ctx, match, when)
	}
	return body, err
}

// readSum returns the hits of all keys that begin with match.
func (a *api) readSum(ctx context.Context, match string, when period) (sum int64, err error) {
	err = a.scan(ctx, func(ctx context.Context) error {
		return a.over(when, func(r window.Range) error {
			sum = 0
			for entry, err := range a.counter.Entries(ctx, match, r.From, r.End()) {
				if err != nil {
					return err
				}
				sum += min(entry.Count, math.MaxInt64-sum)
			}
			return nil
		})
	})
	return sum, err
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
	when, err := p.period()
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
	top, err := a.readTop(ctx, p.Get("match"), when, n)
	body.Top = make([]entry, len(top))
	for i, e := range top {
		body.Top[i] = entry{Key: e.Key, Count: e.Count}
		if !utf8.ValidString(e.Key) {
			body.Top[i].KeyBase64 = base64.StdEncoding.EncodeToString([]byte(e.Key))
		}
	}
	return body, err
}

// scan runs a read that goes through every key.
func (a *api) scan(ctx context.Context, read func(context.Context) error) error {
	return a.inTurn(ctx, a.scans, scanTimeout, read)
}

// inTurn waits for one of a few turns, and bounds the time of both the wait and the read.
func (a *api) inTurn(ctx context.Context, turns *semaphore.Weighted, timeout time.Duration, read func(context.Context) error) error {
	// A Redis that hangs should not cost the whole timeout to notice.
	if err := a.ping(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	waiting, stopWaiting := context.WithTimeout(ctx, scanTimeout)
	defer stopWaiting()
	if err := turns.Acquire(waiting, 1); err != nil {
		return fmt.Errorf("%w: busy with other reads of every key: %w", aggregator.ErrUnavailable, err)
	}
	defer turns.Release(1)
	return read(ctx)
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
