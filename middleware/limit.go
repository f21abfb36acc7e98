package middleware

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/hitring/hitring/limit"
)

// The X-RateLimit headers, spelt as net/http stores them.
const (
	headerLimit     = "X-Ratelimit-Limit"
	headerRemaining = "X-Ratelimit-Remaining"
	headerReset     = "X-Ratelimit-Reset"
)

// statusClientClosedRequest is nginx's code for a client that left before its answer.
const statusClientClosedRequest = 499

// LimitConfig describes a limiting middleware. The zero value limits by client address.
type LimitConfig struct {
	Key Key

	// Shadow serves every request and sets no headers, to try a limit on real
	// traffic. Report still hears what the Limiter decided.
	Shadow bool

	// Report hears the Outcome of each request before it is served or refused,
	// from many goroutines. The default logs errors and shadow refusals to
	// slog.Default(), each in at most one line a second.
	Report func(*http.Request, Outcome)

	// Refuse answers a request that is over the limit, after the headers are set.
	// The default sends 429 with a line of text.
	Refuse http.Handler
}

// Outcome is what the Limiter said of a request. With an Err, the Decision is zero.
type Outcome struct {
	limit.Decision
	Key string
	Err error
}

// Limit returns a middleware that asks l for one hit per request, and serves
// only those that it allows.
//
// It sets X-RateLimit-Limit, -Remaining and -Reset, and on a refusal Retry-After.
// If Allow fails, the answer is 503, or 499 if the client has hung up. An outage of
// Redis is no such failure: the Limiter's OnOutage decides then.
func Limit(l *limit.Limiter, cfg LimitConfig) func(http.Handler) http.Handler {
	if l == nil {
		panic("middleware: Limit needs a Limiter")
	}
	if cfg.Report == nil {
		cfg.Report = (&outcomeLog{shadow: cfg.Shadow}).report
	}
	if cfg.Refuse == nil {
		cfg.Refuse = statusHandler(http.StatusTooManyRequests)
	}
	log := new(flawLog)
	return func(next http.Handler) http.Handler { return &gate{cfg: cfg, limiter: l, log: log, next: next} }
}

type gate struct {
	cfg     LimitConfig
	limiter *limit.Limiter
	log     *flawLog
	next    http.Handler
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, certain := g.route(r)
	if !certain {
		defer g.checkRoute(r, route)
	}
	key, found := g.cfg.Key.of(r, route)
	g.log.note(r, found&^noAddress) // which is Report's to tell
	o := Outcome{Key: key, Err: ErrNoAddress}
	if found&noAddress == 0 {
		o.Decision, o.Err = g.limiter.Allow(r.Context(), key, 1)
	}
	g.cfg.Report(r, o)
	switch {
	case g.cfg.Shadow:
		g.next.ServeHTTP(w, r)
	case o.Err != nil:
		failure(r, o.Err).ServeHTTP(w, r)
	case o.Allowed:
		if !tighterLimitSet(w.Header(), o.Remaining) {
			setLimitHeaders(w.Header(), o.Decision)
		}
		g.next.ServeHTTP(w, r)
	default:
		setLimitHeaders(w.Header(), o.Decision)
		w.Header().Set("Retry-After", strconv.FormatInt(max(1, int64((o.RetryAfter+time.Second-1)/time.Second)), 10))
		g.cfg.Refuse.ServeHTTP(w, r)
	}
}

// route returns the request's pattern, as far as it can be known before the next
// handler runs. It is certain if that handler is the router, or if the Key needs none.
func (g *gate) route(r *http.Request) (pattern string, certain bool) {
	if mux, ok := g.next.(*http.ServeMux); ok && g.cfg.Key.routed {
		_, pattern := mux.Handler(r)
		return pattern, true
	}
	return r.Pattern, !g.cfg.Key.routed
}

// checkRoute notices a Limit that is outside the router: the request had no
// pattern when it was limited, or has another now that it has been served.
func (g *gate) checkRoute(r *http.Request, limitedAs string) {
	if limitedAs == "" || limitedAs != r.Pattern {
		g.log.note(r, unseenRoute)
	}
}

// failure is the answer to a request that the Limiter could not decide.
func failure(r *http.Request, err error) statusHandler {
	switch {
	case errors.Is(err, ErrNoAddress):
		return http.StatusInternalServerError
	case errors.Is(r.Context().Err(), context.Canceled):
		// It is not served, for a client can cause this at will by closing its half of the connection.
		return statusClientClosedRequest
	}
	return http.StatusServiceUnavailable
}

// tighterLimitSet reports whether an outer Limit has announced less room.
func tighterLimitSet(h http.Header, remaining int64) bool {
	announced := h[headerRemaining]
	if len(announced) == 0 {
		return false
	}
	outer, err := strconv.ParseInt(announced[0], 10, 64)
	return err == nil && outer < remaining
}

func setLimitHeaders(h http.Header, d limit.Decision) {
	h.Set(headerLimit, strconv.FormatInt(d.Rule.Max, 10))
	h.Set(headerRemaining, strconv.FormatInt(d.Remaining, 10))
	h.Set(headerReset, strconv.FormatInt(d.ResetAt.Add(time.Second-1).Unix(), 10))
}

// statusHandler answers with a status code and its text.
type statusHandler int

func (code statusHandler) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, http.StatusText(int(code)), int(code))
}
