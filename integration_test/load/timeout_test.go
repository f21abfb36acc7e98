package load_test

import (
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

func TestShortPauseIsNoOutage(t *testing.T) {
	const most = 12
	f := newFleet(t, 0)
	limiters := f.limiters(4, perMinute(most))
	var got decisions
	for range most {
		got.allow(t, limiters[0], "k")
	}

	time.AfterFunc(400*time.Millisecond, f.Pause())
	var callers sync.WaitGroup
	for _, l := range limiters[1:] {
		callers.Go(func() {
			for range most {
				got.allow(t, l, "k")
			}
		})
	}
	callers.Wait()
	got.assertExact(t, most)
}

func TestEachLimiterIsJudgedByItsOwnTimeout(t *testing.T) {
	t.Parallel()
	const calls = 20
	c := newFleet(t, 20*time.Millisecond).server(aggregator.Config{})
	rules := perMinute(1000).Rules
	hasty := newLimiter(t, c, limit.Config{Rules: rules, Timeout: 2 * time.Millisecond})
	patient := newLimiter(t, c, limit.Config{Rules: rules, Timeout: 5 * time.Second, OnOutage: limit.Deny})
	var ofHasty, ofPatient decisions
	for i := range calls {
		ofHasty.allow(t, hasty, numbered(i))
		ofPatient.allow(t, patient, numbered(i))
	}
	assert.Positive(t, ofHasty.degraded.Load())
	ofPatient.assertExact(t, calls)
}

func TestDecisionsRecoverSoonFromSilentConnections(t *testing.T) {
	t.Parallel()
	const pooled, inARow = 10, 10
	f := newFleet(t, 20*time.Millisecond)
	rdb := f.Client(f.addrs...)
	c := f.start(rdb, aggregator.Config{Name: f.name})
	l := newLimiter(t, c, perMinute(1<<30))
	require.NoError(t, c.Flush(t.Context()))
	var holders sync.WaitGroup
	for range pooled {
		holders.Go(func() { rdb.BLPop(t.Context(), time.Second, "empty") })
		holders.Go(func() { // pipelines may have a pool of their own
			pipe := rdb.Pipeline()
			pipe.BLPop(t.Context(), time.Second, "empty")
			_, err := pipe.Exec(t.Context())
			assert.ErrorIs(t, err, redis.Nil)
		})
	}
	holders.Wait()
	require.GreaterOrEqual(t, int(rdb.PoolStats().TotalConns), pooled)

	f.SilenceOpenConnections()
	began := time.Now()
	for exact := 0; exact < inARow; time.Sleep(poll) {
		d, err := l.Allow(t.Context(), "k", 1)
		require.NoError(t, err)
		if exact++; d.Degraded {
			exact = 0
			require.Less(t, time.Since(began), 15*time.Second, "decisions are still Degraded")
		}
	}
	t.Logf("exact again within %v", time.Since(began))
}
