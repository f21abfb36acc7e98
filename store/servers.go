package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Server is one entry of a counter's registry.
type Server struct {
	ID            string
	Host          string // has no spaces
	Seen          time.Time
	Deadline      time.Time // after which it is taken for dead
	Through       time.Time // it has flushed every hit from before this
	FlushInterval time.Duration
	Retention     time.Duration
	Limits        bool // it runs a limiter
}

// LiveAt reports whether the server is not yet taken for dead.
func (s *Server) LiveAt(t time.Time) bool { return !t.After(s.Deadline) }

func (s *Server) pack() string {
	limits := 0
	if s.Limits {
		limits = 1
	}
	return fmt.Sprintf("%d %d %d %d %d %d %s", s.Deadline.UnixMilli(), limits, s.FlushInterval.Milliseconds(),
		s.Seen.UnixMilli(), s.Through.UnixMilli(), s.Retention/time.Second, s.Host)
}

func parseServer(id, entry string) (Server, error) {
	parts := strings.SplitN(entry, " ", 7)
	n, err := parseInts(parts[:len(parts)-1])
	if err != nil || len(n) != 6 {
		return Server{}, fmt.Errorf("%w: %.80q is not a server", ErrCorrupt, entry)
	}
	return Server{
		ID: id, Host: parts[6], Deadline: time.UnixMilli(n[0]), Limits: n[1] == 1,
		FlushInterval: time.Duration(n[2]) * time.Millisecond, Seen: time.UnixMilli(n[3]),
		Through: time.UnixMilli(n[4]), Retention: time.Duration(n[5]) * time.Second,
	}, nil
}

// Servers returns the entries of the counter's registry, in no order, and fills
// in the reads. Those come second, so they hold all that the entries vouch for.
func (s *Store) Servers(ctx context.Context, reads []*Read) ([]Server, error) {
	registry := redis.NewMapStringStringCmd(ctx, "hgetall", registryKey(s.name))
	riders := s.riders(reads)
	cmds := pipeline(ctx, s.rdb, func(bool) []redis.Cmder { return s.appendReadCmds(ctx, []redis.Cmder{registry}, riders) })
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
