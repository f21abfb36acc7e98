package store

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// Write offers a batch to a bucket and then reads it, in one step and always on
// the primary. The batch is applied only if the bucket's mark is After, so a
// copy that arrives twice, late or out of order changes nothing.
type Write struct {
	Read

	Batch *Batch // nil to only read and renew the TTL
	After Mark
	Leave Mark
	TTL   time.Duration // never shortens the bucket's
}

// Exchange runs the writes and then the reads in one round trip, and fills in
// their results. An error does not prove that a write was not applied.
func (s *Store) Exchange(ctx context.Context, writes []Write, reads []*Read) {
	cmds := pipeline(ctx, s.rdb, func(withSource bool) []redis.Cmder {
		cmds := make([]redis.Cmder, 0, len(writes)+len(reads))
		for i := range writes {
			cmds = append(cmds, s.writeCmd(ctx, &writes[i], withSource))
		}
		return s.appendReadCmds(ctx, cmds, reads)
	})
	for i := range writes {
		s.fill(&writes[i].Read, cmds[i])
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
	args := writeScript.call(withSource, s.bucketKey(w.Bucket), 6+n+2*len(runs)+len(w.Fields))
	args = append(args, w.After.pack(), w.Leave.pack(), max(1, int64(w.TTL/time.Second)), kind, n, &s.markField)
	args = appendArgs(args, fields)
	for i := range runs {
		args = append(args, &runs[i].delta, runs[i].fields)
	}
	return redis.NewStringSliceCmd(ctx, appendArgs(args, w.Fields)...)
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

// bucketError tells a fault of one bucket, which it makes an ErrCorrupt that
// names the Redis key, from a fault of the server or the network.
func (s *Store) bucketError(b Bucket, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrCorrupt):
		return fmt.Errorf("%s: %w", s.bucketKey(b), err)
	case strings.Contains(err.Error(), "WRONGTYPE"), strings.Contains(err.Error(), "HITRINGCORRUPT"):
		return fmt.Errorf("%s: %w: %w", s.bucketKey(b), ErrCorrupt, err)
	}
	return err
}
