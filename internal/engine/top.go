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
		g.SetLimit(scanWorkers)
		for shard := range best {
			g.Go(func() (err error) {
				best[shard], err = e.topOfShard(ctx, shard, first, last, n)
				return err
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

func (e *Engine) topOfShard(ctx context.Context, shard int, first, last int64, n int) ([]Entry, error) {
	type tally struct {
		Entry
		group int64  // the first bucket of the last group that held the key
		seen  uint16 // which of that group's buckets did, since a scan may repeat a field
	}
	var (
		tallies []tally
		index   = make(map[string]int)
	)
	for group := store.BucketOf(first); group <= store.BucketOf(last); group += scanGroup {
		end := min(group+scanGroup-1, store.BucketOf(last))
		err := e.store.Scan(ctx, shard, group, end, func(bucket int64, key, packed string) error {
			start := bucket * store.BucketSlots
			sum, err := store.SumPacked(packed, first-start, last-start)
			if sum == 0 {
				return err
			}
			i, known := index[key]
			if !known {
				i, index[key] = len(tallies), len(tallies)
				tallies = append(tallies, tally{Entry: Entry{Key: key}})
			}
			t, bit := &tallies[i], uint16(1)<<(bucket-group)
			if t.group != group {
				t.group, t.seen = group, 0
			}
			if t.seen&bit == 0 {
				t.seen |= bit
				t.Count = ring.Plus(t.Count, sum)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	var best []Entry
	bounded := false // best[n-1] is the one to beat
	for _, t := range tallies {
		if bounded && compareEntries(t.Entry, best[n-1]) > 0 {
			continue
		}
		if best = append(best, t.Entry); len(best) == 2*n {
			best, bounded = leading(best, n), true
		}
	}
	return leading(best, n), nil
}
