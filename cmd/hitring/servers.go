package main

import (
	"context"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
)

type serversCmd struct{}

func (*serversCmd) Help() string {
	return `Counts may lack a server's hits from its last LAG. A server is silent once it has not reported for 3 flush intervals and 10 s. One that closed is not listed.

Example:

	hitring servers --name api`
}

func (*serversCmd) Run(ctx context.Context, a *app) error {
	return a.query(ctx, func(ctx context.Context, c *aggregator.Counter) (report, error) {
		servers, err := c.Servers(ctx)
		r := serversReport{Name: c.Info().Name, Servers: make([]serverEntry, len(servers))}
		for i, s := range servers {
			r.Servers[i] = serverEntry{
				ID: s.ID, Host: s.Host, Live: s.Live, Seen: s.Seen.UTC(), Flushed: s.Flushed.UTC(),
				Lag:           span(s.Lag.Round(time.Second / 10)),
				FlushInterval: span(s.FlushInterval), Retention: span(s.Retention),
			}
		}
		return r, err
	})
}

type serversReport struct {
	Name    string        `json:"name"`
	Servers []serverEntry `json:"servers"`
}

type serverEntry struct {
	ID            string    `json:"id"`
	Host          string    `json:"host"`
	Live          bool      `json:"live"`
	Seen          time.Time `json:"seen"`
	Flushed       time.Time `json:"flushed"`
	Lag           span      `json:"lag_seconds"`
	FlushInterval span      `json:"flush_interval_seconds"`
	Retention     span      `json:"retention_seconds"`
}

func (r serversReport) text() string {
	rows := make([][]string, len(r.Servers))
	for i, s := range r.Servers {
		state := "silent"
		if s.Live {
			state = "live"
		}
		rows[i] = []string{s.Host, state, s.Lag.String(), s.FlushInterval.String(), s.Retention.String(), s.ID}
	}
	return display.Table([]display.Column{
		{Title: "HOST"}, {Title: "STATE"}, {Title: "LAG", Right: true},
		{Title: "FLUSH", Right: true}, {Title: "RETENTION", Right: true}, {Title: "ID"},
	}, rows)
}
