package limit_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// waitFor returns what a Wait would wait for, if that is over half a minute.
func (s *server) waitFor(n int64) time.Duration {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	d, err := s.Wait(ctx, key, n)
	require.NoError(s.t, ctx.Err(), "it returns at once")
	if !d.Allowed {
		require.ErrorIs(s.t, err, context.DeadlineExceeded)
	}
	return d.RetryAfter
}

func TestWaitKeepsAHitForAWholeWindow(t *testing.T) {
	f := newFleet(t, 1, limit.Config{Rules: perMinute(2)})
	s := f.servers[0]
	f.set(900 * time.Millisecond)
	require.Zero(t, s.waitFor(2))
	assert.InDelta(t, 60.15, s.waitFor(1).Seconds(), 0.001, "Allow would say 59.1")
	assert.EqualValues(t, 2, f.stored())
}

func TestWaitGivesBackAnAdmissionThatCameLate(t *testing.T) {
	f := newFleet(t, 1, limit.Config{Rules: perMinute(1)})
	s := f.servers[0]
	s.allow(0)
	var once sync.Once
	s.link.set(func(cmds []redis.Cmder, send func([]redis.Cmder) error) error {
		defer once.Do(func() { f.advance(2 * time.Second) })
		return send(cmds)
	})
	require.Zero(t, s.waitFor(1))
	assert.Greater(t, s.waitFor(1), time.Minute)
	assert.EqualValues(t, 1, f.stored())
}

func TestWaitEndsWithItsContextOrTheCounter(t *testing.T) {
	var observed atomic.Int64
	f := newFleet(t, 1, limit.Config{Rules: perMinute(1), Observe: func(context.Context, string, limit.Decision, error) { observed.Add(1) }})
	s := f.servers[0]
	d, err := s.Wait(t.Context(), key, 1)
	require.NoError(t, err)
	require.NoError(t, s.Adjust(d, 2))

	cancelled, cancel := context.WithCancel(t.Context())
	errs, trips := make(chan error), s.link.trips.Load()
	for i := range 100 {
		go func() {
			_, err := s.Wait([]context.Context{cancelled, t.Context()}[i%2], key, 1)
			errs <- err
		}()
	}
	time.Sleep(50 * time.Millisecond)
	assert.Less(t, s.link.trips.Load()-trips, int64(20), "only the first asks Redis")
	s.waitFor(1)
	cancel()
	for range 50 {
		require.ErrorIs(t, <-errs, context.Canceled)
	}
	assert.EqualValues(t, 2, f.stored())
	require.NoError(t, s.counter.Close(t.Context()))
	for range 50 {
		require.ErrorIs(t, <-errs, aggregator.ErrClosed)
	}
	assert.EqualValues(t, 102, observed.Load())
}

func TestWaitRefusesWhatCanNeverPass(t *testing.T) {
	for most, n := range map[int64]int64{0: 1, 5: 6} {
		d, err := newFleet(t, 1, limit.Config{Rules: perMinute(most)}).servers[0].Wait(t.Context(), key, n)
		require.ErrorIs(t, err, limit.ErrTooLarge)
		assert.Equal(t, most, d.Rule.Max)
	}
}
