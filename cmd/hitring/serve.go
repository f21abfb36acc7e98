package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/connect"
	"github.com/hitring/hitring/cmd/hitring/internal/server"
)

type serveCmd struct {
	Listen string `default:"127.0.0.1:8080" help:"The address to listen on. Any but loopback needs a token."`
	Token  string `env:"HITRING_TOKEN" placeholder:"TOKEN" help:"The secret that clients must present."`
	writerFlags
}

func (*serveCmd) Help() string {
	return `Without --redis the counts are kept in this process, and end with it. Without --name it takes the only counter, or "default" if there is none. With --name it starts even while Redis is away. SIGTERM drains requests, then flushes.

Examples:

	hitring serve
	hitring serve --redis redis://localhost:6379 --name api
	HITRING_TOKEN=$(cat token) hitring serve --listen :8080`
}

func (cmd *serveCmd) Run(ctx context.Context, a *app) error {
	r := serveReport{Embedded: a.Redis == ""}
	if r.Embedded {
		if err := a.embed(); err != nil {
			return err
		}
	}
	cfg, err := cmd.settings(ctx, a)
	if err != nil {
		return err
	}
	c, err := aggregator.New(a.rdb, cfg)
	if err != nil {
		return err
	}
	srv, err := server.Listen(c, server.Config{Listen: cmd.Listen, Token: cmd.Token, Logger: a.log})
	if err == nil {
		r.Name, r.URL = cfg.Name, srv.URL()
		_ = a.print(r) // a closed output is no reason not to serve
		err = srv.Serve(ctx)
	}
	return errors.Join(err, drain(c, time.Duration(cmd.Grace)))
}

// settings connects and chooses the counter. If Redis is away and the name is
// known, it goes by the flags.
func (cmd *serveCmd) settings(ctx context.Context, a *app) (aggregator.Config, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	cfg := cmd.config(a.Name, a.log)
	err := a.dial(ctx)
	if err == nil && cfg.Name == "" {
		if cfg.Name, err = a.onlyCounter(ctx); errors.Is(err, aggregator.ErrNotFound) {
			cfg.Name, err = defaultName, nil
		}
	}
	if err == nil {
		err = a.adopt(ctx, &cfg)
	}
	switch {
	case !errors.Is(err, aggregator.ErrUnavailable) || connect.Rejected(err):
		return cfg, err
	case a.Name == "":
		return cfg, fmt.Errorf("%w; with --name, serve starts without it", err)
	}
	assumed := []any{"error", a.explain(err), "resolution", cmp.Or(cmd.Resolution, span(time.Second)), "retention", cmp.Or(cmd.Retention, span(time.Hour))}
	if a.rdb == nil {
		a.rdb = a.own(a.target.Client())
		assumed = append(assumed, "topology", "one server; for a Cluster, add ?cluster=true to the URL")
	}
	a.log.Warn("hitring: starting without Redis, on assumed settings", assumed...)
	return cfg, nil
}

type serveReport struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	Embedded bool   `json:"embedded"`
}

func (r serveReport) text() string {
	text := fmt.Sprintf("Serving counter %s at %s\n", r.Name, r.URL)
	if r.Embedded {
		text += "Redis is embedded, so the counts end with this process. Pass --redis to keep them.\n"
	}
	return text
}
