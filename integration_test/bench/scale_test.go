package bench

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/store"
)

// load is a fleet in which every writer hits the same keys, each once a second.
type load struct {
	writers, keys int
}

func (l load) deltas() float64 { return float64(l.writers * l.keys) }

// calls is the script calls a second: a beat, and a batch or more for each shard.
func (l load) calls() float64 {
	return float64(l.writers) * (1 + store.Shards*math.Ceil(float64(l.keys)/store.Shards/store.MaxFields))
}

// sustain runs a load in real time, and returns each server's CPU a second and
// the furthest that a writer was behind at the end.
func sustain(b *testing.B, l load, client func() redis.UniversalClient, servers ...*harness.Server) (cpu []float64, lag time.Duration) {
	const seconds = 6
	keys, counters := keysOf(l.keys, 12), make([]*aggregator.Counter, l.writers)
	for i := range counters {
		counters[i] = newCounter(b, client(), aggregator.Config{Name: "scale" + strconv.Itoa(l.keys)})
	}
	send := func(span time.Duration) {
		pace(span, l.writers*l.keys, func(i int) { counters[i%l.writers].Hit(keys[i/l.writers%l.keys]) })
	}
	send(2 * time.Second)
	cpu = make([]float64, len(servers))
	run := func() { send(seconds * time.Second) }
	for i, server := range servers {
		inner := run
		run = func() { cpu[i] = redisCPU(server, inner) / seconds }
	}
	run()
	for _, c := range counters {
		lag = max(lag, c.Stats().FlushLag)
		require.Zero(b, c.Stats().Refused)
	}
	for _, c := range counters {
		check(c.Close(b.Context()))
	}
	return cpu, lag
}

// BenchmarkSizing fits CPU = a*calls + b*deltas to two loads, and tries it on others.
func BenchmarkSizing(b *testing.B) {
	measured := func(l load) (float64, time.Duration) {
		server := quietRedis(b)
		defer server.Kill()
		cpu, lag := sustain(b, l, func() redis.UniversalClient { return server.Client() }, server)
		return cpu[0], lag
	}
	wide, deep := load{writers: 100, keys: 160}, load{writers: 8, keys: 30_000}
	wideCPU, _ := measured(wide)
	deepCPU, _ := measured(deep)
	determinant := wide.calls()*deep.deltas() - deep.calls()*wide.deltas()
	perCall := (wideCPU*deep.deltas() - deepCPU*wide.deltas()) / determinant
	perDelta := (wide.calls()*deepCPU - deep.calls()*wideCPU) / determinant
	note("Redis CPU = %s a call + %s a delta, fitted to %+v and %+v.", quantity(perCall, "ns"), quantity(perDelta, "ns"), wide, deep)
	for _, l := range []load{{40, 2000}, {20, 12_000}, {10, 60_000}, {10, 90_000}} {
		cpu, lag := measured(l)
		note("%+v: predicted %.1f%% of a core, measured %.1f%%; FlushLag %v.",
			l, (perCall*l.calls()+perDelta*l.deltas())/1e7, cpu/1e7, lag.Round(10*time.Millisecond))
	}
}

func BenchmarkClusterSplit(b *testing.B) {
	cluster := harness.Cluster(b, 3, 0)
	cpu, _ := sustain(b, load{writers: 6, keys: 30_000}, func() redis.UniversalClient { return cluster.Client() }, cluster.Nodes()...)
	mean := (cpu[0] + cpu[1] + cpu[2]) / 3
	note("CPU of three primaries, against an even split: %+.0f%%, %+.0f%%, %+.0f%% (the target is within 20%%).",
		100*(cpu[0]/mean-1), 100*(cpu[1]/mean-1), 100*(cpu[2]/mean-1))
}
