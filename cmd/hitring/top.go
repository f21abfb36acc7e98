package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

type topCmd struct {
	Window span `short:"w" placeholder:"SPAN" help:"The window. The default is a minute."`
	rangeFlags
	matchFlag
	Limit int  `short:"n" default:"10" help:"How many keys to list."`
	Watch bool `help:"Redraw until interrupted."`
	Every span `default:"1s" help:"The pause between redraws."`
}

func (*topCmd) Help() string {
	return `It reads every key in the window, so a long window of a busy counter takes a while.

Examples:

	hitring top
	hitring top --window 1h -n 25
	hitring top --from yesterday --to today --match tenant:42:
	hitring top --watch`
}

func (cmd *topCmd) Run(ctx context.Context, a *app) error {
	if err := cmd.check(cmd.Window); err != nil {
		return err
	}
	c, err := a.open(ctx)
	if err != nil {
		return err
	}
	if cmd.Watch {
		return cmd.watch(ctx, a, c)
	}
	progress := display.StartProgress(a.stderr, "Reading")
	r, err := cmd.read(ctx, c)
	if progress.Stop(); err != nil {
		return err
	}
	return a.print(r)
}

// read has no deadline, since its work grows with the keys. The client's
// timeout bounds each round trip.
func (cmd *topCmd) read(ctx context.Context, c *aggregator.Counter) (topReport, error) {
	var entries []aggregator.Entry
	r, length := topReport{Name: c.Info().Name, Match: cmd.Match}, windowOr(cmd.Window, time.Minute, c.Info())
	err := cmd.over(c, length, func(within window.Range) (err error) {
		// The total comes first, since a long read would leave the range's start behind.
		if r.Total, err = within.Count(ctx, c, nil); err != nil {
			return err
		}
		if r.period = cmd.period(length, within); cmd.From == "" {
			entries, err = c.TopOf(ctx, cmd.Match, length, cmd.Limit)
		} else {
			entries, err = c.TopBetween(ctx, cmd.Match, within.From, within.End(), cmd.Limit)
		}
		return err
	})
	r.Time, r.Keys = c.Now().UTC(), make([]topEntry, len(entries))
	var listed int64
	for i, entry := range entries {
		r.Keys[i] = topEntry{subject: subjectOf(&entry.Key), Count: entry.Count}
		listed += entry.Count
	}
	r.Total = max(r.Total, listed) // hits may have come between the two reads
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
			err = screen.Draw(fmt.Sprintf("%s  %s: %s %s\n\n%s",
				r.Time.Local().Format(time.TimeOnly), r.Name, quantity(r.Total, "hit"), r.inWords(), r.text()))
		}
		if err != nil || !pause(ctx, time.Duration(cmd.Every)) {
			return err
		}
	}
}

type topReport struct {
	Name  string    `json:"name"`
	Time  time.Time `json:"time"`
	Match string    `json:"match,omitempty"`
	period
	Total int64      `json:"total"`
	Keys  []topEntry `json:"top"`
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
	hits := "HITS"
	if r.Window != 0 {
		hits += "/" + r.Window.String()
	}
	return display.Table([]display.Column{{Title: hits, Right: true}, {Title: "SHARE", Right: true}, {Title: "KEY"}}, rows)
}
