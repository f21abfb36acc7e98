package middleware

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hitring/hitring/aggregator"
)

// NoKey is the key of all requests that have none of their own, such as those
// without the header or with no matching route. They share one limit.
const NoKey = "(none)"

// Key says what a request is counted under. The zero Key is ByAddress().
//
// A request whose key is empty is counted under NoKey, and one whose key is over
// 1,024 bytes under "sha256:" and the key's hash in hexadecimal.
type Key struct {
	find   func(r *http.Request, route string) (string, flaws)
	routed bool // find uses the route
}

// ByRoute keys a request by the pattern that routes it, such as "GET /users/{id}".
// It works with any router that sets Request.Pattern, as ServeMux and chi do.
//
// Count reads the pattern when the handler returns, so it can be inside the
// router or around it, unless a handler between the two copies the request.
// Limit needs the pattern first, so it must be inside the router or directly
// around a ServeMux. Anywhere else, ask the router in ByFunc.
func ByRoute() Key {
	return Key{find: func(_ *http.Request, route string) (string, flaws) { return route, 0 }, routed: true}
}

// ByHeader keys a request by the first value of a header. A client that can
// invent values gets a new limit with each, so check them before they count.
func ByHeader(name string) Key {
	if name == "" {
		panic("middleware: ByHeader needs a header's name")
	}
	name = http.CanonicalHeaderKey(name)
	if name == "Host" { // which net/http takes out of the map
		return ByFunc(func(r *http.Request) string { return r.Host })
	}
	return ByFunc(func(r *http.Request) string { return r.Header.Get(name) })
}

// ByFunc keys a request by what key returns. It is called from many goroutines.
func ByFunc(key func(*http.Request) string) Key {
	if key == nil {
		panic("middleware: ByFunc needs a function")
	}
	return Key{find: func(r *http.Request, _ string) (string, flaws) { return key(r), 0 }}
}

// escapePart keeps one client from spelling another's joined key.
var escapePart = strings.NewReplacer(`\`, `\\`, `|`, `\|`)

// Join keys a request by several things at once, as in "192.0.2.1|GET /users/{id}".
func Join(first Key, more ...Key) Key {
	keys := append([]Key{first}, more...)
	return Key{
		find: func(r *http.Request, route string) (key string, all flaws) {
			parts := make([]string, len(keys))
			for i, k := range keys {
				part, found := k.of(r, route)
				parts[i], all = escapePart.Replace(part), all|found
			}
			return strings.Join(parts, "|"), all
		},
		routed: slices.ContainsFunc(keys, func(k Key) bool { return k.routed }),
	}
}

// keyLog is for Of, which has no middleware to keep one.
var keyLog flawLog

// Of returns the key of a request, for an Ask or for any other use of a Counter.
// ByRoute needs the request to have been routed.
//
// Where Limit would report ErrNoAddress, Of logs that once and returns "", which a
// Limiter refuses as invalid.
func (k Key) Of(r *http.Request) string {
	key, found := k.of(r, r.Pattern)
	if k.routed && r.Pattern == "" {
		found |= unseenRoute
	}
	if keyLog.note(r, found); found&noAddress != 0 {
		return ""
	}
	return key
}

// of returns a key that a Counter accepts, whatever the request holds.
func (k Key) of(r *http.Request, route string) (key string, found flaws) {
	if k.find == nil {
		key, found = proxies{}.client(r, route)
	} else {
		key, found = k.find(r, route)
	}
	switch {
	case key == "":
		return NoKey, found
	case len(key) > aggregator.MaxKey:
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(key))), found
	}
	return key, found
}
