package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
)

type decisionBody struct {
	Allowed, Degraded bool
	Remaining         int64
	RetryAfter        float64 `json:"retry_after_seconds"`
	Rule, Ticket      string
	Asks              []decisionBody
}

func (f *fixture) allow(body string) decisionBody {
	f.t.Helper()
	return decoded[decisionBody](f.t, f.do(http.MethodPost, "/v1/allow", body), http.StatusOK)
}

func (f *fixture) adjust(ticket string, n int) *httptest.ResponseRecorder {
	return f.do(http.MethodPost, "/v1/adjust", fmt.Sprintf(`{"ticket":%q,"n":%d}`, ticket, n))
}

func (f *fixture) count(query string) int64 {
	f.t.Helper()
	return decoded[countBody](f.t, f.get("/v1/count?"+query), http.StatusOK).Count
}

func TestAllowAdmitsThenRefuses(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	d := f.allow("\ufeff" + `{"key": "ann", "rules": "100/h; 3 per Minute\r\n", "n": 2}` + "\r\n")
	require.Equal(t, decisionBody{Allowed: true, Remaining: 1, Rule: "3/1m", Ticket: d.Ticket}, d)
	require.NotEmpty(t, d.Ticket)
	f.advance(10 * time.Second)
	require.JSONEq(t, `{"allowed":false,"remaining":1,"retry_after_seconds":50,"reset_at":"2026-05-04T12:01:00Z","rule":"3/1m","degraded":false}`,
		f.do(http.MethodPost, "/v1/allow", `{"key":"ann","rules":"3/1m","n":2}`).Body.String())
	require.True(t, f.allow(`{"key":"ann","rules":"3/1m","n":0}`).Allowed)
	require.EqualValues(t, 2, f.count("key=ann&window=1m"))
	require.Contains(t, f.get("/metrics").Body.String(), `hitring_decisions_total{degraded="false",limiter="web",outcome="refused"} 1`)

	require.Equal(t, http.StatusNoContent, f.do(http.MethodPost, "/v1/reset", `{"key":"ann"}`).Code)
	require.True(t, f.allow(`{"key":"ann","rules":"3/1m","n":3}`).Allowed)
}

func TestAnArrayPassesWholeOrNotAtAll(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	f.serve(Counters{Named: []*aggregator.Counter{f.counter, f.join(aggregator.Config{Name: "tokens"})}}, Config{})
	const asks = `[{"key":"ann","rules":"10/1m"}, {"key":"ann","rules":"100/1m","n":60,"counter":"tokens"}]`
	d := f.allow(asks)
	require.True(t, d.Allowed)
	require.Equal(t, []int64{9, 9, 40}, []int64{d.Remaining, d.Asks[0].Remaining, d.Asks[1].Remaining})

	refused := f.allow(asks)
	require.Equal(t, "100/1m", refused.Rule)
	for _, each := range append(refused.Asks, refused) {
		require.False(t, each.Allowed)
		require.Empty(t, each.Ticket)
	}
	require.Equal(t, http.StatusNoContent, f.adjust(d.Asks[1].Ticket, 25).Code)
	require.EqualValues(t, 1, f.count("key=ann&window=1m"))
	require.EqualValues(t, 25, f.count("key=ann&window=1m&counter=tokens"))
}

func TestAsksForOneKeyShareTheirHitsAndTicket(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	d := f.allow(`[{"key":"ann","rules":"10/1m","n":4}, {"key":"ann","rules":"5/1h","n":4,"counter":"web"}]`)
	require.Equal(t, d.Asks[0], d.Asks[1])
	require.Equal(t, "5/1h", d.Rule)
	require.EqualValues(t, 4, f.count("key=ann&window=1m"))
}

func TestAnotherServerAdjustsOnce(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	ticket := f.allow(`{"key":"ann","rules":"100/1m","n":50}`).Ticket
	f.advance(30 * time.Second)
	f.counter = f.join(aggregator.Config{})
	f.serve(f.counters(), Config{})
	for range 2 {
		require.Equal(t, http.StatusNoContent, f.adjust(ticket, 20).Code)
		require.EqualValues(t, 20, f.count("key=ann&window=1m"))
	}
	require.Zero(t, f.count("key=ann&window=10s"), "the cost stays in its slot")
	requireRefusal(t, f.adjust(ticket, 0), http.StatusConflict, "for a cost of 20")
	requireRefusal(t, f.adjust("x"+ticket, 0), http.StatusBadRequest, `"ticket"`)
	f.redis.FastForward(2 * time.Minute)
	requireRefusal(t, f.adjust(ticket, 20), http.StatusGone, "expired")
}

func TestBadAskNamesItsFieldAndCountsNothing(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	const good = `{"key":"k","rules":"5/1m"}`
	for _, c := range [][3]string{
		{"allow", ``, "the body is empty"},
		{"allow", `[]`, "the array is empty"},
		{"allow", `{"rules":"5/1m"}`, `"key" is missing`},
		{"allow", `{"key":"k"}`, `"rules" is missing`},
		{"allow", `{"key":"","rules":"5/1m"}`, `"key" has 1 to 1024 bytes`},
		{"allow", `{"key":7,"rules":"5/1m"}`, `"key" is a string`},
		{"allow", `{"key":"k","rules":["5/1m"]}`, `"rules" is a string`},
		{"allow", `{"key":"k","rules":"5/1M"}`, `"rules": `},
		{"allow", `{"key":"k","rules":"5/2h"}`, `"rules": `},
		{"allow", `{"key":"k","rules":"` + strings.Repeat("5/1m,", maxRules+1) + `"}`, "at most 16 rules"},
		{"allow", `{"key":"k","rules":"5/1m` + strings.Repeat(" ", maxRulesBytes) + `"}`, `"rules" has 1 to 2048 bytes`},
		{"allow", `{"key":"k","rules":"5/1m","n":-1}`, `"n" is a number`},
		{"allow", `{"key":"k","rules":"5/1m","n":6}`, `"n" is more than the rule 5/1m`},
		{"allow", `{"key":"k","rules":"5/1m","counter":null}`, `"counter" is a string`},
		{"allow", `{"key":"k","rules":"5/1m","cost":2}`, `unknown field "cost"`},
		{"allow?counter=web", good, "takes no query"},
		{"allow", `[` + good + `,{"key":"j","rules":"x"}]`, `ask 2: "rules"`},
		{"allow", `[` + good + `,{"key":"j","rules":"2/1m","n":3}]`, `"n" is more than the rule 2/1m`},
		{"allow", `[` + good + `,{"key":"k","rules":"9/1h","n":2}]`, `ask 2: "n" is 2, and 1`},
		{"adjust", `{"ticket":"x"}`, `"n" is missing`},
		{"adjust", `[{"ticket":"x","n":1}]`, "is an object"},
		{"reset", `{}`, `either the field "key"`},
		{"reset", `{"key":"k","match":"k"}`, `either the field "key"`},
		{"reset", `{"match":""}`, `"match" has 1 to`},
	} {
		t.Run(c[2], func(t *testing.T) {
			requireRefusal(t, f.do(http.MethodPost, "/v1/"+c[0], c[1]), http.StatusBadRequest, c[2])
		})
	}
	requireRefusal(t, f.do(http.MethodPost, "/v1/allow", "["+strings.Repeat(good+",", limit.MaxAsks)+good+"]"), http.StatusRequestEntityTooLarge, "at most 32 asks")
	requireRefusal(t, f.do(http.MethodPost, "/v1/allow", `{"key":"k","rules":"5/1m","counter":"new"}`), http.StatusNotFound, "no counter")
	require.Zero(t, f.count("all=true&window=1m"))
}

func TestResetByPrefix(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	f.hit(`[{"key":"a:1"},{"key":"a:2"},{"key":"ab","n":5}]`)
	require.Equal(t, http.StatusNoContent, f.do(http.MethodPost, "/v1/reset", `{"match":"a:","counter":"web"}`).Code)
	require.EqualValues(t, 5, f.count("match=a&window=1m"))
}

func TestOnOutageDecidesWhileRedisIsAway(t *testing.T) {
	for policy, want := range map[limit.Policy]int{limit.Share: 2, limit.Admit: 5, limit.Deny: 0} {
		f := newFixture(t, aggregator.Config{}, "")
		f.serve(f.counters(), Config{OnOutage: policy})
		const ask = `{"key":"k","rules":"3/1m"}`
		require.True(t, f.allow(ask).Allowed)
		f.redis.SetError("LOADING Redis is loading the dataset in memory")
		admitted := 0
		for range 5 {
			f.advance(time.Second) // or memory would refuse without trying Redis
			d := f.allow(ask)
			if d.Allowed {
				admitted++
				require.True(t, d.Degraded)
			}
		}
		require.Equal(t, want, admitted, policy)
	}
}

func TestLimitersAreBoundedAndForgetNoCount(t *testing.T) {
	f := newFixture(t, aggregator.Config{}, "")
	c, err := newCatalog(f.counters(), prometheus.NewRegistry())
	require.NoError(t, err)
	l := newLimits(c, Config{LimitTimeout: time.Minute})
	allowed := func() bool {
		limiter, err := l.limiter(c.named[0], "1/1m")
		require.NoError(t, err)
		d, err := limiter.Allow(t.Context(), "k", 1)
		require.NoError(t, err)
		return d.Allowed
	}
	require.True(t, allowed())
	for i := range maxLimiters + 100 {
		_, err := l.limiter(c.named[0], fmt.Sprint(i, "/1h"))
		require.NoError(t, err)
	}
	require.Len(t, l.limiters.values, maxLimiters)
	clear(l.limiters.values)
	require.False(t, allowed())
}
