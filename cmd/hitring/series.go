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
	rangeFlags
	Step  string `placeholder:"STEP" help:"The width of a point: a length such as 5m, or hour, day, week or month. The default gives about 60 points."`
	Chart *bool  `negatable:"" help:"Draw a chart, not a table. The default on a terminal."`
}

func (*seriesCmd) Help() string {
	return `A point is partial if the window or range cuts it, or a server has yet to flush it.

Examples:

	hitring series /login
	hitring series --window 1h --step 5m --no-chart
	hitring series user:42 --from 2027-02 --step day --zone America/New_York`
}

func (cmd *seriesCmd) Run(ctx context.Context, a *app) error {
	if err := cmd.check(cmd.Window); err != nil {
		return err
	}
	step, err := window.ParseInterval(cmp.Or(cmd.Step, "1s"))
	if err != nil {
		return usagef("--step: %w", err)
	}
	if cmd.Window != 0 && cmd.Step != "" && step.Length() > time.Duration(cmd.Window) {
		return usagef("the step, %s, is longer than the window, %s", step, cmd.Window)
	}
	return a.query(ctx, func(ctx context.Context, c *aggregator.Counter) (report, error) {
		r, err := cmd.read(ctx, c, step)
		width, _, chart := display.Size(a.stdout)
		if cmd.Chart != nil {
			chart = *cmd.Chart
		}
		if chart {
			return chartReport{seriesReport: r, width: cmp.Or(width, 80), local: cmd.From == "" && cmd.Zone == ""}, err
		}
		return r, err
	})
}

func (cmd *seriesCmd) read(ctx context.Context, c *aggregator.Counter, step window.Interval) (result seriesReport, err error) {
	info := c.Info()
	length := windowOr(cmd.Window, usualPoints*min(max(info.Resolution, step.Length()), info.Retention), info)
	err = cmd.over(c, length, func(r window.Range) error {
		if cmd.Step == "" {
			step = r.Interval(c, usualPoints)
		}
		points, err := r.Series(ctx, c, cmd.Key, step, aggregator.MaxPoints)
		result = seriesReport{Name: info.Name, subject: subjectOf(cmd.Key), period: cmd.period(length, r), Month: step == window.Month}
		if !result.Month {
			result.Step = span(step.Length())
		}
		for _, p := range points {
			result.Points = append(result.Points, point{Time: step.Start(p.Time), Count: p.Count, Partial: p.Partial})
		}
		return err
	})
	return result, err
}

type seriesReport struct {
	Name string `json:"name"`
	subject
	period
	Step   span    `json:"step_seconds,omitzero"`
	Month  bool    `json:"monthly,omitzero"`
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
