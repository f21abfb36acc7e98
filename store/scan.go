package store

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"
)

// scanStep keeps one HSCAN well under a millisecond.
const scanStep = 500

// Scan passes visit every counted key in some buckets, with the bucket's position
// among them and the key's packed counts. It is no snapshot, and a key may come
// more than once for the same bucket.
func (s *Store) Scan(ctx context.Context, buckets []Bucket, visit func(i int, key, packed string) error) error {
	type position struct {
		bucket int
		cursor uint64
	}
	open := make([]position, len(buckets))
	for i := range open {
		open[i].bucket = i
	}
	for len(open) > 0 {
		steps := make([]redis.Cmder, len(open))
		for i, p := range open {
			steps[i] = redis.NewScanCmd(ctx, nil, "hscan", s.bucketKey(buckets[p.bucket]), p.cursor, "count", scanStep)
		}
		send(ctx, s.rdb, steps)
		s.noticeFailover(ctx, steps)
		unfinished := open[:0]
		for i, p := range open {
			pairs, cursor, err := steps[i].(*redis.ScanCmd).Result()
			for j := 0; err == nil && j+1 < len(pairs); j += 2 {
				if key, ok := strings.CutPrefix(pairs[j], countKind); ok {
					err = visit(p.bucket, key, pairs[j+1])
				}
			}
			if err != nil {
				return s.bucketError(buckets[p.bucket], err)
			}
			if cursor != 0 {
				unfinished = append(unfinished, position{p.bucket, cursor})
			}
		}
		open = unfinished
	}
	return nil
}
