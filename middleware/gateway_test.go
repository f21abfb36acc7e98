package middleware_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

// A gateway with two plans. Each limits a user's requests and tokens, and the
// tokens of the user's organisation, which also has a quota for the month.
func ExampleLimitAll() {
	rdb := redis.NewClient(&redis.Options{Addr: must(miniredis.Run()).Addr()})
	counter := must(aggregator.New(rdb, aggregator.Config{Name: "gateway", Retention: 32 * 24 * time.Hour}))
	defer counter.Close(context.Background())

	limiter := func(rules string) *limit.Limiter {
		return must(limit.New(counter, limit.Config{Rules: must(limit.ParseRules(rules))}))
	}
	type plan struct{ requests, tokens, org *limit.Limiter }
	free := plan{limiter("2/min"), limiter("1000/min"), limiter("5000/min, 1500/calendar-month")}
	paid := plan{limiter("600/min"), limiter("90000/min"), limiter("400000/min, 50000000/calendar-month@Asia/Kolkata")}
	plans := map[string]plan{"hobby": free, "acme": paid}

	const estimate = 100                                                 // tokens
	user, org := middleware.ByHeader("User"), middleware.ByHeader("Org") // set by whatever authenticates
	limited := middleware.LimitAll(func(r *http.Request) []limit.Ask {
		p := plans[org.Of(r)]
		return []limit.Ask{
			{Limiter: p.requests, Key: "requests:" + user.Of(r), N: 1},
			{Limiter: p.tokens, Key: "tokens:" + user.Of(r), N: estimate},
			{Limiter: p.org, Key: "org:" + org.Of(r), N: estimate},
		}
	}, middleware.LimitConfig{})

	gateway := limited(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		const used = 500 // as the model reports
		p, ds := plans[org.Of(r)], middleware.Decisions(r)
		_ = p.tokens.Adjust(ds[1], used)
		_ = p.org.Adjust(ds[2], used)
	}))

	for _, who := range [][2]string{{"a", "hobby"}, {"a", "hobby"}, {"a", "hobby"}, {"b", "hobby"}, {"c", "hobby"}, {"d", "acme"}} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
		r.Header = http.Header{"User": {who[0]}, "Org": {who[1]}}
		gateway.ServeHTTP(w, r)
		fmt.Println(who, w.Code)
	}
	// Output:
	// [a hobby] 200
	// [a hobby] 200
	// [a hobby] 429
	// [b hobby] 200
	// [c hobby] 429
	// [d acme] 200
}
