package middleware

import (
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
)

// ErrNoAddress is the Outcome of a request that is keyed by its client's address
// and has none. Limit answers 500, since all such clients would share one limit.
var ErrNoAddress = errors.New("hitring: the client has no IP address: behind a proxy on a Unix socket, " +
	"use middleware.ByAddressBehindSocket, and have the proxy append to X-Forwarded-For")

// flaws is a set of signs that a Key does not tell requests apart as it was meant to.
type flaws uint32

const (
	noAddress flaws = 1 << iota
	noConnection
	unnamedProxy
	unseenRoute
)

var advice = map[flaws]string{
	noAddress:    ErrNoAddress.Error(),
	noConnection: "hitring: a request has no RemoteAddr, so it shares the key " + NoKey + " with all such requests",
	unnamedProxy: "hitring: X-Forwarded-For came from a private address that is not a trusted proxy, so all clients behind it " +
		"share one key: name the proxy in middleware.ByAddress",
	unseenRoute: "hitring: ByRoute cannot see the router's pattern from here, so different routes share one key: " +
		"put the middleware inside the router, or ask the router in middleware.ByFunc",
}

// flawLog logs each flaw once.
type flawLog struct{ logged atomic.Uint32 }

func (l *flawLog) note(r *http.Request, found flaws) {
	if found&^flaws(l.logged.Load()) == 0 {
		return
	}
	fresh := found &^ flaws(l.logged.Or(uint32(found)))
	for flaw, text := range advice {
		if fresh&flaw != 0 {
			slog.WarnContext(r.Context(), text, "peer", r.RemoteAddr)
		}
	}
}

// maxUnrouted is how many requests in a row, from the first, may lack a pattern
// before that looks like a misplaced middleware and not like unknown paths.
const maxUnrouted = 10

// routeWatch notices a pattern that is never seen.
type routeWatch struct {
	seen     atomic.Bool
	unrouted atomic.Int64
}

func (w *routeWatch) check(pattern string) flaws {
	switch {
	case w.seen.Load():
	case pattern != "":
		w.seen.Store(true)
	case w.unrouted.Add(1) >= maxUnrouted:
		return unseenRoute
	}
	return 0
}
