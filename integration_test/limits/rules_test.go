package limits

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

const day = 24 * time.Hour

func rules(t *testing.T, text string) limit.Config {
	t.Helper()
	parsed, err := limit.ParseRules(text)
	require.NoError(t, err)
	return limit.Config{Rules: parsed}
}

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return at
}

// longFleet is two servers that start at the given time, and keep 45 days.
func longFleet(t *testing.T, b backend, rule string, start time.Time) *fleet {
	f := newFleet(t, b, 0, rules(t, rule))
	f.retention = 45 * day
	f.clock.Set(start)
	f.add(b.client())
	f.add(b.client())
	return f
}

// other returns another Limiter on a server's Counter.
func (f *fleet) other(server int, rule string) *limit.Limiter {
	f.t.Helper()
	cfg := rules(f.t, rule)
	cfg.Timeout = f.cfg.Timeout
	l, err := limit.New(f.servers[server].counter, cfg)
	require.NoError(f.t, err)
	return l
}

func shortWindows(t *testing.T, b backend) {
	for _, c := range []struct {
		rule string
		slot time.Duration
		cost int64
	}{{"10/s", time.Second, 1}, {"100/h", time.Hour, 10}} {
		f := newFleet(t, b, 0, rules(t, c.rule))
		f.resolution, f.retention = c.slot, 60*c.slot
		f.add(b.client())
		f.add(b.client())
		var passed []time.Duration
		for at := c.slot * 9 / 10; at < c.slot*309/10; {
			f.clock.Set(epoch.Add(at))
			if d := f.allow(len(passed), key, c.cost); d.Allowed {
				passed = append(passed, at)
				at += c.slot / 1000
			} else {
				at += max(c.slot/1000, d.RetryAfter/2) // the calls in between would be refused too
			}
		}
		assert.GreaterOrEqual(t, len(passed), 291, c.rule)
		for i, at := range passed[10:] {
			require.Greater(t, at-passed[i], c.slot*98/100, c.rule)
		}
	}
}

func calendarPeriods(t *testing.T, b backend) {
	for _, c := range []struct {
		rule, usedUp string
		wait         time.Duration
	}{
		{"100/calendar-day@Asia/Shanghai", "2027-01-10T23:00:00+08:00", time.Hour},
		{"100/calendar-day@America/New_York", "2027-03-14T00:00:00-05:00", 23 * time.Hour},
		{"100/calendar-day@America/New_York", "2027-11-07T00:00:00-04:00", 25 * time.Hour},
		{"100/calendar-month", "2027-02-20T00:00:00Z", 216 * time.Hour},
		{"100/calendar-month from 2027-01-31", "2027-01-31T00:00:00Z", 28 * day},
		{"100/calendar-month from 2027-01-31", "2027-02-28T00:00:00Z", 31 * day},
	} {
		f := longFleet(t, b, c.rule, instant(t, c.usedUp))
		require.True(t, f.allow(0, key, 100).Allowed, c)
		assert.Equal(t, c.wait, f.allow(1, key, 1).RetryAfter, c)
		f.clock.Advance(c.wait - time.Second)
		assert.Equal(t, time.Second, f.allow(0, key, 1).RetryAfter, c)
		f.clock.Advance(time.Second)
		assert.True(t, f.allow(1, key, 100).Allowed, c)
	}
}

func eitherSideOfMidnight(t *testing.T, b backend) {
	midnight := instant(t, "2027-01-11T00:00:00+05:30")
	f := longFleet(t, b, "3/calendar-day@Asia/Kolkata", midnight.Add(-time.Second))
	require.True(t, f.allow(0, key, 3).Allowed)
	f.clock.Set(midnight)
	assert.EqualValues(t, 1, f.allow(1, key, 2).Remaining)
	f.clock.Advance(day - time.Second)
	assert.EqualValues(t, 1, f.allow(0, key, 0).Remaining)
	f.clock.Set(midnight.Add(40 * day))
	for from, want := range map[time.Time]int64{midnight.Add(-day): 3, midnight: 2} {
		got, err := f.servers[0].counter.Between(t.Context(), key, from, from.Add(day))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func nothingFits(t *testing.T, b backend) {
	f := newFleet(t, b, 1, perMinute(0))
	assert.False(t, f.allow(0, key, 1).Allowed)
	w := httptest.NewRecorder()
	middleware.Limit(f.servers[0].Limiter, middleware.LimitConfig{})(http.NotFoundHandler()).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	assert.Equal(t, http.StatusTooManyRequests, w.Code)

	small := f.other(0, "500/2m, 100/1m")
	d, err := small.Allow(t.Context(), key, 101)
	require.ErrorIs(t, err, limit.ErrTooLarge)
	require.ErrorIs(t, err, aggregator.ErrInvalid)
	assert.Equal(t, "100/1m", d.Rule.String())
	ds, err := limit.AllowAll(t.Context(), limit.Ask{Limiter: f.servers[0].Limiter, Key: "org", N: 1}, limit.Ask{Limiter: small, Key: key, N: 101})
	require.ErrorIs(t, err, limit.ErrTooLarge)
	assert.Equal(t, "100/1m", ds.Binding().Rule.String(), "though another ask is refused too")
	f.requireStored(0)
}

func changeOfPlan(t *testing.T, b backend) {
	f := newFleet(t, b, 2, perMinute(10))
	for i := range 40 {
		require.Equal(t, i < 10, f.allow(i, key, 1).Allowed)
	}
	for i, s := range f.servers {
		s.Limiter = f.other(i, "20/1m")
	}
	for i := range 20 {
		require.Equal(t, i < 10, f.allow(i, key, 1).Allowed)
	}
	f.requireStored(20)
}

func adjustedCost(t *testing.T, b backend) {
	f := newFleet(t, b, 2, perMinute(1000))
	d := f.allow(0, key, 100)
	for _, actual := range []int64{1200, 1200, 40} {
		require.NoError(t, f.servers[0].Adjust(d, actual))
		f.flush()
		assert.Equal(t, actual, f.count(1))
		assert.Equal(t, actual < 1000, f.allow(0, key, 0).Allowed)
	}
	f.requireStored(40)
}

// Each day's server is new. Every other one is never closed or flushed, as if it were killed.
func longRuleThroughADeploy(t *testing.T, b backend) {
	f := longFleet(t, b, "100/calendar-month@Asia/Kolkata, 1000/30d", instant(t, "2027-03-02T10:00:00Z"))
	for i := range 5 {
		rdb := b.client()
		f.add(rdb)
		s := len(f.servers) - 1
		d := f.allow(s, key, 20)
		require.True(t, d.Allowed)
		require.EqualValues(t, 80-20*i, d.Remaining)
		if i%2 == 0 {
			require.NoError(t, f.servers[s].counter.Close(t.Context()))
		} else {
			f.servers[s].killed = true
			require.NoError(t, rdb.Close())
		}
		f.clock.Advance(4*day + 7*time.Hour)
	}
	refusal := f.allow(0, key, 1)
	assert.True(t, instant(t, "2027-04-01T00:00:00+05:30").Equal(refusal.ResetAt), refusal)
}
