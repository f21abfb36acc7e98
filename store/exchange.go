package store

import (
	"context"
	_ "embed"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed write.lua
var writeSource string

var writeScript = newScript(writeSource)

// Read asks one bucket for this writer's mark and up to MaxFields fields, all
// as of one instant.
type Read struct {
	Bucket Bucket
	Fields []Field

	Mark   Mark
	Values []string // one for each field, empty where there is none
	Err    error
}

// Write offers a batch to a bucket on the primary, and reads the mark. The batch
// is applied only if the bucket's mark is After, so a copy that arrives twice,
// late or out of order changes nothing.
type Write struct {
	Bucket Bucket
	Batch  *Batch // nil to only read the mark and renew the TTL
	After  Mark
	Leave  Mark
	TTL    time.Duration // never shortens the bucket's

	Mark Mark
	Err  error
}

// Exchange runs the writes and then the reads in one round trip, and fills in
// their results. Both must be in order of shard. An error does not prove that a
// write was not applied.
func (s *Store) Exchange(ctx context.Context, writes []Write, reads []*Read) {
	if len(writes)+len(reads) == 0 {
		return
	}
	var loaded *atomic.Bool
	g := s.gates.of(writes, reads)
	if g != nil && len(writes) > 0 {
		loaded = &g.loaded
	}
	cmds := s.pipeline(ctx, s.rdb, g, loaded, func(withSource bool) []redis.Cmder {
		cmds := make([]redis.Cmder, 0, len(writes)+len(reads))
		for i := range writes {
			// One server runs a pipeline in order, so it needs the source once.
			cmds = append(cmds, s.writeCmd(ctx, &writes[i], withSource && (i == 0 || s.Clustered())))
		}
		return s.appendReadCmds(ctx, cmds, reads)
	})
	for i := range writes {
		w := &writes[i]
		mark, err := cmds[i].(*redis.StringCmd).Result()
		if err == nil {
			w.Mark, err = parseMark(mark)
		}
		w.Err = s.bucketError(w.Bucket, err)
	}
	for i, r := range reads {
		s.fill(r, cmds[len(writes)+i])
	}
}

func (s *Store) writeCmd(ctx context.Context, w *Write, withSource bool) redis.Cmder {
	var batch Batch
	if w.Batch != nil {
		batch = *w.Batch
	}
	kind, n := "add", int(batch.fields)
	if batch.reset {
		kind = "reset"
	}
	fields, runs := batch.byDelta()
	args := writeScript.call(withSource, s.bucketKey(w.Bucket), 6+n+2*len(runs))
	args = append(args, w.After.pack(), w.Leave.pack(), max(1, int64(w.TTL/time.Second)), kind, n, &s.markField)
	args = appendArgs(args, fields)
	for i := range runs {
		args = append(args, &runs[i].delta, runs[i].fields)
	}
	return redis.NewStringCmd(ctx, args...)
}

// appendReadCmds cuts the commands from shared arrays, since an hour takes 61.
func (s *Store) appendReadCmds(ctx context.Context, cmds []redis.Cmder, reads []*Read) []redis.Cmder {
	size := 0
	for _, r := range reads {
		size += 3 + len(r.Fields)
	}
	keys, args := make([]string, len(reads)), make([]any, 0, size)
	cmds = slices.Grow(cmds, len(reads))
	for i, r := range reads {
		keys[i] = s.bucketKey(r.Bucket)
		args = appendArgs(append(args[len(args):], "hmget", &keys[i], &s.markField), r.Fields)
		cmds = append(cmds, redis.NewStringSliceCmd(ctx, slices.Clip(args)...))
	}
	return cmds
}

// riders returns the reads that can follow a command on the registry in its
// pipeline. A cluster keeps no order between its nodes, so there none can.
func (s *Store) riders(reads []*Read) []*Read {
	if s.Clustered() {
		return nil
	}
	return reads
}

// finishReads fills in the riders from their commands, or makes the trip that they lacked.
func (s *Store) finishReads(ctx context.Context, reads []*Read, cmds []redis.Cmder) {
	if s.Clustered() {
		s.Exchange(ctx, nil, reads)
		return
	}
	for i, r := range reads {
		s.fill(r, cmds[i])
	}
}

// appendArgs passes pointers, which go into an interface without allocating.
func appendArgs(args []any, values []string) []any {
	for i := range values {
		args = append(args, &values[i])
	}
	return args
}

func (s *Store) fill(r *Read, cmd redis.Cmder) {
	values, err := replyStrings(cmd, 1+len(r.Fields))
	if err == nil {
		r.Values = values[1:]
		r.Mark, err = parseMark(values[0])
	}
	r.Err = s.bucketError(r.Bucket, err)
}
