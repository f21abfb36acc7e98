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
	Listen   string `default:"127.0.0.1:8080" help:"The address to listen on. Any but loopback needs a token."`
	Token    string `env:"HITRING_TOKEN" placeholder:"TOKEN" help:"The secret that clients must present."`
	Embedded bool   `help:"Keep the counts in this process. On loopback, that is the default without a Redis URL."`
	writerFlags
}

func (*serveCmd) Help() string {
	return `Without --redis the counts are kept in this process, and end with it; on any address but loopback, that takes --embedded. Without --name it takes the only counter, or else "default". With --name it starts even while Redis is away. SIGTERM drains requests, then flushes.

Examples:

	hitring serve
	hitring serve --redis redis://localhost:6379 --name api
	HITRING_TOKEN=$(cat token) hitring serve --listen :8080 --redis redis://localhost:6379`
}

func (cmd *serveCmd) Run(ctx context.Context, a *app) error {
	r := serveReport{Embedded: a.Redis == ""}
	if err := cmd.checkEmbedded(a); err != nil {
		return err
	}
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

// checkEmbedded keeps a replica that lacks its Redis URL from counting alone.
func (cmd *serveCmd) checkEmbedded(a *app) error {
	switch {
	case cmd.Embedded && a.Redis != "":
		return usagef("--embedded takes the place of --redis and HITRING_REDIS_URL: give only one")
	case cmd.Embedded || a.Redis != "":
		return nil
	}
	addr, err := server.Resolve(cmd.Listen)
	if err == nil && !addr.IP.IsLoopback() {
		return usagef("%s is open to other machines, so say where Redis is with --redis or HITRING_REDIS_URL, or pass --embedded to count alone, in memory", cmd.Listen)
	}
	return err
}

// settings connects and chooses the counter. If Redis is away and the name is
// known, it goes by the flags.
func (cmd *serveCmd) settings(ctx context.Context, a *app) (aggregator.Config, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	cfg := cmd.config(a.Name, a.log)
	err := a.dial(ctx)
	if err == nil {
		cfg.Name, err = a.writerName(ctx)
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
		a.rdb = a.own(a.target.Either())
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
