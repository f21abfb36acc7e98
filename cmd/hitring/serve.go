package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/connect"
	"github.com/hitring/hitring/cmd/hitring/internal/server"
	"github.com/hitring/hitring/cmd/hitring/internal/ticket"
	"github.com/hitring/hitring/limit"
)

type serveCmd struct {
	Listen     string `default:"127.0.0.1:8080" help:"The address to listen on. Any but loopback needs a token."`
	Token      string `env:"HITRING_TOKEN" placeholder:"TOKEN" help:"The secret that clients must present."`
	ReadToken  string `env:"HITRING_READ_TOKEN" placeholder:"TOKEN" help:"A second secret, which allows only reading."`
	GateToken  string `env:"HITRING_GATE_TOKEN" placeholder:"TOKEN" help:"A third secret, which a reverse proxy presents at /v1/gate."`
	ListenCert string `env:"HITRING_LISTEN_CERT" placeholder:"FILE" help:"Serve HTTPS with this certificate."`
	ListenKey  string `env:"HITRING_LISTEN_KEY" placeholder:"FILE" help:"Its private key."`
	All        bool   `help:"Let requests reach every counter that exists in Redis."`
	Embedded   bool   `help:"Keep the counts in this process. On loopback, that is the default without a Redis URL."`

	OnOutage     string `env:"HITRING_ON_OUTAGE" placeholder:"share" help:"How limits decide while Redis is away: share what remained among the servers, admit or deny."`
	LimitTimeout span   `env:"HITRING_LIMIT_TIMEOUT" placeholder:"1s" help:"How long a decision waits for Redis before that counts as an outage."`
	TicketLife   span   `env:"HITRING_TICKET_LIFE" placeholder:"15m" help:"For how long an admission's cost can be adjusted: up to 1d."`
	writerFlags
}

const defaultTicketLife, maxTicketLife = span(15 * time.Minute), span(24 * time.Hour)

var outagePolicies = map[string]limit.Policy{"": limit.Share, "share": limit.Share, "admit": limit.Admit, "deny": limit.Deny}

func (*serveCmd) Help() string {
	return `Without --redis the counts are kept in this process, and end with it; on any address but loopback, that takes --embedded. Without --name it takes the only counter, or else "default". With --name or --all it starts even while Redis is away. A request chooses among several counters with ?counter=NAME, or else gets the first --name. SIGTERM drains requests, then flushes.

Examples:

	hitring serve
	hitring serve --redis redis://localhost:6379 --name api --name logins
	HITRING_TOKEN=$(cat token) hitring serve --listen :8080 --redis redis://localhost:6379`
}

func (cmd *serveCmd) Run(ctx context.Context, a *app) (err error) {
	if len(a.Names) > server.MaxCounters {
		return usagef("one process serves at most %d counters, not %d", server.MaxCounters, len(a.Names))
	}
	onOutage, known := outagePolicies[strings.ToLower(strings.TrimSpace(cmd.OnOutage))]
	if !known {
		return usagef("--on-outage is share, admit or deny, not %.40q", cmd.OnOutage)
	}
	if cmd.TicketLife > maxTicketLife {
		return usagef("--ticket-life is at most %s, not %s", maxTicketLife, cmd.TicketLife)
	}
	if err := cmd.checkEmbedded(a); err != nil {
		return err
	}
	r := serveReport{All: cmd.All, Embedded: a.Redis == ""}
	if r.Embedded {
		if err := a.embed(); err != nil {
			return err
		}
	}
	configs, err := cmd.settings(ctx, a)
	if err != nil {
		return err
	}
	owner := &served{app: a}
	defer func() { err = errors.Join(err, owner.drain(time.Duration(cmd.Grace))) }()
	var counters server.Counters
	if cmd.All {
		counters.List, counters.Open = a.list, owner.open
	}
	for _, cfg := range configs {
		c, err := owner.start(cfg)
		if err != nil {
			return err
		}
		counters.Named = append(counters.Named, c)
		r.Name, r.Names = cmp.Or(r.Name, cfg.Name), append(r.Names, cfg.Name)
	}
	tickets := ticket.NewBook(a.rdb, a.Prefix, time.Duration(cmp.Or(cmd.TicketLife, defaultTicketLife)), a.log)
	defer tickets.Close()
	srv, err := server.Listen(counters, server.Config{
		Listen: cmd.Listen, CertFile: cmd.ListenCert, KeyFile: cmd.ListenKey, Logger: a.log,
		Token: cmd.Token, ReadToken: cmd.ReadToken, GateToken: cmd.GateToken,
		OnOutage: onOutage, LimitTimeout: time.Duration(cmd.LimitTimeout), Tickets: tickets,
	})
	if err != nil {
		return err
	}
	r.URL = srv.URL()
	_ = a.print(r) // a closed output is no reason not to serve
	return srv.Serve(ctx)
}

// checkEmbedded keeps a replica that lacks its Redis URL from counting alone.
func (cmd *serveCmd) checkEmbedded(a *app) error {
	switch {
	case cmd.Embedded && a.Redis != "":
		return usagef("--embedded takes the place of --redis and HITRING_REDIS_URL: give only one")
	case cmd.All && a.Redis == "":
		return usagef("--all serves the counters that exist, so say where Redis is with --redis or HITRING_REDIS_URL")
	case cmd.Embedded || a.Redis != "":
		return nil
	}
	addr, err := server.Resolve(cmd.Listen)
	if err == nil && !addr.IP.IsLoopback() {
		return usagef("%s is open to other machines, so say where Redis is with --redis or HITRING_REDIS_URL, or pass --embedded to count alone, in memory", cmd.Listen)
	}
	return err
}

// settings connects and chooses the counters. If Redis is away and they are
// known, it goes by the flags.
func (cmd *serveCmd) settings(ctx context.Context, a *app) ([]aggregator.Config, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	err := a.dial(ctx)
	names, unnamed := a.Names, len(a.Names) == 0 && !cmd.All
	if err == nil && unnamed {
		names = make(nameList, 1)
		names[0], err = a.writerName(ctx)
	}
	configs := make([]aggregator.Config, len(names))
	var adopting errgroup.Group
	for i, name := range names {
		if configs[i] = cmd.config(a.Prefix, name, a.log); err == nil {
			adopting.Go(func() error { return a.adopt(ctx, &configs[i]) })
		}
	}
	switch err = cmp.Or(err, adopting.Wait()); {
	case !errors.Is(err, aggregator.ErrUnavailable) || connect.Rejected(err):
		return configs, err
	case unnamed:
		return nil, fmt.Errorf("%w; with --name, serve starts without it", err)
	}
	assumed := []any{"error", a.explain(err), "resolution", cmp.Or(cmd.Resolution, span(time.Second)), "retention", cmp.Or(cmd.Retention, span(time.Hour))}
	if a.rdb == nil {
		a.rdb = a.own(a.target.Either())
	}
	a.log.Warn("hitring: starting without Redis, on assumed settings", assumed...)
	return configs, nil
}

type serveReport struct {
	Name     string   `json:"name"`
	Names    []string `json:"names,omitempty"`
	All      bool     `json:"all"`
	URL      string   `json:"url"`
	Embedded bool     `json:"embedded"`
}

func (r serveReport) text() string {
	what := "counter " + r.Name
	switch {
	case r.All:
		what = "all counters"
	case len(r.Names) > 1:
		what = "counters " + strings.Join(r.Names, ", ")
	}
	text := fmt.Sprintf("Serving %s at %s\n", what, r.URL)
	if r.Embedded {
		text += "Redis is embedded, so the counts end with this process. Pass --redis to keep them.\n"
	}
	return text
}
