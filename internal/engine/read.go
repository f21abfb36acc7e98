package engine

import (
	"context"
	"slices"

	"github.com/hitring/hitring/store"
)

// maxReadFields bounds one pipeline of a query, so that its memory does not
// grow with the number of keys.
const maxReadFields = 32_000

// Visit takes one key's counts for consecutive slots from first. They are valid
// only during the call, and a negative one stands for 0.
type Visit func(key string, first int64, counts []int64)

// Ready waits until the engine has Redis's clock, and returns the current slot.
func (e *Engine) Ready(ctx context.Context) (slot int64, err error) {
	if e.closed.Load() {
		return 0, ErrClosed
	}
	if err := e.join(ctx); err != nil {
		return 0, err
	}
	_, slot = e.clock.Read()
	return slot, nil
}

// Read visits the slots from first to last of some distinct keys: all that is
// in Redis, and this server's unflushed hits. AllKeys is visited for each shard.
func (e *Engine) Read(ctx context.Context, keys []string, first, last int64, visit Visit) error {
	buckets := int(store.BucketOf(last) - store.BucketOf(first) + 1)
	lookups := e.lookups(keys, max(1, min(store.MaxFields, maxReadFields/buckets)))
	for len(lookups) > 0 {
		n := 0
		for fields := 0; n < len(lookups) && fields < maxReadFields; n++ {
			fields += len(lookups[n].keys) * buckets
		}
		if err := fetch(ctx, lookups[:n], first, last, e.readAlone); err != nil {
			return err
		}
		for i := range n {
			if err := lookups[i].visit(first, last, visit); err != nil {
				return unavailable(err)
			}
			lookups[i] = lookup{}
		}
		lookups = lookups[n:]
	}
	return nil
}

// ReadSettled is Read of one key, and in the same round trip finds the first
// slot that is not settled.
func (e *Engine) ReadSettled(ctx context.Context, key string, first, last int64, visit Visit) (settled int64, err error) {
	var servers []store.Server
	asked, lookups := e.Now(), e.lookups([]string{key}, 1)
	err = fetch(ctx, lookups, first, last, func(ctx context.Context, reads []*store.Read) (err error) {
		servers, err = e.store.Servers(ctx, reads)
		return err
	})
	for i := 0; err == nil && i < len(lookups); i++ {
		err = lookups[i].visit(first, last, visit)
	}
	if err != nil {
		return 0, unavailable(err)
	}
	return e.Settled(servers, asked), nil
}

// lookups groups keys by shard, at most size to a group.
func (e *Engine) lookups(keys []string, size int) []lookup {
	if len(keys) == 1 && keys[0] != AllKeys {
		return []lookup{{shard: e.shardOf(keys[0]), keys: keys}}
	}
	var byShard [store.Shards][]string
	for _, key := range keys {
		if key != AllKeys {
			i := store.ShardOf(key)
			byShard[i] = append(byShard[i], key)
			continue
		}
		for i := range byShard {
			byShard[i] = append(byShard[i], key)
		}
	}
	var lookups []lookup
	for i := range byShard {
		for group := range slices.Chunk(byShard[i], size) {
			lookups = append(lookups, lookup{shard: &e.shards[i], keys: group})
		}
	}
	return lookups
}

// trip takes reads to Redis, and fills them in.
type trip func(context.Context, []*store.Read) error

func (e *Engine) readAlone(ctx context.Context, reads []*store.Read) error {
	e.store.Exchange(ctx, nil, reads)
	return nil
}

// fetch runs lookups in one trip. It does not go by the lanes, so a query never
// waits behind a flush.
func fetch(ctx context.Context, lookups []lookup, first, last int64, send trip, more ...store.Field) error {
	var reads []*store.Read
	for i := range lookups {
		l := &lookups[i]
		l.start(store.BucketOf(first), store.BucketOf(last), more...)
		l.shard.mu.Lock()
		l.since = l.shard.outbox.Cursor()
		l.shard.mu.Unlock()
		reads = appendReads(reads, l.reads)
	}
	_, err := Await(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, send(ctx, reads) })
	if err != nil {
		return err
	}
	for i := range lookups {
		l := &lookups[i]
		if err := l.err(); err != nil {
			return unavailable(err)
		}
		l.shard.mu.Lock()
		l.gatherOwnLocked(true)
		l.shard.mu.Unlock()
	}
	return nil
}

func (l *lookup) visit(first, last int64, visit Visit) error {
	var counts store.Counts
	for j := range l.reads {
		r := &l.reads[j]
		start := r.Bucket.Index * store.BucketSlots
		from, to := max(first-start, 0), min(last-start+1, store.BucketSlots)
		for i, key := range l.keys {
			if r.Values[i] == "" && l.own[i] == nil {
				continue
			}
			if err := l.decode(r, i, &counts); err != nil {
				return err
			}
			visit(key, start+from, counts[from:to])
		}
	}
	return nil
}

// Sum adds up the counts of a Visit.
func Sum(counts []int64) (sum int64) {
	for _, n := range counts {
		sum += max(n, 0) // a bucket's 60 slots cannot overflow
	}
	return sum
}
