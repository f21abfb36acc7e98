package bench

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

func drawAccuracy(path string, trials []*trial, twoWindows float64) error {
	p := plot.New()
	p.Title.Text = "Hits in the last minute, ten writers, by FlushInterval"
	p.X.Label.Text, p.Y.Label.Text = "Redis round trips per hit", "mean error, %"
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	}
	p.Legend.Left = true
	p.Add(plotter.NewGrid())

	var count, estimate, flat plotter.XYs
	var intervals []string
	for _, t := range trials {
		count = append(count, plotter.XY{X: t.tripsPerHit, Y: t.count.mean()})
		estimate = append(estimate, plotter.XY{X: t.tripsPerHit, Y: t.estimate.mean()})
		flat = append(flat, plotter.XY{X: t.tripsPerHit, Y: twoWindows})
		intervals = append(intervals, " "+t.interval.String())
	}
	for _, series := range []struct {
		name   string
		points plotter.XYs
		color  color.RGBA
		radius vg.Length
	}{
		{"two-window estimate, from exact counts", flat, color.RGBA{R: 110, G: 110, B: 110, A: 255}, 0},
		{"Estimate", estimate, color.RGBA{R: 213, G: 94, A: 255}, 3},
		{"Count", count, color.RGBA{G: 114, B: 178, A: 255}, 3},
	} {
		line, dots, err := plotter.NewLinePoints(series.points)
		if err != nil {
			return err
		}
		line.Color, line.Width = series.color, 1.5
		dots.GlyphStyle = draw.GlyphStyle{Color: series.color, Radius: series.radius, Shape: draw.CircleGlyph{}}
		p.Add(line, dots)
		p.Legend.Add(series.name, line)
	}
	labels, err := plotter.NewLabels(plotter.XYLabels{XYs: estimate, Labels: intervals})
	if err != nil {
		return err
	}
	labels.Offset = vg.Point{Y: 4}
	p.Add(labels)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = min(p.X.Min, 0.001), max(p.X.Max, 1), min(p.Y.Min, 0.01), max(p.Y.Max*1.3, 10)
	return p.Save(18*vg.Centimeter, 11*vg.Centimeter, path)
}
