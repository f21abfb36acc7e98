package middleware_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/middleware"
)

// onSocket serves h on a Unix socket, and returns a proxy's way to ask it for a status.
func onSocket(t *testing.T, h http.Handler) func(forwardedFor string) int {
	dir, err := os.MkdirTemp("", "s") // the test's name would make the path too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	path := filepath.Join(dir, "s")
	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: h}}
	server.Start()
	t.Cleanup(server.Close)
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", path) }}
	return func(forwardedFor string) int {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/", nil)
		require.NoError(t, err)
		if forwardedFor != "" {
			r.Header.Set("X-Forwarded-For", forwardedFor)
		}
		reply, err := transport.RoundTrip(r)
		require.NoError(t, err)
		defer reply.Body.Close()
		return reply.StatusCode
	}
}

func TestAnUnnamedSocketIsNeverASharedLimit(t *testing.T) {
	for _, key := range []middleware.Key{{}, middleware.ByAddress(), middleware.Join(middleware.ByHeader("Host"), middleware.ByAddress())} {
		logged, s := captureLog(t), newService(t)
		ask := onSocket(t, middleware.Limit(s.perMinute(1), middleware.LimitConfig{Key: key})(ok))
		assert.Equal(t, http.StatusInternalServerError, ask("203.0.113.1"))
		assert.Contains(t, logged.String(), "use middleware.ByAddressBehindSocket")
		assert.Empty(t, s.counts())
	}
}

func TestAnUnnamedSocketStopsNeitherCountNorShadow(t *testing.T) {
	logged, s := captureLog(t), newService(t)
	shadow := middleware.Limit(s.perMinute(1), middleware.LimitConfig{Shadow: true, Report: func(_ *http.Request, o middleware.Outcome) {
		assert.ErrorIs(t, o.Err, middleware.ErrNoAddress)
	}})
	ask := onSocket(t, middleware.Count(s.counter, middleware.CountConfig{})(shadow(ok)))
	for range 3 {
		assert.Equal(t, http.StatusOK, ask("203.0.113.1"))
	}
	assert.Equal(t, map[string]int64{middleware.NoKey: 3}, s.counts())
	assert.Equal(t, 1, strings.Count(logged.String(), "ByAddressBehindSocket"))
}

func TestANamedSocketGivesEachClientItsLimit(t *testing.T) {
	captureLog(t)
	s := newService(t)
	key := middleware.ByAddressBehindSocket(netip.MustParsePrefix("10.0.0.0/8"))
	h := middleware.Limit(s.perMinute(1), middleware.LimitConfig{Key: key})(ok)
	ask := onSocket(t, h)
	assert.Equal(t, http.StatusOK, ask("203.0.113.1"))
	assert.Equal(t, http.StatusOK, ask("203.0.113.2, 10.0.0.1"))
	assert.Equal(t, http.StatusTooManyRequests, ask("198.51.100.7, 203.0.113.1"))
	assert.Equal(t, http.StatusInternalServerError, ask(""))
	assert.Equal(t, http.StatusInternalServerError, ask("203.0.113.3, unix:"))
	serve(h, get("/", "X-Forwarded-For", "203.0.113.4")) // over TCP, from a stranger
	assert.Equal(t, map[string]int64{"203.0.113.1": 1, "203.0.113.2": 1, "192.0.2.1": 1}, s.counts())
}

func TestAnUnnamedProxyIsLoggedOnce(t *testing.T) {
	key := middleware.ByAddress(netip.MustParsePrefix("10.0.0.0/8"))
	for _, tc := range []struct {
		peer, forwardedFor string
		warnings           int
	}{
		{"127.0.0.1:1", "203.0.113.1", 1},
		{"[fd00::1]:1", "203.0.113.1", 1},
		{"100.64.0.1:1", "203.0.113.1", 1},
		{"10.0.0.1:1", "203.0.113.1, 172.16.0.1", 1},
		{"", "", 1},
		{"10.0.0.1:1", "172.16.0.1", 0},
		{"192.0.2.1:1", "203.0.113.1", 0},
		{"127.0.0.1:1", "", 0},
	} {
		s := newService(t)
		for _, wrap := range []func(http.Handler) http.Handler{
			middleware.Count(s.counter, middleware.CountConfig{Key: key}),
			middleware.Limit(s.perMinute(9), middleware.LimitConfig{Key: key}),
		} {
			logged, r := captureLog(t), get("/")
			if r.RemoteAddr = tc.peer; tc.forwardedFor != "" {
				r.Header.Set("X-Forwarded-For", tc.forwardedFor)
			}
			for range 3 {
				assert.Equal(t, http.StatusOK, serve(wrap(ok), r).Code)
			}
			assert.Equal(t, tc.warnings, strings.Count(logged.String(), "WARN"), tc)
		}
	}
}

func TestAPatternThatIsNeverSeenIsLoggedOnce(t *testing.T) {
	s := newService(t)
	routing := func(pattern string, h http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle(pattern, h)
		return mux
	}
	mux := routing("/a", ok)
	copying := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { mux.ServeHTTP(w, r.WithContext(r.Context())) })
	passing := http.HandlerFunc(mux.ServeHTTP)
	count := func(h http.Handler) http.Handler {
		return middleware.Count(s.counter, middleware.CountConfig{Key: middleware.ByRoute()})(h)
	}
	limit := func(h http.Handler) http.Handler {
		return middleware.Limit(s.perMinute(1000), middleware.LimitConfig{Key: middleware.ByRoute()})(h)
	}
	for name, tc := range map[string]struct {
		h        http.Handler
		warnings int
	}{
		"Count beyond a copy":        {count(copying), 1},
		"Limit further out":          {limit(passing), 1},
		"Limit in an outer router":   {routing("/", limit(passing)), 1},
		"Count further out":          {count(passing), 0},
		"Count around the router":    {count(mux), 0},
		"Limit around the router":    {limit(mux), 0},
		"Limit around a handler":     {routing("/a", limit(ok)), 0},
		"Count where nothing routes": {count(http.NewServeMux()), 0},
	} {
		logged := captureLog(t)
		for range 15 {
			serve(tc.h, get("/unknown"))
			serve(tc.h, get("/a"))
		}
		assert.Equal(t, tc.warnings, strings.Count(logged.String(), "ByRoute cannot see"), name)
	}
}
