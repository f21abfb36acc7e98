package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/checkup"
)

type checkCmd struct {
	ReadOnly bool `help:"Check only what the reading commands need."`
}

func (*checkCmd) Help() string {
	return `It writes nothing. It exits 1 if hitring cannot work on this Redis, and 0 if there are only warnings. With --name it tries the keys of that counter.

Example:

	hitring check --redis redis://localhost:6379 --prefix shop:`
}

func (cmd *checkCmd) Run(ctx context.Context, a *app) error {
	dialing, cancel := a.bounded(ctx)
	defer cancel()
	if err := a.dial(dialing); err != nil {
		return err
	}
	names := a.Names
	if len(names) == 0 {
		names = nameList{defaultName}
	}
	for _, name := range names {
		// The SDK is the judge of names and prefixes. What Redis says is for the checks.
		if _, err := a.infoOf(dialing, name); errors.Is(err, aggregator.ErrInvalid) && !errors.Is(err, aggregator.ErrUnavailable) {
			return err
		}
	}
	findings, err := checkup.Run(ctx, a.rdb, checkup.Config{Prefix: a.Prefix, Names: names, ReadOnly: cmd.ReadOnly})
	if err != nil {
		return fmt.Errorf("%w: %w", aggregator.ErrUnavailable, err)
	}
	r := checkReport{Redis: a.target.String(), OK: true, Checks: findings}
	for i, f := range findings {
		r.OK = r.OK && f.Status != checkup.Failed
		findings[i].Detail = sanitize(f.Detail) // it may quote Redis
	}
	if err := a.print(r); err != nil || r.OK {
		return err
	}
	return errors.New("this Redis will not do as it is")
}

type checkReport struct {
	Redis  string            `json:"redis"`
	OK     bool              `json:"ok"`
	Checks []checkup.Finding `json:"checks"`
}

func (r checkReport) text() string {
	var text strings.Builder
	for _, f := range r.Checks {
		fmt.Fprintf(&text, "%-7s  %-11s  %s\n", f.Status, f.Topic, f.Detail)
		if f.Cure != "" {
			fmt.Fprintf(&text, "%22s%s\n", "", f.Cure)
		}
	}
	if r.OK {
		fmt.Fprintf(&text, "Redis at %s will do.\n", r.Redis)
	}
	return text.String()
}
