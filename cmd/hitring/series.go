package main

import (
	"cmp"
	"context"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

// usualPoints fit a terminal of 80 columns.
const usualPoints = 60

type seriesCmd struct {
	Key    *string `arg:"" optional:"" help:"The key. Without one, all keys together."`
	Window span    `short:"w" placeholder:"SPAN" help:"How far back to go. The default is 60 steps."`
	Step   span    `placeholder:"SPAN" help:"The width of a point. The default gives about 60 points."`
	Chart  *bool   `negatable:"" help:"Draw a chart, not a table. The default on a terminal."`
}

func (*seriesCmd) Help() string {
	return `A point is partial if the window cuts it, or a server has yet to flush it.

Examples:

	hitring series /login
	hitring series --window 1h --step 5m --no-chart`
}

func (cmd *seriesCmd) Run(ctx context.Context, a *app) error {
	return a.query(ctx, func(ctx context.Context, c *aggregator.Counter) (report, error) {
		info := c.Info()
		length := windowOr(cmd.Window, max(usualPoints*info.Resolution, time.Duration(cmd.Step)*usualPoints), info)
		step := cmp.Or(time.Duration(cmd.Step), window.Step(length, info.Resolution, usualPoints))
		points, err := seriesOf(ctx, c, cmd.Key, length, step)
		r := seriesReport{Name: info.Name, subject: subjectOf(cmd.Key), Window: span(length), Step: span(step)}
		for _, p := range points {
			r.Points = append(r.Points, point{Time: p.Time.UTC(), Count: p.Count, Partial: p.Partial})
		}
		width, _, chart := display.Size(a.stdout)
		if cmd.Chart != nil {
			chart = *cmd.Chart
		}
		if chart {
			return chartReport{seriesReport: r, width: cmp.Or(width, 80)}, err
		}
		return r, err
	})
}

type seriesReport struct {
	Name string `json:"name"`
	subject
	Window span    `json:"window_seconds"`
	Step   span    `json:"step_seconds"`
	Points []point `json:"points"`
}

type point struct {
	Time    time.Time `json:"time"`
	Count   int64     `json:"count"`
	Partial bool      `json:"partial"`
}

func (r seriesReport) text() string {
	rows := make([][]string, len(r.Points))
	for i, p := range r.Points {
		rows[i] = []string{p.Time.Format(time.RFC3339), decimal(p.Count), ""}
		if p.Partial {
			rows[i][2] = "partial"
		}
	}
	return display.Table([]display.Column{{Title: "TIME"}, {Title: "HITS", Right: true}, {}}, rows)
}
