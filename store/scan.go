package store

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"
)

// Cursor is a place in the scan of a bucket.
type Cursor struct {
	Bucket   Bucket
	Position uint64 // 0 at the start, and again at the end
}

// Scan moves each cursor on by about so many fields, in one round trip. It passes
// visit the counted keys there that begin with prefix, with their cursor's index
// and their packed counts. A scan is no snapshot, and may repeat a key.
func (s *Store) Scan(ctx context.Context, cursors []*Cursor, prefix string, fields int, visit func(i int, key, packed string) error) error {
	match := matchArgs(prefix)
	cmds := make([]redis.Cmder, len(cursors), len(cursors)+1)
	for i, c := range cursors {
		cmds[i] = redis.NewScanCmd(ctx, nil, append([]any{"hscan", s.bucketKey(c.Bucket), c.Position, "count", fields}, match...)...)
	}
	if cluster, ok := s.rdb.(*redis.ClusterClient); ok && cluster.Options().ReadOnly {
		// A position means nothing to another replica. A command that is not
		// a read sends the whole pipeline to the primaries.
		cmds = append(cmds, redis.NewTimeCmd(ctx, "time"))
	}
	send(ctx, s.rdb, cmds)
	s.noticeFailover(ctx, cmds)
	wanted := CountField(prefix)
	for i, c := range cursors {
		pairs, position, err := cmds[i].(*redis.ScanCmd).Result()
		for j := 0; err == nil && j+1 < len(pairs); j += 2 {
			if strings.HasPrefix(pairs[j], wanted) {
				err = visit(i, pairs[j][len(countKind):], pairs[j+1])
			}
		}
		if err != nil {
			return s.bucketError(c.Bucket, err)
		}
		c.Position = position
	}
	return nil
}

var patternEscaper = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`)

// matchArgs spares the network most keys that lack a prefix. The pattern stops short
// of a backslash or a byte that is not UTF-8, which servers do not all read alike.
func matchArgs(prefix string) []any {
	if i := strings.IndexFunc(prefix, func(r rune) bool { return r == '\\' || r == utf8.RuneError }); i >= 0 {
		prefix = prefix[:i]
	}
	if prefix == "" {
		return nil
	}
	return []any{"match", patternEscaper.Replace(CountField(prefix)) + "*"}
}
