package main

import (
	"context"

	"github.com/hitring/hitring/cmd/hitring/internal/display"
)

type listCmd struct{}

func (*listCmd) Help() string {
	return `Example:

	hitring list --redis redis://localhost:6379`
}

func (*listCmd) Run(ctx context.Context, a *app) error {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	if err := a.dial(ctx); err != nil {
		return err
	}
	infos, err := a.list(ctx)
	if err != nil {
		return err
	}
	r := listReport{Counters: make([]listEntry, len(infos))}
	for i, info := range infos {
		r.Counters[i] = listEntry{Name: info.Name, Resolution: span(info.Resolution), Retention: span(info.Retention)}
	}
	return a.print(r)
}

type listReport struct {
	Counters []listEntry `json:"counters"`
}

type listEntry struct {
	Name       string `json:"name"`
	Resolution span   `json:"resolution_seconds"`
	Retention  span   `json:"retention_seconds"`
}

func (r listReport) text() string {
	rows := make([][]string, len(r.Counters))
	for i, c := range r.Counters {
		rows[i] = []string{c.Name, c.Resolution.String(), c.Retention.String()}
	}
	return display.Table([]display.Column{{Title: "NAME"}, {Title: "RESOLUTION"}, {Title: "RETENTION"}}, rows)
}
