// Package store is hitring's Redis format: key names, encodings, scripts and
// reads. It starts no goroutines and reads no clock. Programs that count use
// package aggregator; this one serves tools that work on the stored data.
//
// A call lasts as long as go-redis lets it, which may be past its context's
// deadline. Every write is safe to repeat, because go-redis repeats them.
package store

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Store reads and writes one counter on behalf of one writer.
type Store struct {
	rdb         redis.UniversalClient
	name        string
	writer      string
	markField   Field
	shardPrefix [Shards]string
}

// New returns a Store for the named counter. No two writers, past or present,
// may share an id.
func New(rdb redis.UniversalClient, name, writer string) (*Store, error) {
	if err := errors.Join(checkClient(rdb), checkName(name)); err != nil {
		return nil, err
	}
	s := &Store{rdb: rdb, name: name, writer: writer, markField: markKind + writer}
	for shard := range Shards {
		s.shardPrefix[shard] = shardPrefix(name, shard)
	}
	return s, nil
}

func checkClient(rdb redis.UniversalClient) error {
	switch rdb.(type) {
	case nil:
		return errors.New("the Redis client is nil")
	case *redis.Ring:
		return errors.New("a redis.Ring moves keys when a shard dies, which splits counts; use a ClusterClient")
	}
	return nil
}

type cluster interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ReloadState(ctx context.Context)
}

// Clustered reports whether the shards may live on different servers.
func (s *Store) Clustered() bool {
	_, ok := s.rdb.(cluster)
	return ok
}

// script is Lua that is called by its hash until a server asks for the text.
type script struct {
	source, hash string
}

func newScript(source string) script {
	return script{source: source, hash: redis.NewScript(source).Hash()}
}

// call starts the arguments of a call on one key, with room for more.
func (s script) call(withSource bool, key string, more int) []any {
	args := make([]any, 0, 4+more)
	if withSource {
		return append(args, "eval", s.source, "1", key)
	}
	return append(args, "evalsha", s.hash, "1", key)
}

// pipeline sends what build returns, and leaves each outcome in its command.
// If a server lacks a script, all is sent again with the source, so that reads
// still follow the writes ahead of them.
func pipeline(ctx context.Context, rdb redis.UniversalClient, build func(withSource bool) []redis.Cmder) []redis.Cmder {
	send := func(cmds []redis.Cmder) []redis.Cmder {
		pipe := rdb.Pipeline()
		_ = pipe.BatchProcess(ctx, cmds...) // only queues
		_, _ = pipe.Exec(ctx)               // repeats the first command's error
		return cmds
	}
	cmds := send(build(false))
	if slices.ContainsFunc(cmds, lacksScript) {
		cmds = send(build(true))
	}
	noticeDeadNode(ctx, rdb, cmds...)
	return cmds
}

// noticeDeadNode has a cluster client reload its map of slots if a node gave no
// answer. After a failover, its pipelines would otherwise go on dialling the old
// primary for up to a minute.
func noticeDeadNode(ctx context.Context, rdb redis.UniversalClient, cmds ...redis.Cmder) {
	if c, ok := rdb.(cluster); ok && slices.ContainsFunc(cmds, unanswered) {
		c.ReloadState(ctx)
	}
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
