package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// scanStep keeps one HSCAN well under a millisecond.
const scanStep = 500

// Scan passes visit every counted key in a shard's buckets from first to last,
// with its packed counts. It is no snapshot, and a key may come more than once
// for the same bucket.
func (s *Store) Scan(ctx context.Context, shard int, first, last int64, visit func(bucket int64, key, packed string) error) error {
	cursors := make(map[Bucket]uint64)
	for index := first; index <= last; index++ {
		cursors[Bucket{Shard: shard, Index: index}] = 0
	}
	for len(cursors) > 0 {
		pipe := s.rdb.Pipeline()
		steps := make(map[Bucket]*redis.ScanCmd, len(cursors))
		for b, cursor := range cursors {
			steps[b] = pipe.HScan(ctx, s.bucketKey(b), cursor, "", scanStep)
		}
		cmds, _ := pipe.Exec(ctx) // repeats the first command's error
		noticeDeadNode(ctx, s.rdb, cmds...)
		for b, step := range steps {
			pairs, cursor, err := step.Result()
			for i := 0; err == nil && i+1 < len(pairs); i += 2 {
				if key, ok := strings.CutPrefix(pairs[i], countKind); ok {
					err = visit(b.Index, key, pairs[i+1])
				}
			}
			if err != nil {
				return s.bucketError(b, err)
			}
			if cursors[b] = cursor; cursor == 0 {
				delete(cursors, b)
			}
		}
	}
	return nil
}

// List returns the settings of every counter, by name.
func List(ctx context.Context, rdb redis.UniversalClient) (map[string]Settings, error) {
	if err := checkClient(rdb); err != nil {
		return nil, err
	}
	names, err := rdb.ZRange(ctx, indexKey, 0, -1).Result()
	if err != nil {
		return nil, err
	}
	cmds := pipeline(ctx, rdb, func(bool) (cmds []redis.Cmder) {
		for _, name := range names {
			cmds = append(cmds, settingsCmd(ctx, name))
		}
		return cmds
	})
	counters := make(map[string]Settings)
	for i, name := range names {
		settings, err := parseSettings(cmds[i])
		if err != nil {
			return nil, fmt.Errorf("counter %q: %w", name, err)
		}
		if settings.Resolution != 0 {
			counters[name] = settings
		}
	}
	return counters, nil
}
