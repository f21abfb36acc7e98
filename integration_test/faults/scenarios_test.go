package faults_test

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

// scenario puts a fleet through one fault, and returns what finish did.
type scenario func(t *testing.T, load traffic) aggregator.Stats

var scenarios = []struct {
	name  string
	run   scenario
	quick bool // it runs under strain even if the run is not full
}{
	{"scrambled sends", scrambledSends, false},
	{"stall", stall, false},
	{"restart empty", restartEmpty, true},
	{"restart from an old snapshot", restartFromSnapshot, false},
	{"restart with a short log", restartWithShortLog, false},
	{"sentinel failover", sentinelFailover, false},
	{"cluster migration", clusterMigration, false},
	{"cluster failover", clusterFailover, false},
	{"noeviction", fullWithoutEviction, true},
	{"volatile-lru", evicting("volatile-lru"), false},
	{"allkeys-random", evicting("allkeys-random"), false},
	{"wrong type", wrongType, false},
}

func TestCountsThroughFaults(t *testing.T) {
	t.Parallel()
	runScenarios(t, traffic{hits: int(leastHits)/len(scenarios) + 1})
}

func TestCountsUnderStrain(t *testing.T) {
	t.Parallel()
	runScenarios(t, traffic{hits: harness.Scaled(20_000, 200_000), strained: true})
}

func runScenarios(t *testing.T, load traffic) {
	var total atomic.Int64
	t.Cleanup(func() { t.Logf("%d hits in all", total.Load()) })
	for _, s := range scenarios {
		if load.strained && !s.quick && !harness.Full() {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			made := s.run(t, load).Accepted
			require.GreaterOrEqual(t, made, int64(load.hits))
			total.Add(made)
		})
	}
}

func scrambledSends(t *testing.T, load traffic) aggregator.Stats {
	proxy := harness.NewProxy(t, harness.Redis(t).Addr())
	f := startFleet(t, proxy.Client, aggregator.Config{}, load)
	proxy.Scramble(seed, 0.4)
	proxy.AwaitCaught(60)
	f.flow()
	proxy.Restore()
	proxy.Replay()
	return f.finishExact()
}

// stall outlasts the clients' timeouts. Redis then runs what they gave up on,
// alongside what they sent in its place.
func stall(t *testing.T, load traffic) aggregator.Stats {
	server := harness.Redis(t)
	f := startFleet(t, server.Client, aggregator.Config{}, load)
	server.Freeze()
	f.awaitOutage()
	server.Thaw()
	return f.finishExact()
}

func restartEmpty(t *testing.T, load traffic) aggregator.Stats {
	server := harness.Redis(t)
	f := startFleet(t, server.Client, aggregator.Config{}, load)
	f.store()
	server.Kill()
	f.awaitOutage()
	server.Start()
	return f.finishRepaired()
}

func restartFromSnapshot(t *testing.T, load traffic) aggregator.Stats {
	server := harness.Redis(t)
	f := startFleet(t, server.Client, aggregator.Config{}, load)
	f.store()
	server.Do("save")
	for range 2 { // the second also takes away the repair of the first
		f.store()
		restart(server)
	}
	return f.finishRepaired()
}

func restartWithShortLog(t *testing.T, load traffic) aggregator.Stats {
	const maxMemory = 96 << 10
	server := harness.Redis(t)
	f := startFleet(t, server.Client, aggregator.Config{MaxMemory: maxMemory}, load)
	harness.Await(t, "a log to fill", func() error {
		held := f.writers[0].Stats().Memory
		return expect(held > maxMemory-1<<10, "the writer holds %d bytes", held)
	})
	f.store() // pushes the oldest batches out
	restart(server)
	stats := f.finish()
	require.Positive(t, stats.Lost)
	require.Positive(t, stats.Resent)
	f.writers[0].log.await(t, logLost)
	return stats
}

func sentinelFailover(t *testing.T, load traffic) aggregator.Stats {
	set := harness.Sentinel(t)
	f := startFleet(t, set.Client, aggregator.Config{}, load)
	killAheadOfReplica(f, set.Primary())
	return f.finishRepaired()
}

// killAheadOfReplica kills a primary that has acknowledged hits which its replica lacks.
func killAheadOfReplica(f *fleet, primary *harness.Server) {
	f.store()
	primary.Do("acl", "setuser", "default", "-psync", "-sync")
	primary.Do("client", "kill", "type", "replica")
	f.store()
	primary.Kill()
}

func fullWithoutEviction(t *testing.T, load traffic) aggregator.Stats {
	server := harness.Redis(t, "--maxmemory-policy", "noeviction")
	f := startFleet(t, server.Client, aggregator.Config{}, load)
	server.Do("config", "set", "maxmemory", 1)
	f.flow()
	f.awaitOutage()
	err := f.writers[0].Flush(t.Context())
	require.ErrorIs(t, err, aggregator.ErrUnavailable)
	require.ErrorContains(t, err, "OOM")
	_, err = f.reader.Total(t.Context(), window)
	require.NoError(t, err, "reads go on")
	server.Do("config", "set", "maxmemory", 0)
	return f.finishExact()
}

// evicting has another tenant crowd the buckets out, until some have gone so
// often that the writers give up on them.
func evicting(policy string) scenario {
	return func(t *testing.T, load traffic) aggregator.Stats {
		server := harness.Redis(t, "--maxmemory-policy", policy)
		f := startFleet(t, server.Client, aggregator.Config{}, load)
		f.store()
		used, err := strconv.Atoi(server.Info("Memory", "used_memory"))
		require.NoError(t, err)
		server.Do("config", "set", "maxmemory", used+512<<10)
		tenant, filler, n := server.Client(), strings.Repeat("x", 64<<10), 0
		harness.Await(t, "eviction to outrun repair", func() error {
			n++
			tenant.Set(t.Context(), "filler-"+strconv.Itoa(n), filler, 0) // may find Redis full
			if n%10 == 0 {
				tenant.Del(t.Context(), "filler-"+strconv.Itoa(n/10)) // lets repair in now and then
			}
			stats := f.stats()
			return expect(stats.Resent > 0 && stats.Lost > 0, "%+v", stats)
		})
		server.Do("config", "set", "maxmemory", 0)
		return f.finish()
	}
}

func wrongType(t *testing.T, load traffic) aggregator.Stats {
	server := harness.Redis(t)
	f := startFleet(t, server.Client, aggregator.Config{}, load)
	// The oldest bucket, then, is one that the first writer has written.
	f.tally[keyIn(1)].Add(1)
	require.NoError(t, f.writers[0].AddAt(keys[keyIn(1)], 1, f.writers[0].Now().Add(-2*lateness)))
	f.store()
	bucket := bucketsOf(t, server, 1)[0]
	server.Do("set", bucket, "not a hash")

	err := f.writers[0].Flush(t.Context())
	require.ErrorIs(t, err, aggregator.ErrUnavailable)
	require.ErrorContains(t, err, bucket)
	_, err = f.reader.Count(t.Context(), keys[keyIn(1)], window)
	require.ErrorContains(t, err, bucket, "a count that would be short must be an error")

	f.flow()
	other := keyIn(2)
	want := f.tally[other].Load()
	harness.Await(t, "the other buckets to go on", func() error {
		got, err := f.reader.Count(t.Context(), keys[other], window)
		return expect(got >= want, "%d of %d hits are in (error: %v)", got, want, err)
	})
	server.Do("del", bucket)
	return f.finishRepaired()
}
