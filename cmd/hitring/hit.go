package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/lines"
)

// namedSkips is how many skipped lines get a message of their own.
const namedSkips = 5

type hitCmd struct {
	Keys []string `arg:"" name:"key" help:"The keys, or - to read one from each line of standard input."`
	writerFlags
}

func (*hitCmd) Help() string {
	return `Without --name it takes the only counter, or else "default". Reading stops at the end of the input, or on SIGTERM or Ctrl-C, and all that was read is then flushed.

Examples:

	hitring hit /login /login /search
	hitring hit user:42 --name signups --resolution 1m --retention 7d
	cut -d' ' -f1 access.log | hitring hit - --name clients`
}

type hitReport struct {
	Name    string `json:"name"`
	Hits    int64  `json:"hits"`
	Skipped int64  `json:"skipped"`
}

func (hitReport) text() string { return "" }

func (cmd *hitCmd) Run(ctx context.Context, a *app) error {
	fromInput := slices.Contains(cmd.Keys, "-")
	if fromInput && len(cmd.Keys) > 1 {
		return usagef("give either keys or -, not both")
	}
	c, err := cmd.start(ctx, a)
	if err != nil {
		return err
	}
	var skipped int64
	if fromInput {
		skipped, err = countLines(ctx, a, c)
	} else {
		hits := make([]aggregator.Hit, len(cmd.Keys))
		for i, key := range cmd.Keys {
			hits[i] = aggregator.Hit{Key: key, N: 1}
		}
		err = c.AddAll(hits)
	}
	if err := errors.Join(err, drain(c, time.Duration(cmd.Grace))); err != nil {
		return err
	}
	r := hitReport{Name: c.Info().Name, Hits: c.Stats().Stored, Skipped: skipped}
	if err := a.print(r); err != nil || skipped == 0 {
		return err
	}
	return usagef("counted %s and skipped %s", quantity(r.Hits, "hit"), quantity(skipped, "line"))
}

// start fails if Redis is away, before any input has been consumed.
func (cmd *hitCmd) start(ctx context.Context, a *app) (*aggregator.Counter, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	if err := a.dial(ctx); err != nil {
		return nil, err
	}
	name, err := a.writerName(ctx)
	if err != nil {
		return nil, err
	}
	cfg := cmd.config(a.Prefix, name, slog.New(withoutRefusals{a.log.Handler()}))
	if err := a.adopt(ctx, &cfg); err != nil {
		return nil, err
	}
	return join(ctx, a.rdb, cfg)
}

func countLines(ctx context.Context, a *app, c *aggregator.Counter) (skipped int64, err error) {
	err = lines.Read(ctx, a.stdin, lines.Handler{
		Key: func(key string) error {
			err := c.Add(key, 1)
			if err != nil && errors.Is(err, aggregator.ErrFull) {
				return addAfterFlush(ctx, a, c, key)
			}
			return err
		},
		Skip: func(line int64, why error) {
			if !errors.Is(why, lines.ErrUnfinished) {
				if skipped++; skipped > namedSkips {
					return
				}
			}
			a.notef("skipped line %d: %v", line, why)
		},
	})
	return skipped, err
}

// addAfterFlush counts a key that did not fit in memory. While Redis is away it
// waits, which holds back whatever writes the input, until ctx ends.
func addAfterFlush(ctx context.Context, a *app, c *aggregator.Counter, key string) error {
	for {
		// A signal must not fail a flush that would have made room.
		flushCtx, cancel := a.bounded(context.WithoutCancel(ctx))
		flushErr := c.Flush(flushCtx)
		cancel()
		// Add would not wait for a busy shard that has room to give.
		err := c.AddAll([]aggregator.Hit{{Key: key, N: 1}})
		if !errors.Is(err, aggregator.ErrFull) {
			return err
		}
		if !pause(ctx, retryPause) {
			return fmt.Errorf("unflushed hits fill the memory: %w", cmp.Or(flushErr, err))
		}
	}
}

// withoutRefusals drops a Counter's warnings about hits that it turned away.
// This command tries those again, or reports them itself.
type withoutRefusals struct{ slog.Handler }

func (h withoutRefusals) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withoutRefusals{h.Handler.WithAttrs(attrs)}
}

func (h withoutRefusals) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasSuffix(record.Message, "memory suffices again") { // ends such a warning, and has no error
		return nil
	}
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && (errors.Is(err, aggregator.ErrFull) || errors.Is(err, aggregator.ErrInvalid)) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}
