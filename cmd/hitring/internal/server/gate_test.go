package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
)

func TestTheGatePassesThenRefuses(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	w := f.do(http.MethodGet, "/v1/gate?rules=1/1m", "", forwardedFor, "192.0.2.1")
	require.Equal(t, http.StatusNoContent, w.Code)
	require.Equal(t, "1", w.Header().Get("X-RateLimit-Limit"))
	require.Equal(t, "no-store", w.Header().Get("Cache-Control"))
	for query, status := range map[string]int{"": http.StatusTooManyRequests, "&status=403": http.StatusForbidden} {
		w = f.do(http.MethodGet, "/v1/gate?rules=1/1m"+query, "", forwardedFor, "192.0.2.1")
		require.Equal(t, status, w.Code)
		require.Equal(t, "60", w.Header().Get("Retry-After"))
	}
}

func TestTheGatesKey(t *testing.T) {
	for _, c := range []struct{ query, header, value, key string }{
		{"", forwardedFor, "198.51.100.7, 192.0.2.1", "192.0.2.1"},
		{"", forwardedFor, "2001:db8::1:2", "2001:db8::/64"},
		{"&trust=10.0.0.0/8,+172.16.0.0/12", forwardedFor, "198.51.100.7, 192.0.2.1, 10.1.1.1", "192.0.2.1"},
		{"&trust=10.0.0.0/8", forwardedFor, "198.51.100.7, 192.0.2.1", "192.0.2.1"},
		{"&scope=login", forwardedFor, "192.0.2.1", "login|192.0.2.1"},
		{"&header=x-user", "X-User", "ann", "ann"},
		{"&header=X-User", "X-Other", "ann", "(none)"},
	} {
		f := newFixture(t, aggregator.Config{}, "")
		require.Equal(t, http.StatusNoContent, f.do(http.MethodGet, "/v1/gate?rules=5/1m"+c.query, "", c.header, c.value).Code, c)
		require.Equal(t, []entry{{Key: c.key, Count: 1}}, decoded[topBody](t, f.get("/v1/top?window=1m"), http.StatusOK).Top, c)
	}
}

func TestOnlyTheQueryOpensTheGate(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	f.serve(f.counters(), Config{Token: "s3cret", ReadToken: "viewer", GateToken: "porter"})
	visitor := []string{forwardedFor, "192.0.2.1", "Host", "shop.example", "Origin", "https://else.example", "Sec-Fetch-Site", "cross-site", "Authorization", "Bearer theirs"}
	require.Equal(t, http.StatusNoContent, f.do(http.MethodGet, "/v1/gate?rules=9/1m&token=porter", "", visitor...).Code)
	for _, query := range []string{"", "&token=", "&token=porte", "&token=s3cret", "&token=viewer"} {
		for _, bearer := range []string{"porter", "s3cret"} {
			w := f.do(http.MethodGet, "/v1/gate?rules=9/1m"+query, "", forwardedFor, "192.0.2.1", "Authorization", "Bearer "+bearer)
			requireRefusal(t, w, http.StatusUnauthorized, "HITRING_GATE_TOKEN")
		}
	}
	require.Equal(t, http.StatusUnauthorized, f.do(http.MethodGet, "/v1/servers", "", "Authorization", "Bearer porter").Code)

	f.serve(f.counters(), Config{Token: "s3cret"})
	require.Equal(t, http.StatusUnauthorized, f.do(http.MethodGet, "/v1/gate?rules=9/1m&token=", "", forwardedFor, "192.0.2.1").Code)
	require.EqualValues(t, 1, f.counter.Stats().Accepted)
}

func TestWithoutATokenAProxyPassesAndAPageDoesNot(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	const target = "/v1/gate?rules=9/1m&header=X-User"
	require.Equal(t, http.StatusNoContent, f.do(http.MethodGet, target, "", forwardedFor, "192.0.2.1", "Sec-Fetch-Site", "cross-site").Code)
	requireRefusal(t, f.do(http.MethodGet, target, "", "Sec-Fetch-Site", "cross-site"), http.StatusForbidden, "cross-origin")
	requireRefusal(t, f.do(http.MethodGet, target, "", forwardedFor, "192.0.2.1", "Host", "rebound.example"), http.StatusForbidden, "Host")
}

func TestBadGateNamesItsParameter(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	for query, cause := range map[string]string{
		"":                                     "rules is missing",
		"rules=5":                              `"rules": `,
		"rules=5/1m&rules=9/1m":                "given 2 times",
		"rules=5/1m&key=k":                     `unknown parameter "key"`,
		"rules=5/1m":                           "X-Forwarded-For is missing",
		"rules=5/1m&status=200":                "status is 429 or 403",
		"rules=5/1m&header=X-A,X-B":            "header is the name",
		"rules=5/1m&trust=10.0.0.1":            "trust is a list",
		"rules=5/1m&trust=::ffff:10.0.0.0/104": "trust is a list",
		"rules=5/1m&trust=10.0.0.0/8&header=A": "does not go with header",
		"rules=5/1m" + strings.Repeat("+", maxRulesBytes): "at most 2048 bytes",
	} {
		requireRefusal(t, f.get("/v1/gate?"+query), http.StatusBadRequest, cause)
	}
	require.Zero(t, f.counter.Stats().Accepted)
}
