package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/store"
)

const (
	// scanWorkers is how many shards are scanned at once. Each holds its shard's
	// keys in memory.
	scanWorkers = 4

	// scanGroup is how many buckets share a round trip, and one bit mask.
	scanGroup = 16
)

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

// Top returns the n keys with the most hits in some spans. A key lives in one
// shard, so the best of each shard's best are the best of all.
func (q *Queries) Top(ctx context.Context, spans []level.Span, n int) ([]Entry, error) {
	// A scan is no snapshot, so no mark could say which own hits it has seen.
	if err := q.Sender.Flush(false).Wait(ctx); err != nil {
		return nil, err
	}
	var best [store.Shards][]Entry
	err := errs.Await(ctx, func() error {
		g, ctx := errgroup.WithContext(ctx)
		for worker := range scanWorkers {
			g.Go(func() error {
				r := ranking{index: make(map[string]int)}
				for shard := worker; shard < store.Shards; shard += scanWorkers {
					if err := r.load(ctx, q.Store, shard, spans); err != nil {
						return err
					}
					best[shard] = r.leading(n)
				}
				return nil
			})
		}
		return g.Wait()
	})
	if err != nil {
		return nil, err
	}
	return leading(slices.Concat(best[:]...), n), nil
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

func (r *ranking) leading(n int) (best []Entry) {
	bounded := false // best[n-1] is the one to beat
	for _, k := range r.keys {
		if bounded && compareEntries(k.Entry, best[n-1]) > 0 {
			continue
		}
		if best = append(best, k.Entry); len(best) == 2*n {
			best, bounded = leading(best, n), true
		}
	}
	return leading(best, n)
}
