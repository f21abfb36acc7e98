package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/display"
)

// query opens the counter and prints what read makes of it, all within --timeout.
func (a *app) query(ctx context.Context, read func(context.Context, *aggregator.Counter) (report, error)) error {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	c, err := a.open(ctx)
	if err != nil {
		return err
	}
	r, err := read(ctx, c)
	if err != nil {
		return err
	}
	return a.print(r)
}

// open returns the counter that counterName chooses.
func (a *app) open(ctx context.Context) (*aggregator.Counter, error) {
	ctx, cancel := a.bounded(ctx)
	defer cancel()
	if err := a.dial(ctx); err != nil {
		return nil, err
	}
	name, err := a.counterName(ctx)
	if err != nil {
		return nil, err
	}
	c, err := a.openNamed(ctx, name)
	if errors.Is(err, aggregator.ErrNotFound) {
		// The others are only a hint, and an ACL may hide them.
		if infos, _ := a.list(ctx); len(infos) > 0 {
			err = fmt.Errorf("%w; Redis holds %s", err, names(infos))
		}
	}
	if err != nil {
		return nil, err
	}
	return a.ownIdle(c), nil
}

func (a *app) openNamed(ctx context.Context, name string) (*aggregator.Counter, error) {
	return aggregator.Open(ctx, a.rdb, name, aggregator.WithPrefix(a.Prefix))
}

func (a *app) list(ctx context.Context) ([]aggregator.Info, error) {
	return aggregator.List(ctx, a.rdb, aggregator.WithPrefix(a.Prefix))
}

// ownIdle closes a Counter when the command ends. It is for one that holds no
// hits, so that a failure loses nothing and is not worth a long wait.
func (a *app) ownIdle(c *aggregator.Counter) *aggregator.Counter {
	a.atExit(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second/2)
		defer cancel()
		_ = c.Close(ctx)
	})
	return c
}

// counterName returns --name or, without it, the only counter, or else the default one.
func (a *app) counterName(ctx context.Context) (string, error) {
	switch {
	case len(a.Names) == 1:
		return a.Names[0], nil
	case len(a.Names) > 1:
		return "", usagef("only serve takes several counters: give --name once")
	}
	infos, err := a.list(ctx)
	switch {
	case redis.IsPermissionError(err):
		return "", fmt.Errorf("%w; --name needs no list of counters", err)
	case err != nil:
		return "", err
	case len(infos) == 0:
		return "", fmt.Errorf("%w: Redis at %s holds none yet", aggregator.ErrNotFound, a.target)
	case len(infos) == 1:
		return infos[0].Name, nil
	case slices.ContainsFunc(infos, func(info aggregator.Info) bool { return info.Name == defaultName }):
		return defaultName, nil
	}
	return "", usagef("choose a counter with --name: %s", names(infos))
}

func names(infos []aggregator.Info) string {
	const most = 20
	var list []string
	for _, info := range infos[:min(len(infos), most)] {
		list = append(list, info.Name)
	}
	if len(infos) > most {
		list = append(list, fmt.Sprintf("and %d more (see hitring list)", len(infos)-most))
	}
	return strings.Join(list, ", ")
}

// windowOr returns the window that was asked for or, if none was, the one
// nearest to usual that the counter can answer.
func windowOr(asked span, usual time.Duration, info aggregator.Info) time.Duration {
	if asked != 0 {
		return time.Duration(asked)
	}
	return min(max(usual, info.Resolution), info.Retention)
}

// subject is the key that a report is about, or all keys if it is empty.
type subject struct {
	Key string `json:"key,omitempty"`
	// Base64 has the exact bytes of a key that JSON cannot hold.
	Base64 string `json:"key_base64,omitempty"`
}

func subjectOf(key *string) subject {
	switch {
	case key == nil:
		return subject{}
	case utf8.ValidString(*key):
		return subject{Key: *key}
	}
	return subject{Key: *key, Base64: base64.StdEncoding.EncodeToString([]byte(*key))}
}

func (s subject) label() string {
	if s.Key == "" {
		return "all keys"
	}
	return display.Quote(s.Key)
}

// countOf reads one key, or all together if key is nil. So does seriesOf.
func countOf(ctx context.Context, c *aggregator.Counter, key *string, window time.Duration) (int64, error) {
	if key == nil {
		return c.Total(ctx, window)
	}
	return c.Count(ctx, *key, window)
}

func seriesOf(ctx context.Context, c *aggregator.Counter, key *string, window, step time.Duration) ([]aggregator.Point, error) {
	if key == nil {
		return c.TotalSeries(ctx, window, step)
	}
	return c.Series(ctx, *key, window, step)
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// quantity returns "1 hit" or "2 hits".
func quantity(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return decimal(n) + " " + noun
}
