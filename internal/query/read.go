// Package query reads counts from Redis for a caller who waits, and resets them.
// It keeps no state, and its reads never wait behind a flush.
package query

import (
	"context"
	"slices"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/errs"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// maxFields bounds one round trip of a query, so that its memory does not grow
// with the number of keys.
const maxFields = 32_000

// Queries are those of one counter.
type Queries struct {
	Buffer *buffer.Buffer
	Store  *store.Store
	Sender *sender.Sender
}

// Visit takes some of a key's counts, as lookup.Visit gives them but never nil.
type Visit func(key string, span level.Span, counts []int64)

// Read visits spans of some distinct keys: all that is in Redis, and this
// server's unflushed hits. lookup.AllKeys is visited for each shard.
func (q *Queries) Read(ctx context.Context, keys []string, spans []level.Span, visit Visit) error {
	return q.inTrips(ctx, keys, spans, false, func(l *lookup.Lookup) error { return visitAll(l, visit) })
}

// ReadWithServers is Read of one key, and in the same round trip gets the
// registry's entries. The counts hold all that those vouch for.
func (q *Queries) ReadWithServers(ctx context.Context, key string, spans []level.Span, visit Visit) ([]store.Server, error) {
	var servers []store.Server
	groups := groupByShard([]string{key}, 1)
	err := q.fetch(ctx, groups, spans, false, func(reads []*store.Read) (err error) {
		servers, err = q.Store.Servers(ctx, reads)
		return err
	})
	for i := 0; err == nil && i < len(groups); i++ {
		err = visitAll(&groups[i].Lookup, visit)
	}
	if err != nil {
		return nil, errs.Unavailable(err)
	}
	return servers, nil
}

func visitAll(l *lookup.Lookup, visit Visit) error {
	for i, key := range l.Keys {
		err := l.Visit(i, func(span level.Span, counts []int64) {
			if counts != nil {
				visit(key, span, counts)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// group is some keys of one shard.
type group struct {
	lookup.Lookup
	shard int
}

func (q *Queries) inTrips(ctx context.Context, keys []string, spans []level.Span, floors bool, use func(*lookup.Lookup) error) error {
	buckets := 0
	for _, s := range spans {
		buckets += int(level.BucketOf(s.Last) - level.BucketOf(s.First) + 1)
	}
	groups := groupByShard(keys, max(1, min(store.MaxFields, maxFields/max(1, buckets))))
	for len(groups) > 0 {
		n := 0
		for fields := 0; n < len(groups) && fields < maxFields; n++ {
			fields += len(groups[n].Keys) * buckets
		}
		err := q.fetch(ctx, groups[:n], spans, floors, func(reads []*store.Read) error {
			q.Store.Exchange(ctx, nil, reads)
			return nil
		})
		for i := 0; err == nil && i < n; i++ {
			err = use(&groups[i].Lookup)
			groups[i] = group{}
		}
		if err != nil {
			return errs.Unavailable(err)
		}
		groups = groups[n:]
	}
	return nil
}

func groupByShard(keys []string, size int) []group {
	if len(keys) == 1 && keys[0] != lookup.AllKeys {
		return []group{{Lookup: lookup.Lookup{Keys: keys}, shard: store.ShardOf(keys[0])}}
	}
	var byShard [store.Shards][]string
	for _, key := range keys {
		if key != lookup.AllKeys {
			i := store.ShardOf(key)
			byShard[i] = append(byShard[i], key)
			continue
		}
		for i := range byShard {
			byShard[i] = append(byShard[i], key)
		}
	}
	var groups []group
	for i := range byShard {
		for keys := range slices.Chunk(byShard[i], size) {
			groups = append(groups, group{Lookup: lookup.Lookup{Keys: keys}, shard: i})
		}
	}
	return groups
}

// fetch runs lookups in one round trip, which send makes.
func (q *Queries) fetch(ctx context.Context, groups []group, spans []level.Span, floors bool, send func([]*store.Read) error) error {
	var reads []*store.Read
	for i := range groups {
		g := &groups[i]
		s := q.Buffer.Lock(g.shard)
		g.Plan(s, spans)
		s.Unlock()
		if floors {
			g.AddFloors(func(store.Bucket) bool { return true })
		}
		reads = g.AppendReads(reads)
	}
	err := errs.Await(ctx, func() error { return send(reads) })
	for i := 0; err == nil && i < len(groups); i++ {
		s := q.Buffer.Lock(groups[i].shard)
		err = groups[i].Complete(s, true)
		s.Unlock()
	}
	return err
}
