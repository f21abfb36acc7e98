package main

import (
	"context"
	"fmt"
	"iter"
	"math"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
	"github.com/hitring/hitring/cmd/hitring/internal/export"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

type exportCmd struct {
	Window span `short:"w" placeholder:"SPAN" help:"The window. The default is all that the counter keeps."`
	rangeFlags
	matchFlag
	Format string `placeholder:"csv" help:"csv, or jsonl for JSON lines, which --json also selects."`
}

func (*exportCmd) Help() string {
	return `Each key comes once, in no order. In CSV, a key that a spreadsheet might take for a formula, number or date has an apostrophe before it.

Examples:

	hitring export --from 2027-02 --to 2027-03 --zone Asia/Kolkata > february.csv
	hitring export --match tenant:42: --window 1h --json`
}

func (cmd *exportCmd) Run(ctx context.Context, a *app) error {
	format, err := cmd.format(a.JSON)
	if err != nil {
		return err
	}
	if err := cmd.check(cmd.Window); err != nil {
		return err
	}
	c, err := a.open(ctx)
	if err != nil {
		return err
	}
	progress := display.StartProgress(a.stderr, "Exporting")
	defer progress.Stop()
	if _, _, shown := display.Size(a.stdout); shown {
		progress.Stop() // the lines themselves show it
	}
	return cmd.over(c, windowOr(cmd.Window, c.Info().Retention, c.Info()), func(r window.Range) error {
		n, err := format.Write(a.stdout, entriesOf(ctx, c, cmd.Match, r, progress))
		if err != nil && n > 0 {
			return fmt.Errorf("the export is incomplete, after %s: %w", quantity(n, "key"), err)
		}
		return err
	})
}

func (cmd *exportCmd) format(asJSON bool) (export.Format, error) {
	switch {
	case cmd.Format == "" && asJSON:
		return export.JSONLines, nil
	case cmd.Format == "":
		return export.CSV, nil
	}
	format, err := export.ParseFormat(cmd.Format)
	switch {
	case err != nil:
		return "", usagef("--format: %w", err)
	case asJSON && format == export.CSV:
		return "", usagef("give either --json or --format csv, not both")
	}
	return format, nil
}

// entriesOf has no deadline, since its work grows with the keys. The client's
// timeout bounds each round trip.
func entriesOf(ctx context.Context, c *aggregator.Counter, match string, r window.Range, progress *display.Progress) iter.Seq2[aggregator.Entry, error] {
	return func(yield func(aggregator.Entry, error) bool) {
		for entry, err := range c.Entries(ctx, match, r.From, r.End()) {
			if progress.Keys.Add(1); !yield(entry, err) {
				return
			}
		}
	}
}

// sumOf returns how many keys begin with match and have hits in a range, and their hits.
func (a *app) sumOf(ctx context.Context, c *aggregator.Counter, match string, r window.Range) (keys, hits int64, err error) {
	progress := display.StartProgress(a.stderr, "Reading")
	defer progress.Stop()
	for entry, err := range entriesOf(ctx, c, match, r, progress) {
		if err != nil {
			return 0, 0, err
		}
		keys, hits = keys+1, hits+min(entry.Count, math.MaxInt64-hits)
	}
	return keys, hits, nil
}
