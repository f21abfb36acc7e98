package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

// counted are the paths that tell or change counts.
var (
	writing = []string{"/v1/hits", "/v1/allow", "/v1/adjust", "/v1/reset"}
	counted = append(writing, "/v1/export", "/v1/count", "/v1/series", "/v1/top", "/v1/servers", "/v1/counters", "/v1/dashboard", "/metrics")
)

func TestHostMustBeLoopbackWithoutAToken(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	for _, host := range []string{"localhost", "LOCALHOST:80", "127.0.0.1:8080", "127.0.0.2", "[::1]", "[::1]:8080"} {
		require.Equal(t, http.StatusOK, f.do(http.MethodGet, "/v1/servers", "", "Host", host).Code, host)
	}
	for _, host := range []string{"", "site.example:8080", "localhost.site.example", "127.0.0.1.site.example", "192.0.2.1"} {
		for path, route := range f.handler.routes {
			w := f.do(route.method, path, `{"key":"k"}`, "Host", host, "Sec-Fetch-Site", "same-origin")
			requireRefusal(t, w, http.StatusForbidden, "Host")
		}
	}
	require.Zero(t, f.counter.Stats().Accepted)
}

func TestOtherOriginsNeitherReadNorWrite(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	for _, from := range [][]string{
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"},
		{"Origin", "http://localhost:3000"},
		{"Origin", "null"},
	} {
		for _, path := range counted {
			w := f.do(f.handler.routes[path].method, path, `{"key":"k"}`, from...)
			requireRefusal(t, w, http.StatusForbidden, "cross-origin")
			require.Empty(t, w.Header().Get("Access-Control-Allow-Origin"))
		}
		require.Equal(t, http.StatusOK, f.do(http.MethodGet, "/", "", from...).Code, "a link to the page")
	}
	require.Zero(t, f.counter.Stats().Accepted)

	for _, from := range [][]string{
		{"Sec-Fetch-Site", "same-origin"},
		{"Origin", "http://localhost:8080"},
		{"Content-Type", "application/x-www-form-urlencoded"}, // as curl -d sends it
	} {
		require.Equal(t, http.StatusNoContent, f.do(http.MethodPost, "/v1/hits", `{"key":"k"}`, from...).Code, from)
	}
}

func TestTokenGuardsEveryCount(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "s3cret")
	const missing, wrong = `Bearer realm="hitring"`, `Bearer realm="hitring", error="invalid_token"`
	for given, challenge := range map[string]string{
		"": missing, "s3cret": missing, "Basic s3cret": missing, "Bearer": wrong, "Bearer s3cre": wrong, "Bearer s3cret2": wrong,
	} {
		for _, path := range counted {
			w := f.do(f.handler.routes[path].method, path, `{"key":"k"}`, "Authorization", given)
			requireRefusal(t, w, http.StatusUnauthorized, "token")
			require.Equal(t, challenge, w.Header().Get("WWW-Authenticate"))
			require.NotContains(t, w.Body.String(), "s3cre")
		}
	}
	require.Zero(t, f.counter.Stats().Accepted)

	for _, given := range []string{"Bearer s3cret", "bearer  s3cret"} {
		w := f.do(http.MethodPost, "/v1/hits", `{"key":"k"}`, "Authorization", given, "Host", "counts.example")
		require.Equal(t, http.StatusNoContent, w.Code, given)
	}
}

func TestTheReadTokenOnlyReads(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	f.serve(f.counters(), Config{Token: "s3cret", ReadToken: "viewer"})
	for _, path := range counted[len(writing):] {
		asWriter := f.do(http.MethodGet, path, "", "Authorization", "Bearer s3cret")
		require.Equal(t, asWriter.Code, f.do(http.MethodGet, path, "", "Authorization", "Bearer viewer").Code, path)
		require.Equal(t, http.StatusUnauthorized, f.do(http.MethodGet, path, "", "Authorization", "Bearer viewe").Code, path)
	}
	for _, path := range writing {
		w := f.do(http.MethodPost, path, `{"key":"k"}`, "Authorization", "Bearer viewer")
		requireRefusal(t, w, http.StatusForbidden, "only reads")
		require.Contains(t, w.Header().Get("WWW-Authenticate"), `error="insufficient_scope"`)
	}
	require.Zero(t, f.counter.Stats().Accepted)
}

func TestPublicPathsAreTypedAndConfined(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "s3cret")
	for path, route := range f.handler.routes {
		require.Equal(t, strings.HasPrefix(path, "/v1/") || path == "/metrics", !route.public, path)
		if !route.public {
			continue
		}
		w := f.do(http.MethodHead, path, "")
		require.Equal(t, http.StatusOK, w.Code, path)
		require.NotEmpty(t, w.Header().Get("Content-Type"), path)
		require.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"), path)
		require.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'", path)
		require.NotContains(t, w.Header().Get("Content-Security-Policy"), "unsafe", path)
	}
}
