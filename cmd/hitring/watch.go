package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
)

type watchCmd struct {
	AtLeast int64 `required:"" placeholder:"HITS" help:"The threshold."`
	Window  span  `short:"w" placeholder:"SPAN" help:"The window. The default is a minute."`
	matchFlag
}

func (*watchCmd) Help() string {
	return `It prints the time, the hits and the key, with tabs between. A key comes again only after it has fallen below the threshold. It goes on through an outage, until interrupted.

Example:

	hitring watch --at-least 100 --window 5m --match login:`
}

func (cmd *watchCmd) Run(ctx context.Context, a *app) error {
	if cmd.AtLeast < 1 {
		return usagef("--at-least is %d, and must be 1 or more", cmd.AtLeast)
	}
	c, err := a.open(ctx)
	if err != nil {
		return err
	}
	length := windowOr(cmd.Window, time.Minute, c.Info())
	for entry, err := range c.Watch(ctx, cmd.Match, length, cmd.AtLeast) {
		if errors.Is(err, aggregator.ErrUnavailable) {
			a.notef("%s; still watching", a.explain(err))
			continue
		}
		if err == nil {
			err = a.print(watchReport{Name: c.Info().Name, Time: c.Now().UTC(), Window: span(length), subject: subjectOf(&entry.Key), Count: entry.Count})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type watchReport struct {
	Name   string    `json:"name"`
	Time   time.Time `json:"time"`
	Window span      `json:"window_seconds"`
	subject
	Count int64 `json:"count"`
}

func (r watchReport) text() string {
	return fmt.Sprintf("%s\t%d\t%s\n", r.Time.Format(time.RFC3339), r.Count, r.label())
}
