package server

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/cmd/hitring/internal/ticket"
)

// noon is when every test begins: 1777896000 in Unix seconds.
var noon = time.Date(2026, time.May, 4, 12, 0, 0, 0, time.UTC)

var quiet = slog.New(slog.DiscardHandler)

// fixture is a handler on a Counter that flushes and ages only when told to.
type fixture struct {
	t       *testing.T
	redis   *miniredis.Miniredis
	rdb     *redis.Client
	elapsed atomic.Int64
	counter *aggregator.Counter
	handler *handler
}

func newFixture(t *testing.T, cfg aggregator.Config, token string) *fixture {
	t.Helper()
	f := &fixture{t: t, redis: miniredis.RunT(t)}
	f.rdb = redis.NewClient(&redis.Options{Addr: f.redis.Addr(), MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() { _ = f.rdb.Close() })
	f.counter = f.join(cfg)
	f.serve(f.counters(), Config{Token: token})
	return f
}

func (f *fixture) counters() Counters { return Counters{Named: []*aggregator.Counter{f.counter}} }

// serve replaces the handler.
func (f *fixture) serve(counters Counters, cfg Config) {
	f.t.Helper()
	var err error
	cfg.Logger, cfg.LimitTimeout, cfg.Tickets = quiet, time.Minute, ticket.NewBook(f.rdb, "", time.Minute, quiet)
	f.t.Cleanup(cfg.Tickets.Close)
	f.handler, err = newHandler(counters, cfg)
	require.NoError(f.t, err)
}

// join adds a server to the counter.
func (f *fixture) join(cfg aggregator.Config) *aggregator.Counter {
	f.t.Helper()
	cfg.Name, cfg.FlushInterval, cfg.Logger = cmp.Or(cfg.Name, "web"), 24*time.Hour, quiet
	cfg.TestClock = func() time.Time { return noon.Add(time.Duration(f.elapsed.Load())) }
	c, err := aggregator.New(f.rdb, cfg)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = c.Close(context.Background()) }) // some tests end with Redis away
	require.NoError(f.t, c.Flush(f.t.Context()))
	return c
}

func (f *fixture) advance(d time.Duration) { f.elapsed.Add(int64(d)) }

func (f *fixture) flush() { require.NoError(f.t, f.counter.Flush(f.t.Context())) }

// do hands a request straight to the handler. Headers come as name, value, ...
func (f *fixture) do(method, target, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Host = "localhost:8080"
	for i := 0; i < len(headers); i += 2 {
		if headers[i] == "Host" {
			r.Host = headers[i+1]
		} else {
			r.Header.Set(headers[i], headers[i+1])
		}
	}
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, r)
	return w
}

func (f *fixture) get(target string) *httptest.ResponseRecorder {
	return f.do(http.MethodGet, target, "")
}

func (f *fixture) post(body string) *httptest.ResponseRecorder {
	return f.do(http.MethodPost, "/v1/hits", body)
}

func (f *fixture) hit(body string) {
	f.t.Helper()
	w := f.post(body)
	require.Equal(f.t, http.StatusNoContent, w.Code, w.Body.String())
}

func decoded[T any](t *testing.T, w *httptest.ResponseRecorder, status int) (body T) {
	t.Helper()
	require.Equal(t, status, w.Code, w.Body.String())
	require.Equal(t, "application/json", w.Header().Get("Content-Type"))
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &body))
	return body
}

func requireRefusal(t *testing.T, w *httptest.ResponseRecorder, status int, cause string) {
	t.Helper()
	require.Contains(t, decoded[errorBody](t, w, status).Error, cause)
}
