package bench

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

// cpuPerDelta replays a minute in which each writer flushes its active keys once
// a second, and returns Redis's CPU for each delta: ours, and the usual design's.
func cpuPerDelta(b *testing.B, writers int, active func() []string) (ours, theirs float64) {
	server, clock := quietRedis(b), stillClock()
	defer server.Kill()
	peer := quietRedis(b)
	defer peer.Kill()
	rdb, peerClient := server.Client(), peer.Client()
	counters := make([]*aggregator.Counter, writers)
	for i := range counters {
		counters[i] = newCounter(b, rdb, manual("write", clock))
	}
	var deltas int
	for second := range 60 {
		traffic := make([][]string, writers)
		for i := range traffic {
			traffic[i] = active()
			deltas += len(traffic[i])
		}
		ours += redisCPU(server, func() {
			for i, c := range counters {
				for _, key := range traffic[i] {
					c.Hit(key)
				}
				check(c.Flush(b.Context()))
			}
		})
		theirs += redisCPU(peer, func() {
			for _, keys := range traffic {
				names := make([]string, len(keys))
				for i, key := range keys {
					names[i] = secondKey(key, second)
				}
				incrementAll(b.Context(), peerClient, names)
			}
		})
		clock.Advance(time.Second)
	}
	require.EqualValues(b, deltas, must(counters[0].Total(b.Context(), time.Hour)))
	for _, c := range counters {
		check(c.Close(b.Context()))
	}
	return ours / float64(deltas), theirs / float64(deltas)
}

// zipfSecond returns a source of the distinct keys among so many hits.
func zipfSecond(keys []string, hits int) func() []string {
	next := zipf(keys, 1)
	return func() []string {
		active := make(map[string]bool)
		for range hits {
			active[next()] = true
		}
		return slices.Collect(maps.Keys(active))
	}
}

const usualFlush = "INCRBY + EXPIRE"

func BenchmarkWriteZipf(b *testing.B) {
	for _, in := range []struct {
		what                     string
		writers, hits, keyLength int
		target                   float64
	}{
		{"Zipf keys", 1, 20_000, 12, 2},
		{"Zipf keys, 3 writers", 3, 20_000, 12, 2},
		{"Zipf keys, 100 writers", 100, 1000, 12, 1.5},
		{"Zipf keys of 200 bytes", 1, 20_000, 200, 0},
	} {
		ours, theirs := cpuPerDelta(b, in.writers, zipfSecond(keysOf(100_000, in.keyLength), in.hits))
		compare("Redis CPU per delta, "+in.what, ours, usualFlush, theirs, "ns", in.target)
	}
}

func BenchmarkWriteLongTail(b *testing.B) {
	keys, random := keysOf(2_000_000, 12), rand.New(rand.NewPCG(1, 0))
	ours, theirs := cpuPerDelta(b, 1, func() []string {
		active := make(map[string]bool)
		for range 20_000 {
			active[keys[random.IntN(len(keys))]] = true
		}
		return slices.Collect(maps.Keys(active))
	})
	compare("Redis CPU per delta, a long tail of 2 million keys", ours, usualFlush, theirs, "ns", 2.5)
}

func BenchmarkWriteBusy(b *testing.B) {
	for _, in := range []struct{ writers, keys int }{{1, 1000}, {1, 3000}, {1, 7500}, {1, 10_000}, {1, 30_000}, {10, 3000}} {
		keys := keysOf(in.keys, 12)
		ours, theirs := cpuPerDelta(b, in.writers, func() []string { return keys })
		compare(fmt.Sprintf("Redis CPU per delta, %d busy keys, writers: %d", in.keys, in.writers), ours, usualFlush, theirs, "ns", float64(min(in.writers, 2)))
	}
}

func BenchmarkBusyKeyMemory(b *testing.B) {
	peer, keys := quietRedis(b), keysOf(1000, 12)
	const peerKeys = 100
	theirs := redisMemory(peer, func() {
		for _, key := range keys[:peerKeys] {
			incrementAll(b.Context(), peer.Client(), secondKeys(key, 0, 3600))
		}
	}) / peerKeys

	server := quietRedis(b)
	rdb := server.Client()
	perKey := func(name string, keys []string) float64 {
		c := newCounter(b, rdb, manual(name, stillClock()))
		return redisMemory(server, func() { backfill(b, c, keys, time.Hour, time.Second) }) / float64(len(keys))
	}
	const what, strings = "Memory in Redis, a key hit every second for an hour", "a string per second"
	compare(what+", among 1,000", perKey("many", keys), strings, theirs, "B", 25)
	compare(what+", alone in its counter", perKey("one", keys[:1]), strings, theirs, "B", 0)
}
