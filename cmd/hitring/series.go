package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/guptarohit/asciigraph"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

const (
	usualPoints = 60 // fit a terminal of 80 columns
	chartHeight = 12
)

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

type chartReport struct {
	seriesReport
	width int
}

func (r chartReport) text() string {
	var total, peak float64
	for _, p := range r.Points {
		total, peak = total+float64(p.Count), max(peak, float64(p.Count))
	}
	const axisWidth = 3
	margin := len(fmt.Sprintf("%.0f", peak)) + axisWidth
	columns := fitColumns(r.Points, max(r.width-margin-1, 10))
	plot := asciigraph.Plot(columns, asciigraph.Height(int(min(max(peak, 1), chartHeight))),
		asciigraph.LowerBound(0), asciigraph.UpperBound(max(peak, 1)),
		asciigraph.YAxisValueFormatter(func(v float64) string { return fmt.Sprintf("%.0f", v) }))

	layout := time.TimeOnly
	if time.Duration(r.Window) >= 24*time.Hour {
		layout = "Jan 2 15:04"
	}
	first, last := r.Points[0].Time.Local().Format(layout), r.Points[len(r.Points)-1].Time.Local().Format(layout+" MST")
	gap := strings.Repeat(" ", max(len(columns)-len(first)-len(last), 1))
	return fmt.Sprintf("%s in %s: hits per %s\n\n%s\n%*s%s%s%s\n\n%.0f in the last %s, at most %.0f per %s. The newest point is still filling.\n",
		r.label(), r.Name, inWords(r.Step), plot, margin, "", first, gap, last, total, inWords(r.Window), peak, inWords(r.Step))
}

// fitColumns spreads points over width columns. Where several share a column it
// shows the highest, since interpolation would hide a spike.
func fitColumns(points []point, width int) []float64 {
	if len(points) <= width {
		width -= width % len(points) // every point equally wide
	}
	columns := make([]float64, width)
	for i := range columns {
		from := i * len(points) / width
		for _, p := range points[from:max(from+1, (i+1)*len(points)/width)] {
			columns[i] = max(columns[i], float64(p.Count))
		}
	}
	return columns
}
