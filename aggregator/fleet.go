package aggregator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/membership"
	"github.com/hitring/hitring/store"
)

// Info is a counter's name and settings.
type Info struct {
	Name       string
	Resolution time.Duration
	Retention  time.Duration
}

// List returns the counters in Redis, by name.
func List(ctx context.Context, rdb redis.UniversalClient, opts ...Option) ([]Info, error) {
	prefix := configOf("", opts).Prefix
	if err := store.CheckClient(rdb, prefix); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	var counters map[string]store.Settings
	err := errs.Await(ctx, func() (err error) { counters, err = store.List(ctx, rdb, prefix); return err })
	if err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(counters))
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		settings := counters[name]
		infos = append(infos, infoOf(name, &settings.Layout))
	}
	return infos, nil
}

// Info returns the name and settings that this Counter works with.
func (c *Counter) Info() Info { return infoOf(c.node().Store().Name(), c.node().Layout()) }

func infoOf(name string, y *level.Layout) Info {
	return Info{Name: name, Resolution: y.Step(level.Base), Retention: y.Retention()}
}

// Server is one writer of a counter, as it last reported itself.
type Server struct {
	ID            string // random, and new for each Counter
	Host          string // host name and process id
	Self          bool   // it is this Counter
	Live          bool   // false once it has been silent for 3 flush intervals and 10 s
	Seen          time.Time
	Flushed       time.Time     // its hits from before this are in Redis
	Lag           time.Duration // how long ago that is
	FlushInterval time.Duration
	Retention     time.Duration
}

// Servers returns the counter's writers, by host. One that closed is gone at
// once; one that fell silent stays listed for five minutes after it is taken
// for dead.
func (c *Counter) Servers(ctx context.Context) ([]Server, error) {
	entries, err := c.registry(ctx)
	if err != nil {
		return nil, err
	}
	now := c.Now()
	servers := make([]Server, len(entries))
	for i, s := range entries {
		servers[i] = Server{
			ID: s.ID, Host: s.Host, Self: s.ID == c.node().Store().Writer(), Live: s.LiveAt(now),
			Seen: s.Seen, Flushed: s.FlushedUntil, Lag: max(0, now.Sub(s.FlushedUntil)),
			FlushInterval: s.FlushInterval, Retention: s.Retention,
		}
	}
	slices.SortFunc(servers, func(a, b Server) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.ID, b.ID)) })
	return servers, nil
}

// Settled returns the edge of a slot before which every live server has flushed
// all its hits. What lies before it changes only by AddAt, Reset or Refund, by
// Redis losing data, or by a server's return after it was taken for dead.
func (c *Counter) Settled(ctx context.Context) (time.Time, error) {
	if _, err := c.node().Ready(ctx); err != nil {
		return time.Time{}, err
	}
	asked := c.Now()
	servers, err := c.registry(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return c.clock().Start(c.clock().SlotAt(membership.Settled(servers, asked))), nil
}

func (c *Counter) registry(ctx context.Context) ([]store.Server, error) {
	if _, err := c.node().Ready(ctx); err != nil {
		return nil, err
	}
	var servers []store.Server
	if err := errs.Await(ctx, func() (err error) { servers, err = c.node().Store().Servers(ctx, nil); return err }); err != nil {
		return nil, err
	}
	return servers, nil
}
