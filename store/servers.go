package store

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/internal/level"
)

// Server is one entry of a counter's registry.
type Server struct {
	ID            string
	Host          string // has no spaces
	Seen          time.Time
	Deadline      time.Time // after which it is taken for dead
	FlushedUntil  time.Time // it has flushed every hit from before this
	FlushInterval time.Duration
	Retention     time.Duration
	Limits        bool       // it runs a limiter
	Tier          level.Tier // the levels that it writes
}

// LiveAt reports whether the server is not yet taken for dead.
func (s *Server) LiveAt(t time.Time) bool { return !t.After(s.Deadline) }

func (s *Server) pack() string {
	limits := 0
	if s.Limits {
		limits = 1
	}
	entry := fmt.Sprintf("%d %d %d %d %d %d %s", s.Deadline.UnixMilli(), limits, s.FlushInterval.Milliseconds(),
		s.Seen.UnixMilli(), s.FlushedUntil.UnixMilli(), s.Retention/time.Second, s.Host)
	if s.Tier > 0 {
		entry += " " + strconv.Itoa(int(s.Tier))
	}
	return entry
}

func parseServer(id, entry string) (Server, error) {
	parts := strings.SplitN(entry, " ", 7)
	n, err := parseInts(parts[:len(parts)-1])
	if err != nil || len(n) != 6 {
		return Server{}, fmt.Errorf("%w: %.80q is not a server", ErrCorrupt, entry)
	}
	host, rest, _ := strings.Cut(parts[6], " ")
	tier, _ := strconv.ParseUint(rest, 10, 8) // left out for 0
	return Server{
		ID: id, Host: host, Tier: level.Tier(tier), Deadline: time.UnixMilli(n[0]), Limits: n[1] == 1,
		FlushInterval: time.Duration(n[2]) * time.Millisecond, Seen: time.UnixMilli(n[3]),
		FlushedUntil: time.UnixMilli(n[4]), Retention: time.Duration(n[5]) * time.Second,
	}, nil
}

// Servers returns the entries of the counter's registry, in no order, and fills
// in the reads. Those come second, so they hold all that the entries vouch for.
func (s *Store) Servers(ctx context.Context, reads []*Read) ([]Server, error) {
	registry := redis.NewMapStringStringCmd(ctx, "hgetall", registryKey(s.prefix, s.name))
	cmds := s.pipeline(ctx, s.rdb, nil, nil, func(bool) []redis.Cmder { return append([]redis.Cmder{registry}, s.readCmds(ctx, reads)...) })
	fields, err := registry.Result()
	if err != nil {
		return nil, err
	}
	s.finishReads(ctx, reads, cmds[1:])
	var servers []Server
	for field, entry := range fields {
		if id, ok := strings.CutPrefix(field, serverKind); ok {
			server, err := parseServer(id, entry)
			if err != nil {
				return nil, err
			}
			servers = append(servers, server)
		}
	}
	return servers, nil
}
