package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
	"github.com/hitring/hitring/cmd/hitring/internal/server"
)

// longestDemo keeps every hit inside the hour that the final check reads.
const longestDemo = 55 * time.Minute

type demoCmd struct {
	For span `default:"5s" help:"How long to run, up to 55m."`
}

func (*demoCmd) Help() string {
	return `It fails if the hits counted differ from the hits sent. Given a Redis URL, it counts there under a new name, which expires in about an hour.

Examples:

	hitring demo
	hitring demo --for 10m --redis redis://localhost:6379`
}

func (cmd *demoCmd) Run(ctx context.Context, a *app) error {
	if time.Duration(cmd.For) > longestDemo {
		return usagef("--for is at most %s", span(longestDemo))
	}
	r := demoReport{Name: "demo-" + strings.ToLower(rand.Text()[:6])}
	where, err := connectDemo(ctx, a)
	if err != nil {
		return err
	}
	fleet, err := newDemoFleet(ctx, a, r.Name)
	if err != nil {
		return err
	}
	dashboard, err := server.Listen(server.Counters{Named: []*aggregator.Counter{fleet.viewer}}, server.Config{Listen: "127.0.0.1:0", Logger: a.log})
	if err != nil {
		return err
	}
	if a.JSON {
		a.notef("the dashboard is at %s", dashboard.URL())
	} else {
		fmt.Fprintf(a.stdout, "Three servers count into %s, on %s, for %s.\nDashboard: %s  (--for 10m leaves time to look)\n"+
			"Each reads what all have flushed, plus its own hits since.\n\n",
			r.Name, where, cmd.For, dashboard.URL())
	}

	running, stop := context.WithTimeout(ctx, time.Duration(cmd.For))
	defer stop()
	group, running := errgroup.WithContext(running)
	group.Go(func() error { return dashboard.Serve(running) })
	group.Go(func() error { fleet.sendTraffic(running); return nil })
	if !a.JSON {
		group.Go(func() error { return showDemo(running, a, fleet) })
	}
	if err := errors.Join(group.Wait(), fleet.close()); err != nil {
		return err
	}

	ctx, cancel := a.bounded(context.WithoutCancel(ctx)) // Ctrl-C only ends the traffic
	defer cancel()
	if r.Counted, err = fleet.viewer.Total(ctx, time.Hour); err != nil {
		return err
	}
	r.Sent, r.RoundTrips = fleet.sent()+fleet.viewer.Stats().Accepted, fleet.trips.Load() // the dashboard's API takes hits too
	if err := a.print(r); err != nil || r.Sent == r.Counted {
		return err
	}
	return fmt.Errorf("sent %s and counted %d", quantity(r.Sent, "hit"), r.Counted)
}

func connectDemo(ctx context.Context, a *app) (where string, err error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	if a.Redis != "" {
		err := a.dial(ctx)
		return fmt.Sprintf("Redis at %s", a.target), err
	}
	if err := a.embed(); err != nil {
		return "", err
	}
	return "an embedded Redis", a.dial(ctx)
}

// showDemo prints what each server has sent beside what it reads for all three.
func showDemo(ctx context.Context, a *app, fleet *demoFleet) error {
	screen := display.Screen{Out: a.stdout}
	for start := time.Now(); pause(ctx, time.Second-time.Since(start)%time.Second); {
		frame, err := demoFrame(ctx, fleet, time.Since(start).Truncate(time.Second))
		if deadline, _ := ctx.Deadline(); ctx.Err() != nil || time.Now().After(deadline) {
			break
		}
		if err != nil {
			frame = sanitize(a.explain(err)) + "\nThe servers go on counting in memory.\n"
		}
		if err := screen.Draw(frame); err != nil {
			return err
		}
	}
	return nil
}

func demoFrame(ctx context.Context, fleet *demoFleet, elapsed time.Duration) (string, error) {
	var rows [][]string
	for i := range fleet.servers {
		s := &fleet.servers[i]
		row := []string{fmt.Sprintf("server %d", i+1), decimal(s.sent.Load())}
		counts, err := recentCounts(ctx, s.counter, nil)
		if err != nil {
			return "", err
		}
		for _, count := range counts {
			row = append(row, count.number())
		}
		rows = append(rows, row)
	}
	return display.Table([]display.Column{
		{Title: "AT " + span(elapsed).String()}, {Title: "OWN HITS", Right: true},
		{Title: "GLOBAL SECOND", Right: true}, {Title: "GLOBAL MINUTE", Right: true}, {Title: "GLOBAL HOUR", Right: true},
	}, rows), nil
}

type demoReport struct {
	Name       string `json:"name"`
	Sent       int64  `json:"sent"`
	Counted    int64  `json:"counted"`
	RoundTrips int64  `json:"round_trips"`
}

func (r demoReport) text() string {
	return fmt.Sprintf("\nhits sent          %9d\nhits counted       %9d\nRedis round trips  %9d  (the three servers' flushes and reads)\n",
		r.Sent, r.Counted, r.RoundTrips)
}
