package faults_test

import (
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/limit"
)

// limiter is a writer with a limit on the whole window.
type limiter struct {
	writer
	*limit.Limiter
	t *testing.T
}

func newLimiter(t *testing.T, w writer, most int64, policy limit.Policy) limiter {
	t.Helper()
	l, err := limit.New(w.Counter, limit.Config{Rules: []limit.Rule{{Max: most, Window: window}}, OnOutage: policy})
	require.NoError(t, err)
	return limiter{w, l, t}
}

func (l limiter) allow(key string) limit.Decision {
	l.t.Helper()
	d, err := l.Allow(l.t.Context(), key, 1)
	require.NoError(l.t, err)
	return d
}

func TestSetUpThatRedisRefusesIsAnError(t *testing.T) {
	t.Parallel()
	for fault, rules := range map[string][]string{
		"wrong password": {"on", ">another", "~*", "+@all"},
		"no scripts":     {"on", ">" + password, "~*", "+@all", "-eval", "-evalsha"},
		"no TIME":        {"on", ">" + password, "~*", "+@all", "-time"},
		"no HSET":        {"on", ">" + password, "~*", "+@all", "-hset"},
		"other keys":     {"on", ">" + password, "~other:*", "+@all"},
	} {
		t.Run(fault, func(t *testing.T) {
			d := deployment{t: t, nodes: []*harness.Server{harness.Redis(t)}}
			d.grant("app", rules)
			rdb := d.connect("app")
			t.Cleanup(func() { rdb.Close() })
			w := newWriter(t, rdb, aggregator.Config{})
			for _, policy := range []limit.Policy{limit.Share, limit.Deny, limit.Share} {
				decision, err := newLimiter(t, w, 10, policy).Allow(t.Context(), "k", 1)
				require.ErrorIs(t, err, aggregator.ErrUnavailable)
				require.ErrorAs(t, err, new(redis.Error))
				require.NotContains(t, err.Error(), password)
				require.False(t, decision.Allowed)
			}
			require.Zero(t, w.Stats().Accepted)
			require.True(t, newLimiter(t, w, 10, limit.Admit).allow("k").Allowed)

			l := newLimiter(t, w, 10, limit.Share)
			d.grant("app", []string{"on", ">" + password, "~*", "+@all"})
			harness.Await(t, "the mended set-up to work", func() error {
				decision, err := l.Allow(t.Context(), "k", 0)
				return expect(err == nil && !decision.Degraded, "%+v (error: %v)", decision, err)
			})
			d.grant("app", rules)
			d.nodes[0].Do("client", "kill", "user", "app")
			require.True(t, l.allow("k").Allowed, "once Redis has accepted the Counter, a refusal is an outage")
		})
	}
}

func TestFloodOfKeysInAnOutageErasesNoShare(t *testing.T) {
	t.Parallel()
	const most, hotEvery = 300, 20
	newKeys, cfg := harness.Scaled(10_000, 150_000), aggregator.Config{MaxMemory: harness.Scaled[int64](1<<20, 0)}
	proxy := harness.NewProxy(t, harness.Redis(t).Addr())
	var limiters []limiter
	for range fleetSize {
		l := newLimiter(t, newWriter(t, proxy.Client(), cfg), most, limit.Share)
		limiters = append(limiters, l)
		flush(t, l.writer)
	}
	for _, l := range limiters {
		flush(t, l.writer) // it learns of those that came after it
	}
	proxy.Cut()

	admitted := map[string]int{}
	try := func(l limiter, key string, times int) {
		for range times {
			if l.allow(key).Allowed {
				admitted[key]++
			}
		}
	}
	for _, l := range limiters {
		try(l, "over and then quiet", most)
		for i := range newKeys {
			l.allow("flood-" + strconv.Itoa(i))
			if i%hotEvery == 0 {
				try(l, "steady", 1)
			}
		}
		try(l, "over and then quiet", most)
	}
	assert.Equal(t, map[string]int{"steady": most, "over and then quiet": most}, admitted)
}

func TestHitsThatALimiterHasNoRoomForAreRefused(t *testing.T) {
	t.Parallel()
	const calls = 2000
	for label, policy := range map[string]limit.Policy{"Share": limit.Share, "Admit": limit.Admit} {
		t.Run(label, func(t *testing.T) {
			proxy := harness.NewProxy(t, harness.Redis(t).Addr())
			l := newLimiter(t, newWriter(t, proxy.Client(), aggregator.Config{MaxMemory: 64 << 10}), 10, policy)
			flush(t, l.writer)
			proxy.Cut()
			for i := range calls {
				l.allow("user-" + strconv.Itoa(i))
			}
			stats := l.Stats()
			require.Positive(t, stats.Refused, "%+v", stats)
			require.EqualValues(t, calls, stats.Accepted+stats.Refused)
			l.log.await(t, logFull)
		})
	}
}
