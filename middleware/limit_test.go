package middleware_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/middleware"
)

// reply is the status, the three X-RateLimit headers and Retry-After.
type reply struct {
	status                         int
	limit, remaining, reset, retry string
}

func replyTo(h http.Handler, r *http.Request) reply {
	w := serve(h, r)
	header := w.Header().Get
	return reply{w.Code, header("X-RateLimit-Limit"), header("X-RateLimit-Remaining"), header("X-RateLimit-Reset"), header("Retry-After")}
}

// tally is a handler that counts its requests.
type tally int

func (n *tally) ServeHTTP(http.ResponseWriter, *http.Request) { *n++ }

func TestLimitRefusesWithHeaders(t *testing.T) {
	s := newService(t)
	var served tally
	h := middleware.Limit(s.perMinute(2), middleware.LimitConfig{})(&served)
	assert.Equal(t, reply{200, "2", "1", "1000000060", ""}, replyTo(h, get("/")))
	assert.Equal(t, reply{200, "2", "0", "1000000060", ""}, replyTo(h, get("/")))
	assert.Equal(t, reply{429, "2", "0", "1000000060", "60"}, replyTo(h, get("/")), "59.75 s rounds up")
	assert.EqualValues(t, 2, served)
	assert.Equal(t, map[string]int64{"192.0.2.1": 2}, s.counts())
}

func TestRefuseWritesTheRefusal(t *testing.T) {
	h := middleware.Limit(newService(t).perMinute(1), middleware.LimitConfig{Refuse: http.NotFoundHandler()})(ok)
	assert.Equal(t, http.StatusOK, serve(h, get("/")).Code)
	assert.Equal(t, reply{404, "1", "0", "1000000060", "60"}, replyTo(h, get("/")))
}

func TestStackedLimitsAnnounceTheTighter(t *testing.T) {
	for _, maxes := range [][2]int64{{2, 9}, {9, 2}} {
		outer := middleware.Limit(newService(t).perMinute(maxes[0]), middleware.LimitConfig{})
		inner := middleware.Limit(newService(t).perMinute(maxes[1]), middleware.LimitConfig{})
		assert.Equal(t, reply{200, "2", "1", "1000000060", ""}, replyTo(outer(inner(ok)), get("/")))
	}
}

func TestABadKeyIsNoWayPast(t *testing.T) {
	for name, headers := range map[string][]string{
		"missing":   nil,
		"empty":     {"X-Tenant", ""},
		"oversized": {"X-Tenant", strings.Repeat("k", 100_000)},
		"not UTF-8": {"X-Tenant", "\xff}"},
	} {
		var served tally
		h := middleware.Limit(newService(t).perMinute(3), middleware.LimitConfig{Key: middleware.ByHeader("X-Tenant")})(&served)
		for range 10 {
			serve(h, get("/", headers...))
		}
		assert.EqualValues(t, 3, served, name)
		assert.Equal(t, http.StatusOK, serve(h, get("/", "X-Tenant", "other")).Code, name)
	}
}

func TestAnErrorIsNoWayPast(t *testing.T) {
	s := newService(t)
	var served tally
	var heard error
	h := middleware.Limit(s.perMinute(3), middleware.LimitConfig{
		Report: func(_ *http.Request, o middleware.Outcome) { heard = o.Err },
	})(&served)

	ended, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	assert.Equal(t, reply{status: 503}, replyTo(h, get("/").WithContext(ended)))
	require.ErrorIs(t, heard, context.DeadlineExceeded)

	require.NoError(t, s.counter.Close(t.Context()))
	assert.Equal(t, reply{status: 503}, replyTo(h, get("/")))
	require.ErrorIs(t, heard, aggregator.ErrClosed)
	assert.Zero(t, served)
}

func TestAClientThatHangsUpIsNoServerFailure(t *testing.T) {
	logged := captureLog(t)
	s := newService(t)
	var served tally
	h := middleware.Limit(s.perMinute(3), middleware.LimitConfig{})(&served)
	ctx, hangUp := context.WithCancel(t.Context())
	answered := make(chan struct{})
	defer close(answered)
	require.NoError(t, s.counter.Flush(t.Context()))
	s.redis.Server().SetPreHook(func(_ *server.Peer, command string, _ ...string) bool {
		if strings.HasPrefix(command, "EVAL") {
			hangUp()
			<-answered
		}
		return false
	})
	assert.Equal(t, reply{status: 499}, replyTo(h, get("/").WithContext(ctx)))
	assert.Zero(t, served)
	assert.Empty(t, logged.String())

	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	assert.Equal(t, reply{status: 503}, replyTo(h, get("/").WithContext(late)))
	assert.Contains(t, logged.String(), "cannot decide", "the server's own deadline is its own failure")
}

func TestAnOutageFollowsThePolicy(t *testing.T) {
	s := newService(t)
	s.redis.SetError("ERR away")
	h := middleware.Limit(s.perMinute(1), middleware.LimitConfig{
		Report: func(_ *http.Request, o middleware.Outcome) { assert.True(t, o.Degraded) },
	})(ok)
	assert.Equal(t, http.StatusOK, serve(h, get("/")).Code)
	assert.Equal(t, http.StatusTooManyRequests, serve(h, get("/")).Code)
}

func TestShadowReportsAndServes(t *testing.T) {
	s := newService(t)
	var served tally
	var allowed []bool
	h := middleware.Limit(s.perMinute(2), middleware.LimitConfig{Shadow: true, Report: func(_ *http.Request, o middleware.Outcome) {
		assert.Equal(t, "192.0.2.1", o.Key)
		allowed = append(allowed, o.Allowed)
	}})(&served)
	for range 3 {
		assert.Equal(t, reply{status: 200}, replyTo(h, get("/")))
	}
	require.NoError(t, s.counter.Close(t.Context()))
	assert.Equal(t, reply{status: 200}, replyTo(h, get("/")))
	assert.Equal(t, []bool{true, true, false, false}, allowed)
	assert.EqualValues(t, 4, served)
}

func TestTheDefaultReportLogsSparinglyAndNoKeys(t *testing.T) {
	logged := captureLog(t)
	s := newService(t)
	h := middleware.Limit(s.perMinute(1), middleware.LimitConfig{Shadow: true, Key: middleware.ByHeader("Authorization")})(ok)
	flood := func() {
		for range 200 {
			serve(h, get("/", "Authorization", "secret"))
		}
	}
	flood()
	require.NoError(t, s.counter.Close(t.Context()))
	flood()
	assert.Contains(t, logged.String(), "would have refused rule=1/1m total=1")
	assert.Contains(t, logged.String(), "counter is closed")
	assert.NotContains(t, logged.String(), "secret")
	assert.Less(t, strings.Count(logged.String(), "\n"), 100)
}
