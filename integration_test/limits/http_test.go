package limits

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/go-chi/chi/v5"
	chimiddleware "github.com/go-chi/chi/v5/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
	"github.com/hitring/hitring/middleware"
)

var ok = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

// get sends a request from peer to one of the servers, behind a default Limit.
func (f *fleet) get(server int, peer string, header http.Header) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr, r.Header = peer, header
	middleware.Limit(f.servers[server%len(f.servers)].Limiter, middleware.LimitConfig{})(ok).ServeHTTP(w, r)
	return w
}

func retryAfter(t *testing.T, b backend) {
	f := newFleet(t, b, 3, perMinute(10))
	calls := 0
	at := func(d time.Duration) *httptest.ResponseRecorder {
		f.clock.Set(epoch.Add(d))
		calls++
		return f.get(calls, "192.0.2.1:1", nil)
	}
	refused := func(d time.Duration, wait int) {
		w := at(d)
		require.Equal(t, http.StatusTooManyRequests, w.Code, "at %v", d)
		require.Equal(t, strconv.Itoa(wait), w.Header().Get("Retry-After"), "at %v", d)
		require.Equal(t, fmt.Sprint(epoch.Unix()+60), w.Header().Get("X-RateLimit-Reset"), "at %v", d)
	}
	for i := range time.Duration(10) {
		require.Equal(t, http.StatusOK, at(2*i*time.Second).Code)
	}
	for second := 20; second < 60; second++ {
		refused(time.Duration(second)*time.Second, 60-second)
	}
	refused(59100*time.Millisecond, 1)
	assert.Equal(t, http.StatusOK, at(time.Minute).Code)
}

func clientAddresses(t *testing.T, b backend) {
	f := newFleet(t, b, 2, perMinute(5))
	for name, peer := range map[string]func(i int) string{
		"one peer":         func(int) string { return "192.0.2.1:1" },
		"many ports":       func(i int) string { return fmt.Sprint("192.0.2.2:", 1000+i) },
		"one IPv6 /64":     func(i int) string { return fmt.Sprintf("[2001:db8:0:1:%x::%x]:1", i, i) },
		"the /64 after it": func(i int) string { return fmt.Sprintf("[2001:db8:0:2::%x]:1", i) },
	} {
		passed := 0
		for i := range 20 {
			if f.get(i, peer(i), http.Header{"X-Forwarded-For": {fmt.Sprint("203.0.113.", i)}}).Code == http.StatusOK {
				passed++
			}
		}
		assert.Equal(t, 5, passed, name)
	}
}

func streamsAndUpgrades(t *testing.T, b backend) {
	routes, clients := newFleet(t, b, 1, perMinute(10)), newFleet(t, b, 1, perMinute(10))
	mux := http.NewServeMux()
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: first\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "Upgrade")
		w.Header().Set("Upgrade", "echo")
		w.WriteHeader(http.StatusSwitchingProtocols)
		if conn, buffered, err := w.(http.Hijacker).Hijack(); assert.NoError(t, err) {
			defer conn.Close()
			_, _ = io.Copy(conn, buffered) // until the client hangs up
		}
	})
	counted := middleware.Count(routes.servers[0].counter, middleware.CountConfig{Key: middleware.ByRoute()})
	limited := middleware.Limit(clients.servers[0].Limiter, middleware.LimitConfig{})
	site := httptest.NewServer(counted(limited(mux)))
	defer site.Close()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	request := func(path string, header http.Header) *http.Request {
		r, err := http.NewRequestWithContext(ctx, http.MethodGet, site.URL+path, nil)
		require.NoError(t, err)
		r.Header = header
		return r
	}
	firstLine := func(r io.Reader) string {
		line, err := bufio.NewReader(r).ReadString('\n')
		require.NoError(t, err)
		return line
	}

	events, err := site.Client().Do(request("/events", http.Header{}))
	require.NoError(t, err)
	defer events.Body.Close()
	assert.Equal(t, "data: first\n", firstLine(events.Body))

	echo, err := site.Client().Do(request("/echo", http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}))
	require.NoError(t, err)
	defer echo.Body.Close()
	require.Equal(t, http.StatusSwitchingProtocols, echo.StatusCode)
	fmt.Fprintln(echo.Body.(io.Writer), "ping")
	assert.Equal(t, "ping\n", firstLine(echo.Body))
}

func TestRoutesWithChi(t *testing.T) {
	b := single(t, miniredis.RunT(t).Addr())
	counted := func(s *server, key middleware.Key) func(http.Handler) http.Handler {
		return middleware.Count(s.counter, middleware.CountConfig{Key: key})
	}
	limited := func(s *server, key middleware.Key) func(http.Handler) http.Handler {
		return middleware.Limit(s.Limiter, middleware.LimitConfig{Key: key})
	}
	asking := func(router *chi.Mux) middleware.Key {
		return middleware.ByFunc(func(r *http.Request) string {
			return router.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path))
		})
	}
	type chain = chi.Middlewares
	for name, place := range map[string]func(*server, *chi.Mux) (use, with chain){
		"Count in Use":  func(s *server, _ *chi.Mux) (_, _ chain) { return chain{counted(s, middleware.ByRoute())}, nil },
		"Count in With": func(s *server, _ *chi.Mux) (_, _ chain) { return nil, chain{counted(s, middleware.ByRoute())} },
		"Limit in With": func(s *server, _ *chi.Mux) (_, _ chain) { return nil, chain{limited(s, middleware.ByRoute())} },
		"Limit in Use":  func(s *server, m *chi.Mux) (_, _ chain) { return chain{limited(s, asking(m))}, nil },
		"Count before a copy of the request": func(s *server, m *chi.Mux) (_, _ chain) {
			return chain{counted(s, asking(m)), chimiddleware.RequestID}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, router := newFleet(t, b, 1, perMinute(10)).servers[0], chi.NewRouter()
			use, with := place(s, router)
			router.Use(use...)
			router.With(with...).Get("/health", ok)
			router.Route("/api", func(api chi.Router) { api.With(with...).Get("/users/{id}", ok) })
			for _, path := range []string{"/api/users/1", "/api/users/a%2Fb", "/health"} {
				router.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
			}
			top, err := s.counter.Top(t.Context(), time.Minute, 10)
			require.NoError(t, err)
			assert.Equal(t, []aggregator.Entry{{Key: "/api/users/{id}", Count: 2}, {Key: "/health", Count: 1}}, top)
		})
	}
}
