package main

import (
	"context"
	"fmt"

	"github.com/hitring/hitring/aggregator"
)

type resetCmd struct {
	Key string `arg:"" help:"The key."`
}

func (*resetCmd) Help() string {
	return `Hits that a server has not flushed yet stay, and count once they arrive.

Example:

	hitring reset user:42 --name logins`
}

func (cmd *resetCmd) Run(ctx context.Context, a *app) error {
	return a.query(ctx, func(ctx context.Context, c *aggregator.Counter) (report, error) {
		info := c.Info()
		had, err := c.Count(ctx, cmd.Key, info.Retention)
		if err != nil {
			return nil, err
		}
		return resetReport{Name: info.Name, subject: subjectOf(&cmd.Key), Had: had}, c.Reset(ctx, cmd.Key)
	})
}

type resetReport struct {
	Name string `json:"name"`
	subject
	Had int64 `json:"had"` // just before the reset
}

func (r resetReport) text() string {
	return fmt.Sprintf("Reset %s in %s. It had %s.\n", r.label(), r.Name, quantity(r.Had, "hit"))
}
