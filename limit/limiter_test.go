package limit_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// verdict is a Decision's exported part, with ResetAt as the time since epoch.
type verdict struct {
	allowed      bool
	rule         limit.Rule
	remaining    int64
	reset, retry time.Duration
}

func verdictOf(d limit.Decision) verdict {
	return verdict{d.Allowed, d.Rule, d.Remaining, d.ResetAt.Sub(epoch), d.RetryAfter}
}

func TestRulesPassTogetherOrNotAtAll(t *testing.T) {
	const s = time.Second
	burst, steady := limit.Rule{Max: 3, Window: 2 * s}, limit.Rule{Max: 5, Window: 60 * s}
	f := newFleet(t, 2, limit.Config{Rules: []limit.Rule{burst, steady}})
	for i, step := range []struct {
		at   time.Duration
		n    int64
		want verdict
	}{
		{0, 2, verdict{true, burst, 1, 2 * s, 0}},
		{s / 2, 2, verdict{false, burst, 1, 2 * s, 3 * s / 2}},
		{1 * s, 1, verdict{true, burst, 0, 2 * s, 0}},
		{3 * s / 2, 3, verdict{false, steady, 2, 60 * s, 117 * s / 2}}, // both refuse, and this for longer
		{10 * s, 3, verdict{false, steady, 2, 60 * s, 50 * s}},
		{10 * s, 2, verdict{true, steady, 0, 60 * s, 0}},
		{20 * s, 3, verdict{false, steady, 0, 61 * s, 41 * s}}, // needs the hit at 1 gone too
		{60*s - 1, 1, verdict{false, steady, 0, 60 * s, 1}},
		{60 * s, 2, verdict{true, steady, 0, 61 * s, 0}},
	} {
		f.set(step.at)
		d := f.servers[i%2].allow(step.n)
		assert.Equal(t, step.want, verdictOf(d), "a call for %d at %v", step.n, step.at)
		assert.False(t, d.Degraded)
	}
	assert.EqualValues(t, 5, f.stored())
}

func TestKeysHaveSeparateLimits(t *testing.T) {
	s := newFleet(t, 1, limit.Config{Rules: perMinute(1)}).servers[0]
	for _, want := range []bool{true, false} {
		for _, key := range []string{"a", "A", "a}b", "\x00", "\xff", "\xfe", strings.Repeat("k", 1024)} {
			assert.Equal(t, want, s.allowKey(key, 1).Allowed, "%.10q", key)
		}
	}
}

func TestCoarseResolution(t *testing.T) {
	day := limit.Rule{Max: 2, Window: 24 * time.Hour}
	f := newFleet(t, 0, limit.Config{})
	s := f.add(aggregator.Config{Resolution: time.Hour, Retention: day.Window}, limit.Config{Rules: []limit.Rule{day}})
	f.set(90 * time.Minute)
	require.True(t, s.allow(2).Allowed)
	leaves := 90*time.Minute + day.Window // the window slides by the minute, though slots are hours
	f.set(leaves - time.Minute)
	assert.Equal(t, verdict{false, day, 0, leaves, time.Minute}, verdictOf(s.allow(1)))
	f.set(leaves)
	assert.True(t, s.allow(2).Allowed)
}

func TestLookCountsNothing(t *testing.T) {
	rule := perMinute(2)[0]
	f := newFleet(t, 2, limit.Config{Rules: perMinute(2)})
	looker, user := f.servers[0], f.servers[1]
	assert.Equal(t, verdict{true, rule, 2, time.Minute, 0}, verdictOf(looker.allow(0)))
	user.allow(1)
	assert.Equal(t, verdict{true, rule, 1, time.Minute, 0}, verdictOf(looker.allow(0)))
	user.allow(1)
	assert.Equal(t, verdict{false, rule, 0, time.Minute, time.Minute}, verdictOf(looker.allow(0)))
	assert.Zero(t, looker.counter.Stats().Accepted)
	assert.EqualValues(t, 2, f.stored())
}

func TestPlainHitsUseUpTheLimit(t *testing.T) {
	f := newFleet(t, 2, limit.Config{Rules: perMinute(10)})
	require.NoError(t, f.servers[1].counter.Add(key, 4))
	f.flush()
	require.NoError(t, f.servers[0].counter.Add(key, 3))
	assert.EqualValues(t, 3, f.servers[0].admits(10))
}

func TestAShortWindowDoesNotHideALongOne(t *testing.T) {
	f := newFleet(t, 2, limit.Config{Rules: []limit.Rule{{Max: 10, Window: time.Hour}}, Slack: 1})
	f.warm()
	require.True(t, f.servers[1].allow(10).Allowed)
	f.advance(10 * time.Minute)
	d, err := f.servers[0].limiter(limit.Config{Rules: perMinute(10), Timeout: patience}).Allow(t.Context(), key, 1)
	require.NoError(t, err)
	assert.True(t, d.Allowed)
	assert.False(t, f.servers[0].allow(1).Allowed)
}

func TestAnErrorCountsNothing(t *testing.T) {
	f := newFleet(t, 1, limit.Config{Rules: []limit.Rule{{Max: 9, Window: time.Minute}, {Max: 5, Window: time.Second}}})
	s := f.servers[0]
	fails := func(ctx context.Context, key string, n int64, want error) {
		t.Helper()
		d, err := s.Allow(ctx, key, n)
		require.ErrorIs(t, err, want)
		assert.Zero(t, d)
	}
	fails(t.Context(), key, -1, aggregator.ErrInvalid)
	d, err := s.Allow(t.Context(), key, 6)
	require.ErrorIs(t, err, aggregator.ErrInvalid)
	require.ErrorIs(t, err, limit.ErrTooLarge)
	assert.Equal(t, verdict{rule: limit.Rule{Max: 5, Window: time.Second}}, verdict{allowed: d.Allowed, rule: d.Rule})
	fails(t.Context(), "", 1, aggregator.ErrInvalid)
	fails(t.Context(), strings.Repeat("k", 1025), 1, aggregator.ErrInvalid)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	fails(ended, key, 1, context.Canceled)
	assert.Zero(t, f.stored())

	require.NoError(t, s.counter.Close(t.Context()))
	fails(t.Context(), key, 1, aggregator.ErrClosed)
}

func TestAnotherResolutionIsAnErrorAndNoOutage(t *testing.T) {
	cfg := limit.Config{Rules: perMinute(5), OnOutage: limit.Admit}
	f := newFleet(t, 1, cfg)
	f.introduce()
	odd := f.add(aggregator.Config{Resolution: time.Minute}, cfg)
	for range 3 {
		_, err := odd.Allow(t.Context(), key, 1)
		require.ErrorIs(t, err, aggregator.ErrInvalid)
	}
}

func TestAKeyThatIsOverIsRefusedFromMemory(t *testing.T) {
	s := newFleet(t, 1, limit.Config{Rules: perMinute(3)}).servers[0]
	require.EqualValues(t, 3, s.admits(4))
	s.link.cut()
	for range 100 {
		d := s.allow(1)
		require.False(t, d.Allowed)
		require.False(t, d.Degraded, "it asked Redis")
	}
}

func TestRefusalsEndAfterRoomIsMadeElsewhere(t *testing.T) {
	for name, makeRoom := range map[string]func(*server, limit.Decision) error{
		"Reset":  func(s *server, _ limit.Decision) error { return s.counter.Reset(context.Background(), key) },
		"Refund": func(s *server, d limit.Decision) error { return s.Refund(d, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 2, limit.Config{Rules: perMinute(3)})
			here, there := f.servers[0], f.servers[1]
			admission := there.allow(3)
			require.False(t, here.allow(1).Allowed)
			require.NoError(t, makeRoom(there, admission))
			assert.True(t, there.allow(0).Allowed, "the server that made room sees it at once")
			f.flush()
			var passed int64
			for range 20 { // a client that keeps trying must not keep its refusal alive
				f.advance(100 * time.Millisecond)
				passed += here.admits(1)
			}
			assert.EqualValues(t, 3, passed)
			assert.EqualValues(t, 3, f.stored())
		})
	}
}

func TestServersInDifferentSecondsSeeEachOther(t *testing.T) {
	for _, edge := range []time.Duration{30 * time.Second, time.Minute} {
		cfg := limit.Config{Rules: perMinute(3)}
		f := newFleet(t, 1, cfg)
		f.set(edge - time.Millisecond)
		ahead := f.add(aggregator.Config{TestClock: func() time.Time { return epoch.Add(edge) }}, cfg)
		assert.EqualValues(t, 3, ahead.admits(3)+f.servers[0].admits(3), "at %v", edge)
	}
}

// Redis may run another client's commands between any two of a pipeline.
func TestRaceForTheLastPlaceAcrossABucketsEnd(t *testing.T) {
	cfg := limit.Config{Rules: perMinute(2)}
	f := newFleet(t, 1, cfg)
	f.set(time.Minute - time.Millisecond)
	behind := f.add(aggregator.Config{TestClock: func() time.Time { return epoch.Add(time.Minute - time.Millisecond) }}, cfg)
	ahead := f.servers[0]
	behind.allowKey("loads the script", 1)
	f.introduce()
	ahead.counter.Hit(key) // goes out with the claim, but to the old bucket
	f.set(time.Minute)

	var rival limit.Decision
	interject := sync.OnceFunc(func() { rival, _ = behind.Allow(t.Context(), key, 1) })
	ahead.link.set(func(cmds []redis.Cmder, send func([]redis.Cmder) error) error {
		if len(cmds) < 2 {
			return send(cmds)
		}
		if err := send(cmds[:1]); err != nil {
			return err
		}
		interject()
		return send(cmds[1:])
	})
	d := ahead.allow(1)
	require.True(t, rival.Allowed)
	assert.False(t, d.Allowed)
	assert.EqualValues(t, 2, f.stored())
}
