// Package middleware counts and limits the requests of a net/http server.
//
// Handlers get the server's own ResponseWriter, so streaming,
// upgrades and http.ResponseController work as they do without it.
//
// Like ServeMux.Handle, the constructors panic on an argument that can never work.
package middleware

import (
	"net/http"

	"github.com/hitring/hitring/aggregator"
)

// CountConfig describes a counting middleware. The zero value counts by client address.
type CountConfig struct {
	Key Key
}

// Count returns a middleware that counts each request as one hit in c. It does
// no I/O and never refuses a request.
//
// A request is counted when it arrives or, if the Key includes the route, when
// its handler returns or panics.
func Count(c *aggregator.Counter, cfg CountConfig) func(http.Handler) http.Handler {
	if c == nil {
		panic("middleware: Count needs a Counter")
	}
	var log flawLog
	var routes routeWatch
	return func(next http.Handler) http.Handler {
		_, aroundMux := next.(*http.ServeMux) // where no pattern means no route
		count := func(r *http.Request) {
			key, found := cfg.Key.of(r, r.Pattern)
			if cfg.Key.routed && !aroundMux {
				found |= routes.check(r.Pattern)
			}
			log.note(r, found)
			c.Hit(key)
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if cfg.Key.routed {
				defer count(r)
			} else {
				count(r)
			}
			next.ServeHTTP(w, r)
		})
	}
}
