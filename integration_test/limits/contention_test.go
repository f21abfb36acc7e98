package limits

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

// together asks for a hit of a user's, and one under the key that all share.
func (f *fleet) together(server int, shared *limit.Limiter, user string) bool {
	ds, err := limit.AllowAll(f.t.Context(), limit.Ask{Limiter: f.servers[server].Limiter, Key: user, N: 1}, limit.Ask{Limiter: shared, Key: key, N: 1})
	return assert.NoError(f.t, err) && ds.Allowed()
}

func userAndShared(t *testing.T, b backend) {
	f := newFleet(t, b, 2, perMinute(1))
	shared := []*limit.Limiter{f.other(0, "10/m"), f.other(1, "10/m")}
	for i := range 20 {
		require.Equal(t, i == 0, f.together(i%2, shared[i%2], "greedy"))
	}
	f.flush()
	for i := range 10 {
		require.Equal(t, i < 9, f.together(i%2, shared[i%2], fmt.Sprint("user", i)), i)
	}
	f.flush()
	assert.EqualValues(t, 10, f.count(0))
	assert.True(t, f.allow(0, "user9", 1).Allowed, "its refused call counted nothing")
}

func wrongPasswords(t *testing.T, b backend) {
	f := newFleet(t, b, 3, perMinute(5))
	for range 6 {
		require.NoError(t, f.servers[0].Adjust(f.allow(0, key, 1), 0), "the right password")
	}
	f.flush()
	var (
		tried   atomic.Int64
		callers sync.WaitGroup
	)
	for i := range 200 {
		callers.Go(func() {
			if d, err := f.servers[i%3].Allow(t.Context(), key, 1); assert.NoError(t, err) && d.Allowed {
				tried.Add(1)
			}
		})
	}
	callers.Wait()
	assert.EqualValues(t, 5, tried.Load())
	f.requireStored(5)
}

func TestKeysOverTheirLimitGetNoOtherRefused(t *testing.T) {
	t.Parallel()
	const servers, greedy, others = 3, 5, 60
	b, network := single(t, harness.Redis(t).Addr()), harness.NewNetwork(t, 20*time.Millisecond)
	f := newFleet(t, b, 0, perMinute(1))
	f.now = nil
	var shared []*limit.Limiter
	for i := range servers {
		f.add(network.Attach(b.client()))
		shared = append(shared, f.other(i, fmt.Sprint(greedy+others, "/m"))) // with no room to spare
	}
	for i := range greedy {
		require.True(t, f.together(0, shared[0], fmt.Sprint("greedy", i)))
	}
	var calls sync.WaitGroup
	for i := range others {
		for j := range 200 {
			calls.Go(func() { assert.False(t, f.together(j%servers, shared[j%servers], fmt.Sprint("greedy", j%greedy))) })
		}
		calls.Go(func() { assert.True(t, f.together(i%servers, shared[i%servers], fmt.Sprint("user", i)), i) })
		calls.Go(func() {
			d, err := f.servers[i%servers].Allow(t.Context(), fmt.Sprint("alone", i), 1)
			assert.True(t, d.Allowed && !d.Degraded, err)
		})
		time.Sleep(25 * time.Millisecond)
	}
	calls.Wait()
	f.flush()
	assert.EqualValues(t, greedy+others, f.count(0))
}

func TestWorkersThatWaitKeepToTheLimitAndTakeTurns(t *testing.T) {
	const servers, workers, fairTurn = 3, 30, 3 * time.Second
	onEachBackend(t, func(t *testing.T, b backend) {
		t.Parallel()
		f := newFleet(t, b, 0, rules(t, "10/s"))
		f.now = time.Now // on a busy machine, the servers' first readings of Redis's clock differ
		for range servers {
			f.add(b.client())
		}
		f.flush()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(3*fairTurn, cancel)
		var (
			mu      sync.Mutex
			passed  []time.Time
			longest time.Duration
			running sync.WaitGroup
		)
		for i := range workers {
			running.Go(func() {
				for ctx.Err() == nil {
					began := time.Now()
					_, err := f.servers[i%servers].Wait(ctx, key, 1)
					now := time.Now()
					mu.Lock()
					if longest = max(longest, now.Sub(began)); err == nil {
						passed = append(passed, now)
					}
					mu.Unlock()
				}
			})
		}
		running.Wait()
		t.Logf("%d passed, and the longest wait was %v", len(passed), longest)
		require.Greater(t, len(passed), workers)
		slices.SortFunc(passed, time.Time.Compare)
		for i, at := range passed[10:] {
			assert.GreaterOrEqual(t, at.Sub(passed[i]), time.Second)
		}
		assert.LessOrEqual(t, longest, 2*fairTurn)
		f.requireStored(int64(len(passed)))
	})
}
