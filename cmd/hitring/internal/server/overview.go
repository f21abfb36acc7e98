package server

import (
	"context"
	"slices"
	"time"

	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// overview is the part of the dashboard that is the same for every viewer.
type overview struct {
	Read    time.Time     `json:"read"`
	Settled time.Time     `json:"settled"`
	Tiles   []tile        `json:"tiles"`
	Servers []fleetServer `json:"servers"`
	Missing int64         `json:"missing"` // hits that this server took and Redis will never have

	Evicting   bool       `json:"evicting"`
	Degraded   int64      `json:"degraded"` // this server's decisions without Redis
	DegradedAt *time.Time `json:"degraded_at,omitempty"`
}

// tile is all keys' hits in a window that ends now, or in the last settled slot.
type tile struct {
	Window  string    `json:"window"`
	Seconds float64   `json:"seconds"`
	Count   *int64    `json:"count"`         // nil if no slot inside Retention is settled
	Slot    time.Time `json:"slot,omitzero"` // when the settled slot began
}

func (a *api) readOverview(ctx context.Context) (o overview, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	info, stats := a.counter.Info(), a.counter.Stats()
	o = overview{
		Read: a.counter.Now().UTC(), Missing: stats.Lost + stats.Dropped,
		Evicting: stats.Evicting, Degraded: stats.Degraded, DegradedAt: a.degradedAt.Load(),
	}
	fleet, err := a.servers(ctx, params{})
	if err != nil {
		return o, err
	}
	settled, err := a.counter.Settled(ctx)
	if err != nil {
		return o, err
	}
	o.Servers, o.Settled = fleet.Servers, settled.UTC()
	for _, span := range tileSpans(info.Resolution, info.Retention) {
		t := tile{Window: window.Format(span), Seconds: span.Seconds(), Count: new(int64)}
		if span == info.Resolution && span < info.Retention {
			t.Slot = o.Settled.Add(-span)
			t.Count, err = a.totalOfSlot(ctx, t.Slot)
		} else {
			*t.Count, err = a.counter.Total(ctx, span)
		}
		if err != nil {
			return o, err
		}
		o.Tiles = append(o.Tiles, t)
	}
	return o, nil
}

// totalOfSlot returns all keys' hits in one slot, or nil if it has left Retention.
func (a *api) totalOfSlot(ctx context.Context, start time.Time) (*int64, error) {
	info := a.counter.Info()
	// The margin is for the slots that may begin while the series is read.
	reach := (a.counter.Now().Sub(start) + queryTimeout).Truncate(info.Resolution) + 2*info.Resolution
	series, err := a.readSeries(ctx, allKeys, min(reach, info.Retention), info.Resolution)
	i := slices.IndexFunc(series.Points, func(p point) bool { return p.Time.Equal(start) })
	if i < 0 {
		return nil, err
	}
	return &series.Points[i].Count, nil
}
