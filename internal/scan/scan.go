// Package scan lists, ranks and watches all the keys of a counter.
//
// A key lives in one shard, so a shard is added up by itself, handed on, and let
// go. A scan is no snapshot: a key's count has every hit that was in Redis when the
// scan began, and may have later ones.
package scan

import (
	"context"
	"iter"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

// Each reader has a round trip in flight and holds a shard. A listing has fewer,
// since it goes at its caller's pace and may be of any size.
const rankingReaders, listingReaders = 4, 2

// Entry is a key and its count.
type Entry struct {
	Key   string
	Count int64
}

// Query says which keys and which hits.
type Query struct {
	Prefix string
	Cover  level.Cover

	// Name is the same for queries that repeat each other, such as those of one
	// sliding window. What was read for a Name is kept for the next time.
	Name string

	// Slides says that the range moves on with time, so that hits which expire
	// during the scan are no loss.
	Slides bool
}

// Config describes a Scanner.
type Config struct {
	Buffer *buffer.Buffer
	Store  *store.Store

	// Flush sends this server's hits. No mark could say which of them a scan has seen.
	Flush func(context.Context) error

	// Closed ends each Watch, and frees what is kept.
	Closed <-chan struct{}
}

// Scanner reads the keys of one counter. It is safe for concurrent use.
type Scanner struct {
	cfg  Config
	kept *keeper
}

// New returns a Scanner, which borrows its memory from the Buffer.
func New(cfg Config) *Scanner { return &Scanner{cfg: cfg, kept: newKeeper(cfg.Buffer, cfg.Closed)} }

// Entries yields each key that has hits, once. An error is the last.
func (s *Scanner) Entries(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		err := s.eachShard(ctx, q, listingReaders, func(t *table) bool {
			for entry := range t.entries(1) {
				if ctx.Err() != nil {
					yield(Entry{}, errs.Unavailable(ctx.Err()))
					return false
				}
				if !yield(entry, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(Entry{}, err)
		}
	}
}

// eachShard passes use the table of each shard, until it returns false. It returns
// as soon as ctx ends. Readers that are left behind then share nothing with it.
func (s *Scanner) eachShard(ctx context.Context, q Query, readers int, use func(*table) bool) error {
	if err := s.cfg.Flush(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pieces := piecesOf(q)
	tables, failures := make(chan *table), make(chan error, readers)
	for first := range readers {
		r := reader{Scanner: s, query: q, pieces: pieces, finished: tables}
		for shard := first; shard < store.Shards; shard += readers {
			r.shards = append(r.shards, shard)
		}
		go func() {
			if err := r.run(ctx); err != nil {
				failures <- err
			}
		}()
	}
	for range store.Shards {
		select {
		case t := <-tables:
			if !use(t) {
				return nil
			}
			s.kept.put(q, t)
		case err := <-failures:
			return err
		case <-ctx.Done():
			return errs.Unavailable(ctx.Err())
		}
	}
	return nil
}
