package store

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// script is Lua that is called by its hash until a server asks for the text.
type script struct {
	source, hash string
}

func newScript(source string) script {
	return script{source: source, hash: redis.NewScript(source).Hash()}
}

// appendName starts the arguments of a call.
func (s *script) appendName(args []any, withSource bool) []any {
	if withSource {
		return append(args, "eval", &s.source)
	}
	return append(args, "evalsha", &s.hash)
}

// call returns the arguments of a call on one key.
func (s *script) call(withSource bool, key string, args ...any) []any {
	return append(append(s.appendName(nil, withSource), 1, key), args...)
}

// pipeline sends what build returns, and leaves each outcome in its command.
// If a server lacks a script, all is sent again with the source, so that reads
// still follow the writes ahead of them. With loaded, which says whether the
// server has had the scripts before, the first call saves that round trip.
func (s *Store) pipeline(ctx context.Context, rdb redis.UniversalClient, g *gate, loaded *atomic.Bool, build func(withSource bool) []redis.Cmder) []redis.Cmder {
	first := loaded != nil && !loaded.Load()
	cmds := build(first)
	g.send(ctx, rdb, cmds)
	if first {
		loaded.Store(true)
	}
	if slices.ContainsFunc(cmds, lacksScript) {
		cmds = build(true)
		g.send(ctx, rdb, cmds)
	}
	s.noticeFailover(ctx, cmds)
	return cmds
}

func send(ctx context.Context, rdb redis.UniversalClient, cmds []redis.Cmder) {
	pipe := rdb.Pipeline()
	_ = pipe.BatchProcess(ctx, cmds...) // only queues
	_, _ = pipe.Exec(ctx)               // repeats the first command's error
}

// noticeFailover has a cluster client reload its map of slots if a node gave no
// answer, or has become a replica, which Valkey words its own way. Its pipelines would otherwise go on to the old
// primary for up to a minute.
func (s *Store) noticeFailover(ctx context.Context, cmds []redis.Cmder) {
	if s.cluster != nil && slices.ContainsFunc(cmds, misdirected) {
		s.cluster.ReloadState(ctx)
	}
}

func misdirected(cmd redis.Cmder) bool {
	return cmd.Err() != nil && (unanswered(cmd) || mentions(cmd.Err(), "READONLY", "non local key") || redirected(cmd))
}

func unanswered(cmd redis.Cmder) bool {
	_, answered := errors.AsType[redis.Error](cmd.Err())
	return cmd.Err() != nil && !answered
}

func redirected(cmd redis.Cmder) bool {
	return cmd.Err() != nil && (redis.HasErrorPrefix(cmd.Err(), "MOVED") || redis.HasErrorPrefix(cmd.Err(), "ASK"))
}

func lacksScript(cmd redis.Cmder) bool {
	return cmd.Err() != nil && redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT")
}

// replyStrings returns an array reply, with "" for each nil in it.
func replyStrings(cmd redis.Cmder, length int) ([]string, error) {
	values, err := cmd.(*redis.StringSliceCmd).Result()
	if err == nil && len(values) != length {
		return nil, errors.New("a reply from Redis has the wrong length")
	}
	return values, err
}
