package middleware_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hitring/hitring/middleware"
)

func TestCountCountsOnArrival(t *testing.T) {
	s := newService(t)
	var during map[string]int64
	serve(middleware.Count(s.counter, middleware.CountConfig{})(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		during = s.counts()
	})), get("/"))
	assert.Equal(t, map[string]int64{"192.0.2.1": 1}, during)
	assert.Equal(t, during, s.counts())
}

func TestCountDoesNotAllocateForAnIPv4Client(t *testing.T) {
	s := newService(t)
	h, w, r := middleware.Count(s.counter, middleware.CountConfig{})(ok), httptest.NewRecorder(), get("/")
	assert.Zero(t, testing.AllocsPerRun(9999, func() { h.ServeHTTP(w, r) }))
	assert.Equal(t, map[string]int64{"192.0.2.1": 10_000}, s.counts())
}

func TestCountByRouteCountsAPanic(t *testing.T) {
	s := newService(t)
	mux := http.NewServeMux()
	mux.HandleFunc("/abort", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	h := middleware.Count(s.counter, middleware.CountConfig{Key: middleware.ByRoute()})(mux)
	assert.Panics(t, func() { serve(h, get("/abort")) })
	assert.Equal(t, map[string]int64{"/abort": 1}, s.counts())
}

type wrapper = func(http.Handler) http.Handler

// both builds each of the middlewares, with a limit that is never reached.
var both = map[string]func(*service, middleware.Key) wrapper{
	"Count": func(s *service, key middleware.Key) wrapper {
		return middleware.Count(s.counter, middleware.CountConfig{Key: key})
	},
	"Limit": func(s *service, key middleware.Key) wrapper {
		return middleware.Limit(s.perMinute(100), middleware.LimitConfig{Key: key})
	},
}

func TestRoutesAroundAndInsideAServeMux(t *testing.T) {
	routes := func(h http.Handler) *http.ServeMux {
		mux := http.NewServeMux()
		mux.Handle("GET /users/{id}", h)
		mux.Handle("/files/", h)
		return mux
	}
	for name, build := range both {
		t.Run(name, func(t *testing.T) {
			run := func(key middleware.Key, place func(wrapper) http.Handler) map[string]int64 {
				s := newService(t)
				h := place(build(s, key))
				for _, target := range []string{"/users/1", "/users/2", "/files/a/b", "/nowhere", "/elsewhere"} {
					serve(h, get(target))
				}
				return s.counts()
			}
			inside := func(wrap wrapper) http.Handler { return routes(wrap(ok)) }
			around := func(wrap wrapper) http.Handler { return wrap(routes(ok)) }
			between := func(wrap wrapper) http.Handler {
				outer := http.NewServeMux()
				outer.Handle("/", around(wrap))
				return outer
			}
			want := map[string]int64{"GET /users/{id}": 2, "/files/": 1}
			assert.Equal(t, want, run(middleware.ByRoute(), inside))
			want[middleware.NoKey] = 2
			assert.Equal(t, want, run(middleware.ByRoute(), around))
			assert.Equal(t, want, run(middleware.ByRoute(), between))
			assert.Equal(t, map[string]int64{"192.0.2.1|GET /users/{id}": 2, "192.0.2.1|/files/": 1, "192.0.2.1|(none)": 2},
				run(middleware.Join(middleware.ByAddress(), middleware.ByRoute()), around))
		})
	}
}

func TestHandlersGetTheServersOwnWriter(t *testing.T) {
	for name, build := range both {
		var gotW http.ResponseWriter
		var gotR *http.Request
		r := get("/")
		w := serve(build(newService(t), middleware.ByRoute())(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			gotW, gotR = w, r
		})), r)
		assert.Same(t, w, gotW, name)
		if name == "Limit" {
			assert.Equal(t, r, gotR.WithContext(r.Context()), "only the context differs, which has the Decisions")
		} else {
			assert.Same(t, r, gotR, name)
		}
	}
}
