package bench

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/RussellLuo/slidingwindow"
	"github.com/go-chi/httprate"
	"github.com/go-redis/redis_rate/v10"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

func BenchmarkFromMemory(b *testing.B) {
	ctx, rdb, keys := b.Context(), quietRedis(b).Client(), keysOf(1024, 12)
	ours := func(name string, cfg limit.Config, want bool) work {
		l := must(limit.New(newCounter(b, rdb, aggregator.Config{Name: name}), cfg))
		for _, key := range keys {
			must(l.Allow(ctx, key, 1))
		}
		return repeat(func(i int) {
			if d, err := l.Allow(ctx, keys[i&1023], 1); err != nil || d.Allowed != want || d.Degraded {
				panic("a wrong decision")
			}
		})
	}
	slack := roomy
	slack.Slack = 0.05
	// It has no keys, so each key gets a limiter, and finding it is not timed.
	windows := make([]*slidingwindow.Limiter, len(keys))
	for i := range windows {
		windows[i], _ = slidingwindow.NewLimiter(time.Minute, plenty, func() (slidingwindow.Window, slidingwindow.StopFunc) {
			return slidingwindow.NewLocalWindow()
		})
	}
	costs := lap(ours("slack", slack, true), func(n int) {
		for i := range n {
			windows[i&1023].Allow()
		}
	})
	exact := sprint(onKeys(1, keys, theyAdmit(ctx, rdb, "slack", keys, theirRoomy)))[0]
	compare("Allow, Slack 0.05", costs[0].ns, theirLimiter, exact.ns, "ns", 50)
	compare("Allow, Slack 0.05", costs[0].ns, "slidingwindow", costs[1].ns, "ns", 1)

	full := limit.Config{Rules: []limit.Rule{{Max: 1, Window: time.Minute}}}
	costs = lap(ours("over", full, false), onKeys(1, keys, theyAdmit(ctx, rdb, "over", keys, redis_rate.PerMinute(1))))
	compare("Allow, refusing a key that is over", costs[0].ns, theirLimiter, costs[1].ns, "ns", 100)
}

// sink is a ResponseWriter that costs nothing.
type sink struct{ header http.Header }

func (s sink) Header() http.Header       { return s.header }
func (sink) Write(p []byte) (int, error) { return len(p), nil }
func (sink) WriteHeader(int)             {}

// byAddress is the key that httprate's manual gives for a server with no proxy.
func byAddress(r *http.Request) (string, error) {
	host, _, err := net.SplitHostPort(r.RemoteAddr)
	return httprate.CanonicalizeIP(host), err
}

func BenchmarkMiddleware(b *testing.B) {
	requests := make([]*http.Request, 1024)
	for i := range requests {
		requests[i] = httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/", nil)
		requests[i].RemoteAddr = "192.0." + strconv.Itoa(i/256) + "." + strconv.Itoa(i%256) + ":4321" // only a label
	}
	empty := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	serve := func(h http.Handler) work {
		w := sink{http.Header{}}
		return repeat(func(i int) {
			clear(w.header)
			h.ServeHTTP(w, requests[i&1023])
		})
	}
	rdb := quietRedis(b).Client()
	limiter := must(limit.New(newCounter(b, rdb, aggregator.Config{Name: "limit"}),
		limit.Config{Rules: []limit.Rule{{Max: plenty, Window: time.Minute}}, Slack: 0.05}))
	costs := lap(
		serve(empty),
		serve(httprate.LimitBy(plenty, time.Minute, byAddress)(empty)),
		serve(middleware.Count(newCounter(b, rdb, aggregator.Config{Name: "count"}), middleware.CountConfig{})(empty)),
		serve(middleware.Limit(limiter, middleware.LimitConfig{})(empty)),
	)
	theirs := costs[1].ns - costs[0].ns
	compare("Counting middleware, added to a request", costs[2].ns-costs[0].ns, "httprate", theirs, "ns", 2)
	compare("Limiting middleware with Slack, added to a request", costs[3].ns-costs[0].ns, "httprate, one process", theirs, "ns", 0)
	note("Allocations a request: counting middleware %.2f, limiting %.2f, httprate %.2f.", costs[2].allocs, costs[3].allocs, costs[1].allocs)
}
