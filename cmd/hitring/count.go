package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
)

type countCmd struct {
	Key    *string `arg:"" optional:"" help:"The key. Without one, all keys together."`
	Window span    `short:"w" placeholder:"SPAN" help:"Print just the number of hits in this window, such as 90s, 5m, 1h or 7d."`
}

func (*countCmd) Help() string {
	return `Without --window it prints the last second that every server has flushed, the last minute and the last hour.

Examples:

	hitring count /login
	hitring count /login --window 5m
	hitring count --name api --json`
}

func (cmd *countCmd) Run(ctx context.Context, a *app) error {
	return a.query(ctx, func(ctx context.Context, c *aggregator.Counter) (report, error) {
		name, about := c.Info().Name, subjectOf(cmd.Key)
		if cmd.Window == 0 {
			counts, err := recentCounts(ctx, c, cmd.Key)
			return recentReport{Name: name, subject: about, Counts: counts}, err
		}
		n, err := countOf(ctx, c, cmd.Key, time.Duration(cmd.Window))
		return countReport{Name: name, subject: about, Window: cmd.Window, Count: n}, err
	})
}

type countReport struct {
	Name string `json:"name"`
	subject
	Window span  `json:"window_seconds"`
	Count  int64 `json:"count"`
}

func (r countReport) text() string { return decimal(r.Count) + "\n" }

type recentReport struct {
	Name string `json:"name"`
	subject
	Counts []recentCount `json:"counts"`
}

type recentCount struct {
	Window span `json:"window_seconds"`
	// Count is nil only for the settled slot, if Retention holds none.
	Count *int64 `json:"count"`
	// Settled is when the settled slot ends. The other windows end now.
	Settled time.Time `json:"settled,omitzero"`
}

func (r recentCount) number() string {
	if r.Count == nil {
		return "-"
	}
	return decimal(*r.Count)
}

func (r recentReport) text() string {
	width := 0
	for _, count := range r.Counts {
		width = max(width, len(count.number()))
	}
	var text strings.Builder
	for i, count := range r.Counts {
		label := "last " + inWords(count.Window)
		if i == 0 {
			label = "last settled " + inWords(count.Window)
		}
		fmt.Fprintf(&text, "%-19s  %*s\n", label, width, count.number())
	}
	return text.String()
}

func inWords(window span) string {
	switch time.Duration(window) {
	case time.Second:
		return "second"
	case time.Minute:
		return "minute"
	case time.Hour:
		return "hour"
	}
	return window.String()
}

// recentCounts reads the last settled slot, and then the minute and the hour,
// or the nearest windows that the counter can answer.
func recentCounts(ctx context.Context, c *aggregator.Counter, key *string) ([]recentCount, error) {
	settled, err := lastSettled(ctx, c, key)
	if err != nil {
		return nil, err
	}
	counts := []recentCount{settled}
	for _, window := range slices.Compact([]time.Duration{windowOr(0, time.Minute, c.Info()), windowOr(0, time.Hour, c.Info())}) {
		n, err := countOf(ctx, c, key, window)
		if err != nil {
			return nil, err
		}
		counts = append(counts, recentCount{Window: span(window), Count: &n})
	}
	return counts, nil
}

func lastSettled(ctx context.Context, c *aggregator.Counter, key *string) (recentCount, error) {
	const spareSlots = 5 // the clock moves on between the two calls
	slot := c.Info().Resolution
	last := recentCount{Window: span(slot)}
	settled, err := c.Settled(ctx)
	if err != nil {
		return last, err
	}
	window := min(c.Now().Sub(settled).Truncate(slot)+spareSlots*slot, c.Info().Retention)
	points, err := seriesOf(ctx, c, key, window, slot)
	for _, p := range points {
		if !p.Partial {
			last.Count, last.Settled = &p.Count, p.Time.Add(slot).UTC()
		}
	}
	return last, err
}
