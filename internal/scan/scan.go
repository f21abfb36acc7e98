// Package scan lists, ranks and watches the keys of a counter.
package scan

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// scanGroup is how many buckets share a round trip, and one bit mask.
const scanGroup = 16

// Scanner reads all keys of one counter.
type Scanner struct {
	Store  *store.Store
	Sender *sender.Sender
}

// Entry is a key and its count.
type Entry struct {
	Key   string
	Count int64
}

func compareEntries(a, b Entry) int {
	if c := cmp.Compare(b.Count, a.Count); c != 0 {
		return c
	}
	return strings.Compare(a.Key, b.Key)
}

// Entries yields each key that has the prefix and hits in some spans. An error is the last.
func (s *Scanner) Entries(ctx context.Context, prefix string, spans []level.Span) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		// A scan is no snapshot, so no mark could say which own hits it has seen.
		if err := s.Sender.Flush(false).Wait(ctx); err != nil {
			yield(Entry{}, err)
			return
		}
		r := ranking{index: make(map[string]int)}
		for shard := range store.Shards {
			if err := errs.Await(ctx, func() error { return r.load(ctx, s.Store, shard, spans) }); err != nil {
				yield(Entry{}, err)
				return
			}
			for _, k := range r.keys {
				if strings.HasPrefix(k.Key, prefix) && !yield(k.Entry, nil) {
					return
				}
			}
		}
	}
}

// Top returns the n of those keys that have the most hits.
func (s *Scanner) Top(ctx context.Context, prefix string, spans []level.Span, n int) ([]Entry, error) {
	best := []Entry{}
	for entry, err := range s.Entries(ctx, prefix, spans) {
		if err != nil {
			return nil, err
		}
		if best = append(best, entry); len(best) == 2*n {
			best = leading(best, n)
		}
	}
	return leading(best, n), nil
}

func leading(entries []Entry, n int) []Entry {
	slices.SortFunc(entries, compareEntries)
	return entries[:min(n, len(entries))]
}

// ranking is the keys of one shard. Shards are of a size, so the next fits in
// the same memory.
type ranking struct {
	keys  []rankedKey
	index map[string]int
}

type rankedKey struct {
	Entry
	group int    // the first bucket of the last group that held the key
	seen  uint16 // which of that group's buckets did, since a scan may repeat a field
}

func (r *ranking) load(ctx context.Context, from *store.Store, shard int, spans []level.Span) error {
	clear(r.index)
	r.keys = r.keys[:0]
	var buckets []store.Bucket
	var spanOf []level.Span
	for _, span := range spans {
		for index := level.BucketOf(span.First); index <= level.BucketOf(span.Last); index++ {
			buckets, spanOf = append(buckets, store.Bucket{Shard: shard, Level: span.Level, Index: index}), append(spanOf, span)
		}
	}
	for group := 0; group < len(buckets); group += scanGroup {
		err := from.Scan(ctx, buckets[group:min(group+scanGroup, len(buckets))], func(bucket int, key, packed string) error {
			span, start := spanOf[group+bucket], buckets[group+bucket].Index*store.BucketSlots
			sum, err := store.SumPacked(packed, span.First-start, span.Last-start)
			if sum == 0 {
				return err
			}
			i, known := r.index[key]
			if !known {
				i, r.index[key] = len(r.keys), len(r.keys)
				r.keys = append(r.keys, rankedKey{Entry: Entry{Key: key}})
			}
			k, bit := &r.keys[i], uint16(1)<<bucket
			if k.group != group {
				k.group, k.seen = group, 0
			}
			if k.seen&bit == 0 {
				k.seen |= bit
				k.Count = ring.Plus(k.Count, sum)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
