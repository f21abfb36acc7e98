package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
	"github.com/hitring/hitring/cmd/hitring/internal/window"
)

type resetCmd struct {
	Key *string `arg:"" optional:"" help:"The key."`
	All bool    `help:"Reset every key, or with --match those that begin alike. It asks first."`
	matchFlag
	Yes bool `short:"y" help:"Do not ask."`
}

func (*resetCmd) Help() string {
	return `Hits that a server has not flushed yet stay, and count once they arrive.

Examples:

	hitring reset user:42 --name logins
	hitring reset --all --match tenant:42: --name api`
}

func (cmd *resetCmd) Run(ctx context.Context, a *app) error {
	switch {
	case cmd.All == (cmd.Key != nil):
		return usagef("give either a <key> or --all")
	case cmd.All:
		return cmd.resetAll(ctx, a)
	case cmd.Match != "":
		return usagef("--match needs --all in place of a key")
	}
	return a.query(ctx, func(ctx context.Context, c *aggregator.Counter) (report, error) {
		info := c.Info()
		had, err := c.Count(ctx, *cmd.Key, info.Retention)
		if err != nil {
			return nil, err
		}
		return resetReport{Name: info.Name, subject: subjectOf(cmd.Key), Had: had}, c.Reset(ctx, *cmd.Key)
	})
}

func (cmd *resetCmd) resetAll(ctx context.Context, a *app) error {
	// A script's input is not meant as an answer.
	if file, ok := a.stdin.(*os.File); !cmd.Yes && (!ok || !term.IsTerminal(int(file.Fd()))) {
		return usagef("--all asks first, and there is no terminal to ask on: add --yes")
	}
	c, err := a.open(ctx)
	if err != nil {
		return err
	}
	r := resetAllReport{Name: c.Info().Name, Match: cmd.Match}
	err = rangeFlags{}.over(c, c.Info().Retention, func(all window.Range) (err error) {
		r.Keys, r.Had, err = a.sumOf(ctx, c, cmd.Match, all)
		return err
	})
	if err == nil && !cmd.Yes {
		err = a.confirm(ctx, fmt.Sprintf("This takes %s for good from %s, at %s.\nGo on?", quantity(r.Had, "hit"), r.scope(), a.target))
	}
	if err != nil {
		return err
	}
	progress := display.StartProgress(a.stderr, "Resetting")
	err = c.ResetAll(ctx, cmd.Match)
	if progress.Stop(); err != nil {
		return fmt.Errorf("some keys may not be reset: %w", err)
	}
	return a.print(r)
}

// confirm asks a question, and fails unless the answer is yes.
func (a *app) confirm(ctx context.Context, question string) error {
	fmt.Fprint(a.stderr, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}

// resetAllReport has the keys and hits from just before the reset.
type resetAllReport struct {
	Name  string `json:"name"`
	Match string `json:"match,omitempty"`
	Keys  int64  `json:"keys"`
	Had   int64  `json:"had"`
}

func (r resetAllReport) scope() string {
	if r.Match == "" {
		return fmt.Sprintf("%s in %s", quantity(r.Keys, "key"), r.Name)
	}
	return fmt.Sprintf("%s beginning with %q in %s", quantity(r.Keys, "key"), r.Match, r.Name)
}

func (r resetAllReport) text() string {
	return fmt.Sprintf("Reset %s, with %s.\n", r.scope(), quantity(r.Had, "hit"))
}

type resetReport struct {
	Name string `json:"name"`
	subject
	Had int64 `json:"had"` // just before the reset
}

func (r resetReport) text() string {
	return fmt.Sprintf("Reset %s in %s. It had %s.\n", r.label(), r.Name, quantity(r.Had, "hit"))
}
