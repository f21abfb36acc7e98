package store

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/internal/level"
)

var (
	//go:embed heartbeat.lua
	heartbeatSource string
	heartbeatScript = newScript(heartbeatSource)

	//go:embed index.lua
	indexSource string
	indexScript = newScript(indexSource)
)

// Grace is how long a bucket is kept after its last slot has left Retention.
// It covers clocks that differ, so that expiry is never taken for a rollback.
const Grace = 10 * time.Second

func settingsCmd(ctx context.Context, prefix, name string) redis.Cmder {
	return redis.NewStringSliceCmd(ctx, appendArgs([]any{"hmget", registryKey(prefix, name)}, layoutFields)...)
}

func settingsReply(cmd redis.Cmder) (Settings, error) {
	values, err := replyStrings(cmd, len(layoutFields))
	if err != nil {
		return Settings{}, err
	}
	return parseSettings(values)
}

// Settings returns the counter's settings and Redis's time.
func (s *Store) Settings(ctx context.Context) (Settings, time.Time, error) {
	cmds, now, err := s.timed(ctx, nil, func(bool) []redis.Cmder { return []redis.Cmder{settingsCmd(ctx, s.prefix, s.name)} })
	if err != nil {
		return Settings{}, now, err
	}
	settings, err := settingsReply(cmds[0])
	return settings, now, err
}

// timed is pipeline for commands on the registry's slot, and also asks the time.
// Each node of a cluster has its own clock, so every server asks that slot's.
func (s *Store) timed(ctx context.Context, loaded *atomic.Bool, build func(withSource bool) []redis.Cmder) ([]redis.Cmder, time.Time, error) {
	node, err := s.primary(ctx, 0)
	if err != nil {
		return nil, time.Time{}, err
	}
	var clock *redis.TimeCmd
	cmds := s.pipeline(ctx, node, &s.gates.server, loaded, func(withSource bool) []redis.Cmder {
		clock = redis.NewTimeCmd(ctx, "time")
		return append(build(withSource), clock)
	})
	if s.Clustered() && slices.ContainsFunc(cmds, redirected) {
		cmds = s.pipeline(ctx, s.rdb, nil, nil, build) // only the cluster's client follows a slot that moves
	}
	return cmds, clock.Val(), clock.Err()
}

// Heartbeat is one server's report to the registry.
type Heartbeat struct {
	Server Server // its ID is the Store's writer

	// Layout replaces the counter's settings, if those are still Replaces or are gone.
	Layout   *level.Layout
	Replaces Settings

	Leave   bool          // remove the entry
	Recount bool          // look through the servers now, not within 5 s
	ListFor time.Duration // if not zero, list the counter in the index for this long
	Reads   []*Read       // ride along, on a cluster in a round trip of their own
}

// Roster is the registry's answer to a Heartbeat.
type Roster struct {
	Settings
	Limiters       int64         // live servers that run a limiter
	SlowestLimiter time.Duration // the longest flush interval among them
	LastSeen       time.Time     // in the entry that was replaced; zero if none

	// LaggingUntil is the latest deadline of the other servers that write fewer
	// levels than the heartbeat's Layout. It is zero if none do, or none were looked at.
	LaggingUntil time.Time
}

// Heartbeat updates this server's entry, and returns the roster and Redis's time.
// If the roster's Resolution is not the heartbeat's, nothing was written.
func (s *Store) Heartbeat(ctx context.Context, h Heartbeat) (Roster, time.Time, error) {
	entry, y := "", h.Layout
	if !h.Leave {
		entry = h.Server.pack()
	}
	cmds, now, err := s.timed(ctx, &s.gates.beatLoaded, func(withSource bool) []redis.Cmder {
		cmds := []redis.Cmder{redis.NewStringSliceCmd(ctx, heartbeatScript.call(withSource, registryKey(s.prefix, s.name),
			serverKind+s.writer, entry, h.Server.Seen.UnixMilli(), h.Recount, y.All.Keep+BucketSlots*y.Resolution+int64(Grace/time.Second),
			int(y.Tier()), h.Replaces.revision, y.Resolution, y.Base.Keep, y.Base.Until*1000, packLevels(y))...)}
		cmds = append(cmds, s.readCmds(ctx, h.Reads)...)
		if h.ListFor > 0 {
			// Its failure is ignored: an ACL may keep a writer to its own counter.
			cmds = append(cmds, redis.NewStringSliceCmd(ctx, indexScript.call(true, indexKey(s.prefix),
				s.name, h.Server.Seen.Unix(), int64(h.ListFor/time.Second))...))
		}
		return cmds
	})
	if err != nil {
		return Roster{}, now, err
	}
	s.finishReads(ctx, h.Reads, cmds[1:])
	roster, err := parseRoster(cmds[0])
	return roster, now, err
}

func parseRoster(cmd redis.Cmder) (r Roster, err error) {
	values, err := replyStrings(cmd, 8)
	if err != nil {
		return Roster{}, err
	}
	if r.Settings, err = parseSettings(values[:4]); err != nil {
		return Roster{}, err
	}
	n, err := parseInts(values[4:7])
	if err != nil {
		return Roster{}, err
	}
	r.Limiters, r.SlowestLimiter = n[0], time.Duration(n[1])*time.Millisecond
	if n[2] != 0 {
		r.LaggingUntil = time.UnixMilli(n[2])
	}
	replaced, _ := parseServer("", values[7]) // an entry that is missing or broken was never seen
	r.LastSeen = replaced.Seen
	return r, nil
}

// List returns the settings of every counter under a prefix, by name. The
// arguments must have passed CheckClient.
func List(ctx context.Context, rdb redis.UniversalClient, prefix string) (map[string]Settings, error) {
	names, err := rdb.ZRange(ctx, indexKey(prefix), 0, -1).Result()
	if err != nil {
		return nil, err
	}
	cmds := make([]redis.Cmder, len(names))
	for i, name := range names {
		cmds[i] = settingsCmd(ctx, prefix, name)
	}
	send(ctx, rdb, cmds)
	counters := make(map[string]Settings)
	for i, name := range names {
		settings, err := settingsReply(cmds[i])
		if err != nil {
			return nil, fmt.Errorf("counter %q: %w", name, err)
		}
		if settings.Resolution != 0 {
			counters[name] = settings
		}
	}
	return counters, nil
}
