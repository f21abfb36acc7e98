package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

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

// Top returns the n keys with the most hits from first to last. A key lives in
// one shard, so the best of each shard's best are the best of all.
func (e *Engine) Top(ctx context.Context, first, last int64, n int) ([]Entry, error) {
	// A scan is no snapshot, so no mark could say which own hits it has seen.
	if err := awaitRounds(ctx, e.flushLanes(false)); err != nil {
		return nil, err
	}
	return Await(ctx, func(ctx context.Context) ([]Entry, error) {
		var best [store.Shards][]Entry
		g, ctx := errgroup.WithContext(ctx)
		for worker := range scanWorkers {
			g.Go(func() error {
				r := ranking{index: make(map[string]int)}
				for shard := worker; shard < store.Shards; shard += scanWorkers {
					if err := r.load(ctx, e.store, shard, first, last); err != nil {
						return err
					}
					best[shard] = r.leading(n)
				}
				return nil
			})
		}
		if err := g.Wait(); err != nil {
			return nil, err
		}
		return leading(slices.Concat(best[:]...), n), nil
	})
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
	group int64  // the first bucket of the last group that held the key
	seen  uint16 // which of that group's buckets did, since a scan may repeat a field
}

func (r *ranking) load(ctx context.Context, from *store.Store, shard int, first, last int64) error {
	clear(r.index)
	r.keys = r.keys[:0]
	for group := store.BucketOf(first); group <= store.BucketOf(last); group += scanGroup {
		end := min(group+scanGroup-1, store.BucketOf(last))
		err := from.Scan(ctx, shard, group, end, func(bucket int64, key, packed string) error {
			start := bucket * store.BucketSlots
			sum, err := store.SumPacked(packed, first-start, last-start)
			if sum == 0 {
				return err
			}
			i, known := r.index[key]
			if !known {
				i, r.index[key] = len(r.keys), len(r.keys)
				r.keys = append(r.keys, rankedKey{Entry: Entry{Key: key}})
			}
			k, bit := &r.keys[i], uint16(1)<<(bucket-group)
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
