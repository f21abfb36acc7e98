package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

// viewCosts returns Redis's CPU for a second of keeping n views fresh, and for a
// Count of each key, and the bytes that the views take. Every key has a hit in
// every bucket, and every shard is written to each second.
func viewCosts(b *testing.B, n int, window time.Duration, withCounts bool) (fresh, counted, bytes float64) {
	const seconds = 5
	ctx, server, keys := b.Context(), quietRedis(b), keysOf(n, 12)
	cfg := aggregator.Config{Name: "views", Retention: 2 * time.Hour, MaxMemory: 4 << 30}
	writer, reader := newCounter(b, server.Client(), cfg), newCounter(b, server.Client(), cfg)
	backfill(b, writer, keys, window, 30*time.Second)
	traffic := func(span time.Duration) { pace(span, 1000, func(i int) { writer.Hit(keys[i%n]) }) }
	quiet := redisCPU(server, func() { traffic(seconds * time.Second) })
	if withCounts {
		counted = redisCPU(server, func() {
			for _, key := range keys {
				must(reader.Count(ctx, key, window))
			}
		})
	}
	split(64, func(from, to int) {
		for _, key := range keys[from:to] {
			must(reader.Estimate(ctx, key, window))
		}
	})(n)
	traffic(time.Duration(2+n/20_000) * time.Second)
	fresh = (redisCPU(server, func() { traffic(seconds * time.Second) }) - quiet) / seconds
	require.Less(b, must(reader.Estimate(ctx, keys[0], window)).Age, 2*time.Second)
	bytes = float64(reader.Stats().Memory)
	check(reader.Close(ctx))
	check(writer.Close(ctx))
	server.Kill()
	return fresh, counted, bytes
}

func BenchmarkViews(b *testing.B) {
	for _, in := range []struct {
		name   string
		window time.Duration
		target float64
	}{{"a minute", time.Minute, 5}, {"an hour", time.Hour, 20}} {
		fresh, counted, bytes := viewCosts(b, 10_000, in.window, true)
		compare("Redis CPU a second, 10,000 views of "+in.name, fresh, "a Count of each", counted, "ns", in.target)
		moreFresh, _, moreBytes := viewCosts(b, 100_000, in.window, false)
		what := fmt.Sprintf("100,000 views of %s: ", in.name)
		compare(what+"Redis CPU", moreFresh, growth, 10*fresh, "ns", 0)
		compare(what+"memory", moreBytes, growth, 10*bytes, "B", 0)
	}
}
