package middleware_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/limit"
	"github.com/hitring/hitring/middleware"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Count all requests by route, and limit each client. The clock stands still
// for a fixed output; a real service passes no TestClock.
func Example() {
	ctx, server := context.Background(), must(miniredis.Run())
	defer server.Close()
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer rdb.Close()
	clock := func() time.Time { return time.Unix(1e9, 0) }

	routes := must(aggregator.New(rdb, aggregator.Config{Name: "routes", TestClock: clock}))
	defer routes.Close(ctx)
	clients := must(aggregator.New(rdb, aggregator.Config{Name: "clients", TestClock: clock}))
	defer clients.Close(ctx)
	limiter := must(limit.New(clients, limit.Config{Rules: []limit.Rule{{Max: 2, Window: time.Minute}}, Timeout: 10 * time.Second}))

	counted := middleware.Count(routes, middleware.CountConfig{Key: middleware.ByRoute()})
	limited := middleware.Limit(limiter, middleware.LimitConfig{})
	mux := http.NewServeMux()
	mux.Handle("GET /users/{id}", limited(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	})))
	handler := counted(mux)

	for _, path := range []string{"/users/1", "/users/2", "/users/3"} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Printf("%d, remaining %s, retry after %q\n", w.Code, w.Header().Get("X-RateLimit-Remaining"), w.Header().Get("Retry-After"))
	}
	fmt.Println(must(routes.Top(ctx, time.Minute, 10)))
	// Output:
	// 200, remaining 1, retry after ""
	// 200, remaining 0, retry after ""
	// 429, remaining 0, retry after "60"
	// [{GET /users/{id} 3}]
}
