package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func TestQueries(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	f.hit(`[{"key":"a+b &c","n":5},{"key":"z","n":2}]`)
	f.advance(3 * time.Second)
	f.hit(`{"key":"z"}`)
	f.counter.Hit("\xff")
	f.flush()

	for target, want := range map[string]string{
		"/v1/count?key=a%2Bb+%26c&window=1m": `{"count":5}`,
		"/v1/count?key=%FF&window=1h":        `{"count":1}`,
		"/v1/count?key=z&window=3s":          `{"count":1}`,
		"/v1/count?key=unseen&window=1m":     `{"count":0}`,
		"/v1/count?all=true&window=90s":      `{"count":9}`,
		"/v1/series?key=z&window=4s&step=2s": `{"step_seconds":2,"points":[
			{"time":"2026-05-04T12:00:00Z","count":2,"partial":false},
			{"time":"2026-05-04T12:00:02Z","count":1,"partial":true}]}`,
		"/v1/series?all=true&window=1s": `{"step_seconds":1,"points":[{"time":"2026-05-04T12:00:03Z","count":2,"partial":true}]}`,
		"/v1/top?window=1m&n=1":         `{"top":[{"key":"a+b &c","count":5}]}`,
		"/v1/top?window=1s":             `{"top":[{"key":"z","count":1},{"key":"\ufffd","key_base64":"/w==","count":1}]}`,
		"/healthz?from=probe":           `{"status":"ok"}`,
	} {
		require.JSONEq(t, want, f.get(target).Body.String(), target)
	}
	servers := decoded[serversBody](t, f.get("/v1/servers"), http.StatusOK).Servers
	require.Len(t, servers, 1)
	require.True(t, servers[0].Self && servers[0].Live)
	require.Equal(t, noon.Add(3*time.Second), servers[0].Flushed)
	require.Regexp(t, `(?m)^hitring_\w*accepted\w*\{.*\} 9$`, f.get("/metrics").Body.String())
}

func TestBadQueryNamesItsCause(t *testing.T) {
	f := newFixture(t, aggregator.Config{Retention: day}, "")
	for status, cases := range map[int]map[string]string{
		http.StatusBadRequest: {
			"/v1/count?window=1m":                "either key",
			"/v1/count?key=k&all=true&window=1m": "either key",
			"/v1/count?all=false&window=1m":      "either key",
			"/v1/count?key=&window=1m":           "key is empty",
			"/v1/count?key=a&key=b&window=1m":    "given 2 times",
			"/v1/count?key=a&b&window=1m":        `unknown parameter "b"`,
			"/v1/count?key=100%&window=1m":       "percent-encoded",
			"/v1/count?key=k":                    "window is missing",
			"/v1/count?key=k&window=60":          "without a unit",
			"/v1/count?key=k&window=1.5s":        "multiple of the Resolution",
			"/v1/count?key=k&window=2d":          "Retention",
			"/v1/series?key=k&window=1m&step=2m": "the step",
			"/v1/series?key=k&window=1m&step=0s": "above zero",
			"/v1/top?window=1m&n=0":              "from 1 to",
			"/v1/top?window=1m&n=ten":            "from 1 to",
			"/v1/servers?window=1m":              "takes counter",
			"/v1/dashboard?window=7m":            "1m, 5m, 15m, 1h, 6h, 1d",
			"/v1/series?key=k&window=1d&step=1s": "at most 10000 steps",
			"/v1/top?window=1m&n=10001":          "at most 10000",
		},
		http.StatusNotFound:         {"/v1/counts": "/v1/count, ", "/assets/": "nothing at"},
		http.StatusMethodNotAllowed: {"/v1/hits": "takes POST"},
	} {
		for target, cause := range cases {
			t.Run(target, func(t *testing.T) { requireRefusal(t, f.get(target), status, cause) })
		}
	}
}

func TestAllowNamesEveryMethodThatWorks(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	require.Equal(t, "GET, HEAD", f.do(http.MethodPost, "/v1/count", "").Header().Get("Allow"))
	require.Equal(t, "POST", f.do(http.MethodHead, "/v1/hits", "").Header().Get("Allow"))
}

func TestALongTargetIs414(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	require.Equal(t, http.StatusOK, f.get("/v1/count?window=1m&key="+strings.Repeat("%20", aggregator.MaxKey)).Code)
	requireRefusal(t, f.get("/v1/count?window=1m&key="+strings.Repeat("k", 16<<10)), http.StatusRequestURITooLong, "16 KiB")
}

func TestRedisAwayIsNeverAZero(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	f.redis.SetError("ERR private detail")
	for _, target := range []string{"/v1/count?key=k&window=1m", "/v1/series?key=k&window=1m", "/v1/top?window=1m", "/v1/servers", "/v1/dashboard"} {
		requireRefusal(t, f.get(target), http.StatusServiceUnavailable, "private detail")
	}
	require.NotContains(t, decoded[errorBody](t, f.get("/healthz"), http.StatusServiceUnavailable).Error, "private detail")
	requireRefusal(t, f.get("/readyz"), http.StatusServiceUnavailable, "cannot read")
	require.Equal(t, http.StatusOK, f.get("/livez").Code)
	require.Equal(t, http.StatusOK, f.get("/metrics").Code)
	require.Equal(t, http.StatusOK, f.get("/").Code)
}
