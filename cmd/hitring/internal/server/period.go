package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// period is the time that a read covers: a window of some length, or else a range
// as its caller wrote it.
type period struct {
	length         time.Duration
	from, to, zone string
}

func (p params) period() (_ period, err error) {
	when := period{from: p.Get("from"), to: p.Get("to"), zone: p.Get("zone")}
	switch {
	case p.Has("window") && (p.Has("from") || p.Has("to")):
		return when, badInput("give either window, or from and to")
	case p.Has("from"):
		return when, nil
	case p.Has("to"):
		return when, badInput("the parameter from is missing; to needs it")
	case !p.Has("window"):
		return when, badInput("the parameter window is missing; give one such as window=5m, or a start such as from=2027-03-14")
	}
	if _, err := window.Zone(when.zone); err != nil {
		return when, badInput("zone: %v", err)
	}
	when.length, err = p.duration("window")
	return when, err
}

// resolve returns the range that the period stands for now.
func (when period) resolve(c *aggregator.Counter) (window.Range, error) {
	if when.length == 0 {
		r, err := window.ParseRange(c, when.from, when.to, when.zone)
		if err != nil {
			return r, badInput("%s", explain(err))
		}
		return r, nil
	}
	zone, err := window.Zone(when.zone)
	if err != nil {
		return window.Range{}, badInput("zone: %v", err)
	}
	return window.Last(c, when.length, zone)
}

// over reads a period as a range. One that reaches back as far as Retention can leave
// it before the read begins, and is then worked out again.
func (a *api) over(when period, read func(window.Range) error) error {
	r, err := when.resolve(a.counter)
	if err != nil {
		return err
	}
	if err = read(r); !errors.Is(err, aggregator.ErrWindow) {
		return err
	}
	if later, laterErr := when.resolve(a.counter); laterErr == nil && !later.From.Equal(r.From) {
		err = read(later)
	}
	if when.length == 0 && errors.Is(err, aggregator.ErrWindow) {
		return fmt.Errorf("from, to: %w", err)
	}
	return err
}

// readCount takes a key, or allKeys.
func (a *api) readCount(ctx context.Context, key string, when period) (count int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	switch {
	case when.length == 0:
		err = a.over(when, func(r window.Range) (err error) {
			count, err = r.Count(ctx, a.counter, oneOrAll(key))
			return err
		})
		return count, err
	case key == allKeys:
		return a.counter.Total(ctx, when.length)
	}
	return a.counter.Count(ctx, key, when.length)
}

// readTop ranks the keys that begin with match.
func (a *api) readTop(ctx context.Context, match string, when period, n int) (top []aggregator.Entry, err error) {
	err = a.scan(ctx, func(ctx context.Context) (err error) {
		if when.length > 0 {
			top, err = a.counter.TopOf(ctx, match, when.length, n)
			return err
		}
		return a.over(when, func(r window.Range) (err error) {
			top, err = a.counter.TopBetween(ctx, match, r.From, r.End(), n)
			return err
		})
	})
	return top, err
}

// oneOrAll returns a key as a window.Range takes it.
func oneOrAll(key string) *string {
	if key == allKeys {
		return nil
	}
	return &key
}
