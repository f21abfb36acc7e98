package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/guptarohit/asciigraph"
)

const chartHeight = 12

// chartReport is a series whose plain form is a chart.
type chartReport struct {
	seriesReport
	width int
	local bool // the axis shows the host's time, since no zone was asked for
}

func (r chartReport) text() string {
	var total, peak float64
	for _, p := range r.Points {
		total, peak = total+float64(p.Count), max(peak, float64(p.Count))
	}
	label := func(v float64) string { return fmt.Sprintf("%.0f", v) }
	rowHeight := roundUp(peak / chartHeight)
	rows := max(math.Ceil(peak/rowHeight), 1)
	margin := len(label(rows*rowHeight)) + len(" | ")

	points := withoutFalseDrop(r.Points)
	columns := fitColumns(points, max(r.width-margin-1, 10))
	plot := asciigraph.Plot(columns, asciigraph.Height(int(rows)),
		asciigraph.LowerBound(0), asciigraph.UpperBound(rows*rowHeight), asciigraph.YAxisValueFormatter(label))

	first, last := r.ends(points[0].Time, points[len(points)-1].Time)
	step := inWords(r.Step)
	if r.Month {
		step = "month"
	}
	axis := strings.Repeat(" ", margin) + first + strings.Repeat(" ", max(len(columns)-1-len(first)-len(last), 1)) + last
	return fmt.Sprintf("%s in %s: hits per %s\n\n%s\n%s\n\n%.0f %s, at most %.0f per %s\n",
		r.label(), r.Name, step, plot, axis, total, r.inWords(), peak, step)
}

// ends returns the labels of the time axis.
func (r chartReport) ends(first, last time.Time) (string, string) {
	layout, daily := time.TimeOnly, r.Month || time.Duration(r.Step) >= 24*time.Hour
	switch {
	case daily:
		layout = time.DateOnly
	case r.Window == 0 || time.Duration(r.Window) >= 24*time.Hour:
		layout = "Jan 2 15:04"
	}
	if r.local && !daily {
		first, last = first.Local(), last.Local()
	}
	return first.Format(layout), last.Format(layout + " MST")
}

// roundUp returns the least of 1, 2, 5, 10, 20, 50 and so on that is at least v.
func roundUp(v float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, digit := range [...]float64{1, 2, 5} {
			if digit*power >= v {
				return digit * power
			}
		}
	}
}

// withoutFalseDrop leaves out the newest points if they are low only for now.
// Otherwise steady traffic would always seem to have just stopped.
func withoutFalseDrop(points []point) []point {
	complete := len(points) - 1
	for complete >= 0 && points[complete].Partial {
		complete--
	}
	for complete >= 0 && points[len(points)-1].Count < points[complete].Count {
		points = points[:len(points)-1]
	}
	return points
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
