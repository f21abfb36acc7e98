package middleware_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

// eachNesting runs a test with two limits that touch, and with a handler between them.
func eachNesting(t *testing.T, test func(t *testing.T, between func(http.Handler) http.Handler)) {
	t.Run("directly", func(t *testing.T) { test(t, func(h http.Handler) http.Handler { return h }) })
	t.Run("apart", func(t *testing.T) { test(t, func(h http.Handler) http.Handler { return http.StripPrefix("/", h) }) })
}

func passes(h http.Handler, requests int, headers ...string) (passed int) {
	for range requests {
		if serve(h, get("/", headers...)).Code == http.StatusOK {
			passed++
		}
	}
	return passed
}

func TestNestedLimitsCountARequestOnce(t *testing.T) {
	eachNesting(t, func(t *testing.T, between func(http.Handler) http.Handler) {
		for _, c := range []struct {
			outer, inner int64
			shadow       [2]bool
		}{{10, 100, [2]bool{}}, {100, 10, [2]bool{}}, {3, 10, [2]bool{true, false}}, {10, 3, [2]bool{false, true}}} {
			s := newService(t)
			outer := middleware.Limit(s.perMinute(c.outer), middleware.LimitConfig{Shadow: c.shadow[0]})
			inner := middleware.Limit(s.perMinute(c.inner), middleware.LimitConfig{Shadow: c.shadow[1]})
			h := outer(between(inner(ok)))
			assert.Equal(t, 10, passes(h, 20), c)
			assert.Equal(t, reply{429, "10", "0", "1000000060", "60"}, replyTo(h, get("/")), c)
			assert.Equal(t, map[string]int64{"192.0.2.1": 10}, s.counts(), c)
		}
	})
}

func TestARefusedRequestUsesUpNoLimit(t *testing.T) {
	eachNesting(t, func(t *testing.T, between func(http.Handler) http.Handler) {
		s := newService(t)
		shared := middleware.Limit(s.perMinute(10), middleware.LimitConfig{Key: middleware.ByHeader("Host")})
		each := middleware.Limit(s.perMinute(1), middleware.LimitConfig{Key: middleware.ByHeader("User"), Refuse: http.NotFoundHandler()})
		h := shared(between(each(ok)))
		assert.Equal(t, 1, passes(h, 20, "User", "greedy"))
		assert.Equal(t, http.StatusNotFound, serve(h, get("/", "User", "greedy")).Code, "the limit that binds refuses")
		assert.Equal(t, 1, passes(h, 1, "User", "next"))
		assert.Equal(t, map[string]int64{"example.com": 2, "greedy": 1, "next": 1}, s.counts())
	})
}

func TestRequestsThatShareAContextEachCount(t *testing.T) {
	s := newService(t)
	var served tally
	limited := middleware.Limit(s.perMinute(5), middleware.LimitConfig{})
	inner := limited(&served)
	serve(limited(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for range 20 {
			inner.ServeHTTP(w, r)
		}
	})), get("/"))
	assert.EqualValues(t, 5, served)
}

func TestLimitAllLetsTheHandlerAdjust(t *testing.T) {
	s := newService(t)
	tokens := s.perMinute(100)
	h := middleware.Limit(s.perMinute(50), middleware.LimitConfig{})(middleware.LimitAll(func(r *http.Request) []limit.Ask {
		if n, err := strconv.ParseInt(r.Header.Get("Cost"), 10, 64); err == nil {
			return []limit.Ask{{Limiter: tokens, Key: middleware.ByHeader("User").Of(r), N: n}}
		}
		return nil
	}, middleware.LimitConfig{})(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for _, d := range middleware.Decisions(r) {
			assert.NoError(t, tokens.Adjust(d, 95))
		}
	})))
	assert.Equal(t, reply{200, "100", "40", "1000000060", ""}, replyTo(h, get("/", "Cost", "60")))
	assert.Equal(t, reply{429, "100", "5", "1000000060", "60"}, replyTo(h, get("/", "Cost", "6")))
	assert.Equal(t, reply{status: 413}, replyTo(h, get("/", "Cost", "101")))
	assert.Equal(t, reply{status: 500}, replyTo(h, get("/", "Cost", "-1")))
	assert.Equal(t, reply{200, "50", "48", "1000000060", ""}, replyTo(h, get("/")))
	assert.Equal(t, map[string]int64{"192.0.2.1": 2, middleware.NoKey: 95}, s.counts())
	assert.Nil(t, middleware.Decisions(get("/")))
}

func TestCountSeesTheRouteThroughALimit(t *testing.T) {
	routes, mux := newService(t), http.NewServeMux()
	mux.Handle("GET /users/{id}", ok)
	limited := middleware.Limit(newService(t).perMinute(1), middleware.LimitConfig{})
	require.Equal(t, http.StatusOK, serve(middleware.Count(routes.counter, middleware.CountConfig{Key: middleware.ByRoute()})(limited(mux)), get("/users/7")).Code)
	assert.Equal(t, map[string]int64{"GET /users/{id}": 1}, routes.counts())
}
