package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

type countCmd struct {
	Key    *string `arg:"" optional:"" help:"The key. Without one, all keys together."`
	Window span    `short:"w" placeholder:"SPAN" help:"Print just the number of hits in this window, such as 90s, 5m, 1h or 7d."`
	rangeFlags
	matchFlag
}

func (*countCmd) Help() string {
	return `Without --window or --from it prints the last second that every server has flushed, the last minute and the last hour.

Examples:

	hitring count /login
	hitring count /login --window 5m
	hitring count user:42 --from 2027-02 --to 2027-03 --zone Asia/Kolkata
	hitring count --match tenant:42: --from today
	hitring count --name api --json`
}

func (cmd *countCmd) Run(ctx context.Context, a *app) error {
	timed := cmd.Window != 0 || cmd.From != ""
	switch err := cmd.check(cmd.Window); {
	case err != nil:
		return err
	case cmd.Match != "" && cmd.Key != nil:
		return usagef("give either a key or --match, not both")
	case cmd.Match != "" && !timed:
		return usagef("--match needs --window or --from")
	}
	return a.query(ctx, func(bounded context.Context, c *aggregator.Counter) (report, error) {
		name, about, length := c.Info().Name, subjectOf(cmd.Key), time.Duration(cmd.Window)
		if !timed {
			counts, err := recentCounts(bounded, c, cmd.Key)
			return recentReport{Name: name, subject: about, Counts: counts}, err
		}
		result := countReport{Name: name, subject: about, Match: cmd.Match}
		err := cmd.over(c, length, func(r window.Range) (err error) {
			switch result.period = cmd.period(length, r); {
			case cmd.Match != "":
				_, result.Count, err = a.sumOf(ctx, c, cmd.Match, r)
			case cmd.From != "":
				result.Count, err = r.Count(bounded, c, cmd.Key)
			default:
				result.Count, err = countOf(bounded, c, cmd.Key, length)
			}
			return err
		})
		return result, err
	})
}

type countReport struct {
	Name string `json:"name"`
	subject
	Match string `json:"match,omitempty"`
	period
	Count int64 `json:"count"`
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

func inWords(length span) string {
	switch time.Duration(length) {
	case time.Second:
		return "second"
	case time.Minute:
		return "minute"
	case time.Hour:
		return "hour"
	case window.Day.Length():
		return "day"
	case window.Week.Length():
		return "week"
	}
	return length.String()
}

// recentCounts reads the last settled slot, and then the minute and the hour,
// or the nearest windows that the counter can answer.
func recentCounts(ctx context.Context, c *aggregator.Counter, key *string) ([]recentCount, error) {
	settled, err := lastSettled(ctx, c, key)
	if err != nil {
		return nil, err
	}
	counts := []recentCount{settled}
	for _, length := range slices.Compact([]time.Duration{windowOr(0, time.Minute, c.Info()), windowOr(0, time.Hour, c.Info())}) {
		n, err := countOf(ctx, c, key, length)
		if err != nil {
			return nil, err
		}
		counts = append(counts, recentCount{Window: span(length), Count: &n})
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
	length := min(c.Now().Sub(settled).Truncate(slot)+spareSlots*slot, c.Info().Retention)
	points, err := seriesOf(ctx, c, key, length, slot)
	for _, p := range points {
		if !p.Partial {
			last.Count, last.Settled = &p.Count, p.Time.Add(slot).UTC()
		}
	}
	return last, err
}
