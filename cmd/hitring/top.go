package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
)

type topCmd struct {
	Window span `short:"w" placeholder:"SPAN" help:"The window. The default is a minute."`
	Limit  int  `short:"n" default:"10" help:"How many keys to list."`
	Watch  bool `help:"Redraw until interrupted."`
	Every  span `default:"1s" help:"The pause between redraws."`
}

func (*topCmd) Help() string {
	return `It reads every key in the window, so a long window of a busy counter takes a while.

Examples:

	hitring top
	hitring top --window 1h -n 25
	hitring top --watch`
}

func (cmd *topCmd) Run(ctx context.Context, a *app) error {
	c, err := a.open(ctx)
	if err != nil {
		return err
	}
	if cmd.Watch {
		return cmd.watch(ctx, a, c)
	}
	r, err := cmd.read(ctx, c)
	if err != nil {
		return err
	}
	return a.print(r)
}

// read has no deadline, since its work grows with the keys. The client's
// timeout bounds each round trip.
func (cmd *topCmd) read(ctx context.Context, c *aggregator.Counter) (topReport, error) {
	window := windowOr(cmd.Window, time.Minute, c.Info())
	entries, err := c.Top(ctx, window, cmd.Limit)
	if err != nil {
		return topReport{}, err
	}
	r := topReport{Name: c.Info().Name, Time: c.Now().UTC(), Window: span(window), Keys: make([]topEntry, len(entries))}
	var listed int64
	for i, entry := range entries {
		r.Keys[i] = topEntry{subject: subjectOf(&entry.Key), Count: entry.Count}
		listed += entry.Count
	}
	r.Total, err = c.Total(ctx, window)
	r.Total = max(r.Total, listed) // the window may have slid between the two reads
	return r, err
}

// watch outlasts an outage, and says so in place of the numbers.
func (cmd *topCmd) watch(ctx context.Context, a *app, c *aggregator.Counter) error {
	screen := display.Screen{Out: a.stdout}
	for {
		r, err := cmd.read(ctx, c)
		switch away := errors.Is(err, aggregator.ErrUnavailable); {
		case ctx.Err() != nil:
			return nil
		case away && a.JSON:
			a.notef("%s", a.explain(err))
			err = nil
		case away:
			err = screen.Draw(fmt.Sprintf("%s  no numbers\n\n%s\n", c.Now().Format(time.TimeOnly), sanitize(a.explain(err))))
		case err != nil:
		case a.JSON:
			err = a.print(r)
		default:
			err = screen.Draw(fmt.Sprintf("%s  %s: %s in the last %s\n\n%s",
				r.Time.Local().Format(time.TimeOnly), r.Name, quantity(r.Total, "hit"), inWords(r.Window), r.text()))
		}
		if err != nil || !pause(ctx, time.Duration(cmd.Every)) {
			return err
		}
	}
}

type topReport struct {
	Name   string     `json:"name"`
	Time   time.Time  `json:"time"`
	Window span       `json:"window_seconds"`
	Total  int64      `json:"total"`
	Keys   []topEntry `json:"top"`
}

type topEntry struct {
	subject
	Count int64 `json:"count"`
}

func (r topReport) text() string {
	rows := make([][]string, len(r.Keys))
	for i, entry := range r.Keys {
		rows[i] = []string{decimal(entry.Count), fmt.Sprintf("%.1f%%", 100*float64(entry.Count)/float64(r.Total)), entry.Key}
	}
	return display.Table([]display.Column{{Title: "HITS/" + r.Window.String(), Right: true}, {Title: "SHARE", Right: true}, {Title: "KEY"}}, rows)
}
