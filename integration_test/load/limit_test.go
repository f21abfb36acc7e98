package load_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

func TestLimitsAreExactAtAnyDistance(t *testing.T) {
	t.Parallel()
	const most, keys, servers, callsEach = 5, 100, 3, 4
	for kind, addrs := range map[string][]string{
		"one server": {harness.Redis(t).Addr()},
		"cluster":    harness.Cluster(t, 3, 0).Addrs(),
	} {
		for _, ms := range harness.Scaled([]time.Duration{60, 150}, []time.Duration{1, 20, 40, 60, 150}) {
			t.Run(fmt.Sprint(kind, "/", ms*time.Millisecond), func(t *testing.T) {
				t.Parallel()
				var got decisions
				var callers sync.WaitGroup
				for _, l := range newFleet(t, ms*time.Millisecond, addrs...).limiters(servers, perMinute(most)) {
					for i := range keys {
						callers.Go(func() {
							time.Sleep(time.Duration(i) * 10 * time.Millisecond) // calls arrive while others are under way
							for range callsEach {
								got.allow(t, l, numbered(i))
							}
						})
					}
				}
				callers.Wait()
				got.assertExact(t, most*keys)
			})
		}
	}
}

func TestManyCountersShareOneClient(t *testing.T) {
	const counters, callsEach = 200, 3
	f := newFleet(t, 20*time.Millisecond)
	// The pool is the default one of two cores.
	rdb := redis.NewClient(&redis.Options{Addr: f.addrs[0], Dialer: f.Dial, PoolSize: 20})
	t.Cleanup(func() { rdb.Close() })
	var all []*aggregator.Counter
	var limiters []*limit.Limiter
	var running sync.WaitGroup
	for i := range counters {
		c := f.start(rdb, aggregator.Config{Name: numbered(i)})
		all, limiters = append(all, c), append(limiters, newLimiter(t, c, perMinute(callsEach)))
		running.Go(func() { assert.NoError(t, c.Flush(t.Context())) })
	}
	running.Wait()

	var got decisions
	for call := range counters * callsEach {
		running.Go(func() { got.allow(t, limiters[call%counters], "k") })
		time.Sleep(time.Second / counters)
	}
	running.Wait()
	got.assertExact(t, counters*callsEach)
	for _, c := range all {
		running.Go(func() { assert.NoError(t, c.Close(t.Context())) })
	}
	running.Wait()
}

func TestKeyWithAHitInEverySlotHoldsUpNoOther(t *testing.T) {
	const slots, shorter = 86_400, 16
	const window = slots * time.Minute
	f := newFleet(t, 0)
	c := f.server(aggregator.Config{Resolution: time.Minute, Retention: window})
	for age := range time.Duration(slots - 2) {
		require.NoError(t, c.AddAt("dense", 1, c.Now().Add(-age*time.Minute)))
	}
	require.NoError(t, c.Flush(t.Context()))
	over := func(window time.Duration) *limit.Limiter {
		return newLimiter(t, c, limit.Config{Rules: []limit.Rule{{Max: 1 << 30, Window: window}}, Timeout: harness.Patience})
	}

	var dense, others decisions
	short, long, ordinary := over(window/shorter), over(window), newLimiter(t, c, perMinute(1))
	few := allocatedBy(func() { dense.allow(t, short, "dense") })
	many := allocatedBy(func() { dense.allow(t, long, "dense") })
	assert.Less(t, many, 4*shorter*few, "bytes allocated for a window %d times as long", shorter)

	var running sync.WaitGroup
	running.Go(func() { dense.allow(t, long, "dense") })
	const keys = 32
	for i := range keys {
		time.Sleep(5 * time.Millisecond)
		running.Go(func() { others.allow(t, ordinary, numbered(i)) })
	}
	running.Wait()
	dense.assertExact(t, 3)
	others.assertExact(t, keys)
}

func allocatedBy(call func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
