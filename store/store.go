// Package store is hitring's Redis format: key names, encodings, scripts and
// reads. Programs that count use package aggregator; this one serves tools that
// work on the stored data.
//
// A call lasts as long as go-redis lets it, which may be past its context's
// deadline. Every write is safe to repeat, because go-redis repeats them.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// TripTimeout ends go-redis's retries of a round trip that no one caller owns.
const TripTimeout = 5 * time.Second

// Store reads and writes one counter on behalf of one writer.
type Store struct {
	rdb          redis.UniversalClient
	cluster      cluster // nil for one server
	gates        *gates
	prefix, name string
	writer       string
	markField    Field
	shardPrefix  [Shards]string
	calls        atomic.Int64 // of the write script; with the writer, it makes a version
}

// New returns a Store for the named counter, whose Redis keys all begin with
// prefix. No two writers, past or present, may share an id.
func New(rdb redis.UniversalClient, prefix, name, writer string) (*Store, error) {
	if err := errors.Join(CheckClient(rdb, prefix), checkName(name)); err != nil {
		return nil, err
	}
	s := &Store{rdb: rdb, prefix: prefix, name: name, writer: writer, markField: markKind + writer}
	s.cluster, _ = rdb.(cluster)
	s.gates = gatesOf(rdb, s.Clustered())
	for shard := range Shards {
		s.shardPrefix[shard] = shardPrefix(prefix, name, shard)
	}
	return s, nil
}

// CheckClient returns why a client or a prefix can never work, if that is so.
func CheckClient(rdb redis.UniversalClient, prefix string) error {
	switch rdb.(type) {
	case nil:
		return errors.New("the Redis client is nil")
	case *redis.Ring:
		return errors.New("a redis.Ring moves keys when a shard dies, which splits counts; use a ClusterClient")
	case *redis.AutoPipeliner:
		return errors.New("a redis.AutoPipeliner hides whether Redis is a cluster; pass the client that it was made from")
	case *redis.MultiDBClient:
		return errors.New("a redis.MultiDBClient changes database process by process, which splits counts; pass a client of one database")
	}
	return checkPrefix(prefix)
}

type cluster interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ReloadState(ctx context.Context)
}

// Name returns the counter's name.
func (s *Store) Name() string { return s.name }

// Writer returns the id under which it writes.
func (s *Store) Writer() string { return s.writer }

// Clustered reports whether the shards may live on different servers.
func (s *Store) Clustered() bool { return s.cluster != nil }

// primary returns a client of the one server that takes a shard's writes.
func (s *Store) primary(ctx context.Context, shard int) (redis.UniversalClient, error) {
	if s.cluster == nil {
		return s.rdb, nil
	}
	node, err := s.cluster.MasterForKey(ctx, s.shardPrefix[shard])
	if err != nil {
		return nil, fmt.Errorf("finding a primary: %w", err)
	}
	return node, nil
}
