package middleware_test

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

// now is where the clock stands: a quarter past the second 1,000,000,000.
var now = time.Unix(1e9, 25e7)

var ok = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

// service is one Counter on its own miniredis.
type service struct {
	t       *testing.T
	redis   *miniredis.Miniredis
	counter *aggregator.Counter
}

func newService(t *testing.T) *service {
	t.Helper()
	server := miniredis.RunT(t)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	counter, err := aggregator.New(rdb, aggregator.Config{
		Name: "http", FlushInterval: time.Hour, Logger: slog.New(slog.DiscardHandler), TestClock: func() time.Time { return now },
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = counter.Close(context.Background()) // some tests take Redis away
		rdb.Close()
	})
	return &service{t, server, counter}
}

func (s *service) perMinute(most int64) *limit.Limiter {
	s.t.Helper()
	l, err := limit.New(s.counter, limit.Config{Rules: []limit.Rule{{Max: most, Window: time.Minute}}, Timeout: 30 * time.Second})
	require.NoError(s.t, err)
	return l
}

// counts returns every key's hits.
func (s *service) counts() map[string]int64 {
	s.t.Helper()
	top, err := s.counter.Top(s.t.Context(), time.Minute, 100)
	require.NoError(s.t, err)
	counts := make(map[string]int64)
	for _, entry := range top {
		counts[entry.Key] = entry.Count
	}
	return counts
}

// captureLog returns what slog.Default() writes during the test.
func captureLog(t *testing.T) *strings.Builder {
	logged := new(strings.Builder)
	log.SetOutput(logged)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	return logged
}

// get returns a request from 192.0.2.1 with headers given as names and values.
func get(target string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}
