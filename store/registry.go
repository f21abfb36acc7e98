package store

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed beat.lua
	beatSource string
	beatScript = newScript(beatSource)

	//go:embed index.lua
	indexSource string
	indexScript = newScript(indexSource)
)

// Grace is how long a bucket is kept after its last slot has left Retention.
// It covers clocks that differ, so that expiry is never taken for a rollback.
const Grace = 10 * time.Second

// Settings are what all servers of a counter agree on. They are zero for a
// counter that does not exist.
type Settings struct {
	Resolution time.Duration
	Retention  time.Duration // the longest that any server has declared
}

// parseInts takes a missing value for 0.
func parseInts(values []string) ([]int64, error) {
	numbers := make([]int64, len(values))
	for i, value := range values {
		var err error
		if numbers[i], err = strconv.ParseInt(cmp.Or(value, "0"), 10, 64); err != nil {
			return nil, fmt.Errorf("%w in the registry: %w", ErrCorrupt, err)
		}
	}
	return numbers, nil
}

func settingsCmd(ctx context.Context, name string) redis.Cmder {
	return redis.NewStringSliceCmd(ctx, "hmget", registryKey(name), "resolution", "retention")
}

func parseSettings(cmd redis.Cmder) (Settings, error) {
	values, err := replyStrings(cmd, 2)
	if err != nil {
		return Settings{}, err
	}
	n, err := parseInts(values)
	if err != nil {
		return Settings{}, err
	}
	return Settings{Resolution: time.Duration(n[0]) * time.Second, Retention: time.Duration(n[1]) * time.Second}, nil
}

// Settings returns the counter's settings and Redis's time.
func (s *Store) Settings(ctx context.Context) (Settings, time.Time, error) {
	cmds, now, err := s.timed(ctx, func(bool) []redis.Cmder { return []redis.Cmder{settingsCmd(ctx, s.name)} })
	if err != nil {
		return Settings{}, now, err
	}
	settings, err := parseSettings(cmds[0])
	return settings, now, err
}

// timed is pipeline for commands on the registry's slot, and also asks the time.
// Each node of a cluster has its own clock, so every server asks that slot's.
func (s *Store) timed(ctx context.Context, build func(withSource bool) []redis.Cmder) ([]redis.Cmder, time.Time, error) {
	node := s.rdb
	c, clustered := s.rdb.(cluster)
	if clustered {
		var err error
		if node, err = c.MasterForKey(ctx, registryKey(s.name)); err != nil {
			return nil, time.Time{}, err
		}
	}
	var clock *redis.TimeCmd
	cmds := pipeline(ctx, node, func(withSource bool) []redis.Cmder {
		clock = redis.NewTimeCmd(ctx, "time")
		return append(build(withSource), clock)
	})
	noticeDeadNode(ctx, s.rdb, cmds...)
	if clustered && slices.ContainsFunc(cmds, redirected) {
		cmds = pipeline(ctx, s.rdb, build) // only the cluster's client follows a slot that moves
	}
	return cmds, clock.Val(), clock.Err()
}

// Beat is one server's report to the registry.
type Beat struct {
	Server     Server // its ID is the Store's writer
	Resolution time.Duration
	Leave      bool          // remove the entry
	Recount    bool          // count the limiting servers now, not within 5 s
	ListFor    time.Duration // if not zero, list the counter in the index for this long
	Reads      []*Read       // ride along, on a cluster in a round trip of their own
}

// Roster is the registry's answer to a Beat.
type Roster struct {
	Settings
	FormerRetention time.Duration // the longest before this beat
	Limiters        int64         // live servers that run a limiter
	SlowestLimiter  time.Duration // the longest flush interval among them
	LastSeen        time.Time     // in the entry that was replaced; zero if none
}

// Beat updates this server's entry, and returns the roster and Redis's time.
// If the roster's Resolution is not the beat's, nothing was written.
func (s *Store) Beat(ctx context.Context, b Beat) (Roster, time.Time, error) {
	entry := ""
	if !b.Leave {
		entry = b.Server.pack()
	}
	riders := s.riders(b.Reads)
	cmds, now, err := s.timed(ctx, func(withSource bool) []redis.Cmder {
		cmds := []redis.Cmder{redis.NewStringSliceCmd(ctx, append(beatScript.call(withSource, registryKey(s.name), 7),
			serverKind+s.writer, entry, b.Server.Seen.UnixMilli(), int64(b.Resolution/time.Second),
			int64(b.Server.Retention/time.Second), int64((BucketSlots*b.Resolution+Grace)/time.Second), b.Recount)...)}
		cmds = s.appendReadCmds(ctx, cmds, riders)
		if b.ListFor > 0 {
			// Its failure is ignored: an ACL may keep a writer to its own counter.
			cmds = append(cmds, redis.NewStringSliceCmd(ctx, append(indexScript.call(withSource, indexKey, 3),
				s.name, b.Server.Seen.Unix(), int64(b.ListFor/time.Second))...))
		}
		return cmds
	})
	if err != nil {
		return Roster{}, now, err
	}
	s.finishReads(ctx, b.Reads, cmds[1:])
	roster, err := parseRoster(cmds[0])
	return roster, now, err
}

func parseRoster(cmd redis.Cmder) (Roster, error) {
	values, err := replyStrings(cmd, 6)
	if err != nil {
		return Roster{}, err
	}
	n, err := parseInts(values[:5])
	if err != nil {
		return Roster{}, err
	}
	replaced, _ := parseServer("", values[5]) // an entry that is missing or broken was never seen
	return Roster{
		Settings:        Settings{Resolution: time.Duration(n[0]) * time.Second, Retention: time.Duration(n[2]) * time.Second},
		FormerRetention: time.Duration(n[1]) * time.Second,
		Limiters:        n[3],
		SlowestLimiter:  time.Duration(n[4]) * time.Millisecond,
		LastSeen:        replaced.Seen,
	}, nil
}
