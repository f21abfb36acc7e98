package limit_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/store"
)

const hasty = 20 * time.Millisecond

func TestPoliciesAndBackfill(t *testing.T) {
	for name, tc := range map[string]struct {
		policy limit.Policy
		each   int64
	}{
		"Share": {limit.Share, 4}, // a third of the 10 that remain, rounded up
		"Admit": {limit.Admit, 30},
		"Deny":  {limit.Deny, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 3, limit.Config{Rules: perMinute(20), OnOutage: tc.policy})
			f.introduce()
			f.servers[0].allow(10)
			for _, s := range f.servers {
				s.allow(0)
				s.link.cut()
			}
			f.set(10 * time.Second)
			for _, s := range f.servers {
				for call := range int64(30) {
					d := s.allow(1)
					require.True(t, d.Degraded)
					require.Equal(t, call < tc.each, d.Allowed, "call %d", call)
					require.Equal(t, d.Allowed, d.RetryAfter == 0)
				}
			}

			f.set(20 * time.Second)
			for _, s := range f.servers {
				s.reconnect()
			}
			assert.Equal(t, 10+3*tc.each, f.stored())
			assert.Equal(t, tc.each == 0, f.servers[0].allow(0).Allowed, "backfilled hits use up the limit")
			f.set(69 * time.Second)
			assert.Equal(t, 3*tc.each, f.stored())
			f.set(70 * time.Second)
			assert.Zero(t, f.stored(), "they are in the second in which they were admitted")
		})
	}
}

func TestShareSlidesAndRefunds(t *testing.T) {
	f := newFleet(t, 2, limit.Config{Rules: []limit.Rule{{Max: 10, Window: time.Minute}, {Max: 6, Window: time.Second}}})
	f.introduce()
	s := f.servers[0]
	s.link.cut()
	assert.EqualValues(t, 3, s.admits(10), "half of the second's rule")
	f.advance(time.Second)
	admission := s.allow(2)
	require.True(t, admission.Allowed)
	assert.Zero(t, s.admits(10), "half of the minute's rule is gone")
	require.NoError(t, s.Refund(admission, 1))
	assert.EqualValues(t, 1, s.admits(10))
	f.set(time.Minute)
	assert.EqualValues(t, 3, s.admits(10), "the first three have left the window")
}

func TestShareKeepsRefusingAKeyThatWasOver(t *testing.T) {
	f := newFleet(t, 1, limit.Config{Rules: perMinute(5)})
	s := f.servers[0]
	s.allow(5)
	s.link.cut()
	f.set(20 * time.Second)
	d := s.allow(1)
	assert.True(t, d.Degraded)
	assert.Equal(t, verdict{false, perMinute(5)[0], 0, time.Minute, 40 * time.Second}, verdictOf(d))
}

func TestShareWithRedisAwayFromTheStart(t *testing.T) {
	f := newFleet(t, 0, limit.Config{})
	f.redis.SetError("ERR not ready")
	s := f.add(aggregator.Config{}, limit.Config{Rules: perMinute(5)})
	assert.EqualValues(t, 5, s.admits(20))
	f.redis.SetError("")
	s.reconnect()
	assert.EqualValues(t, 5, f.stored())
}

func TestShareRefusesWhatMemoryCannotCount(t *testing.T) {
	f := newFleet(t, 0, limit.Config{})
	s := f.add(aggregator.Config{MaxMemory: 16 << 10}, limit.Config{Rules: perMinute(1)})
	f.introduce()
	s.link.cut()
	var passed int64
	for i := range 2000 {
		if s.allowKey(fmt.Sprint(i%1000), 1).Allowed {
			passed++
		}
	}
	assert.Positive(t, passed)
	assert.Less(t, passed, int64(1000))
	s.reconnect()
	top, err := s.counter.Top(t.Context(), time.Minute, 1000)
	require.NoError(t, err)
	assert.Len(t, top, int(passed), "no key passed twice or uncounted")
}

// stalls are the ways in which a pipeline can hang until wait returns.
var stalls = map[string]func(wait func()) fault{
	"request late": func(wait func()) fault {
		return func(cmds []redis.Cmder, send func([]redis.Cmder) error) error { wait(); return send(cmds) }
	},
	"request lost": func(wait func()) fault {
		return func(cmds []redis.Cmder, _ func([]redis.Cmder) error) error { wait(); return fail(cmds) }
	},
	"reply late": func(wait func()) fault {
		return func(cmds []redis.Cmder, send func([]redis.Cmder) error) error { defer wait(); return send(cmds) }
	},
	"reply lost": func(wait func()) fault {
		return func(cmds []redis.Cmder, send func([]redis.Cmder) error) error {
			_ = send(cmds)
			wait()
			return fail(cmds)
		}
	},
}

// stall makes the server's pipelines hang until release. It calls caught for each.
func (s *server) stall(how func(wait func()) fault, caught func()) (release func()) {
	released := make(chan struct{})
	s.link.set(how(func() { caught(); <-released }))
	release = sync.OnceFunc(func() { close(released) })
	s.t.Cleanup(release)
	return release
}

func TestATimedOutCallIsCountedToMatchItsVerdict(t *testing.T) {
	for name, how := range stalls {
		for policy, want := range map[limit.Policy]int64{limit.Share: 3, limit.Admit: 3, limit.Deny: 0} {
			t.Run(fmt.Sprint(name, "/", policy), func(t *testing.T) {
				f := newFleet(t, 1, limit.Config{Rules: perMinute(10)})
				s := f.servers[0]
				s.allow(1)
				f.introduce()
				release := s.stall(how, func() {})
				d, err := s.limiter(limit.Config{Rules: perMinute(10), OnOutage: policy, Timeout: hasty}).Allow(t.Context(), key, 3)
				require.NoError(t, err)
				assert.True(t, d.Degraded)
				assert.Equal(t, want > 0, d.Allowed)
				release()
				s.reconnect()
				assert.Equal(t, 1+want, f.stored())
				assert.Equal(t, 9-want, s.admits(20))
			})
		}
	}
}

func TestACallWhoseContextEndsIsNotCounted(t *testing.T) {
	for name, how := range stalls {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1, limit.Config{Rules: perMinute(10), OnOutage: limit.Admit})
			s := f.servers[0]
			s.allow(1)
			f.introduce()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			release := s.stall(how, cancel)
			_, err := s.Allow(ctx, key, 3)
			require.ErrorIs(t, err, context.Canceled)
			release()
			s.reconnect()
			assert.EqualValues(t, 1, f.stored())
		})
	}
}

// degraded makes a call that has to be decided by policy, and returns how long it waited.
func degraded(t *testing.T, l *limit.Limiter) time.Duration {
	t.Helper()
	d, err := l.Allow(t.Context(), key, 1)
	require.NoError(t, err)
	require.True(t, d.Degraded)
	return d.Latency
}

func TestOnlyTheFirstCallWaitsForASilentOrSlowRedis(t *testing.T) {
	const timeout = 200 * time.Millisecond
	for _, slow := range []bool{false, true} {
		f := newFleet(t, 1, limit.Config{Rules: perMinute(1000)})
		f.introduce()
		s := f.servers[0]
		l := s.limiter(limit.Config{Rules: perMinute(1000), Timeout: timeout})
		release := s.stall(stalls["request late"], func() {})
		if slow {
			s.link.set(stalls["reply late"](func() { time.Sleep(timeout * 3 / 2) }))
		}
		assert.GreaterOrEqual(t, degraded(t, l), timeout)
		if slow {
			f.flush() // Redis has answered, but never in time
		}
		time.Sleep(timeout / 4) // the round trip began a little after the call
		for range 50 {
			require.Less(t, degraded(t, l), timeout, "it waited for Redis")
		}
		s.link.restore()
		release()
		require.Eventually(t, func() bool {
			d, err := l.Allow(t.Context(), key, 0)
			return err == nil && !d.Degraded
		}, patience, poll, "it notices by itself that Redis is back")
		assert.EqualValues(t, 51, f.stored())
	}
}

func TestABrokenBucketIsNoOutageForOtherKeys(t *testing.T) {
	const other = "bob"
	require.NotEqual(t, store.ShardOf(key), store.ShardOf(other))
	f := newFleet(t, 1, limit.Config{Rules: perMinute(10)})
	s := f.servers[0]
	s.allow(1)
	for _, name := range f.redis.Keys() {
		if strings.HasSuffix(name, strconv.FormatInt(store.BucketOf(epoch.Unix()), 10)) {
			f.redis.Del(name)
			require.NoError(t, f.redis.Set(name, "not a hash"))
		}
	}
	assert.True(t, s.allow(1).Degraded)
	require.ErrorIs(t, s.counter.Flush(t.Context()), store.ErrCorrupt)
	assert.False(t, s.allowKey(other, 1).Degraded)
}
