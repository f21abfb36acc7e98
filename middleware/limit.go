package middleware

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/hitring/hitring/limit"
)

// LimitConfig describes a limiting middleware. The zero value limits by client address.
type LimitConfig struct {
	// Key is for Limit. With LimitAll, each Ask has its own.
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

// Outcome is what the Limiter said of a request: of several asks, the one that
// binds. With an Err other than limit.ErrTooLarge, the Decision is zero.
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
//
// Limits can be nested. A request that one refuses uses up none of them, and it
// counts once for each key and Counter.
func Limit(l *limit.Limiter, cfg LimitConfig) func(http.Handler) http.Handler {
	if l == nil {
		panic("middleware: Limit needs a Limiter")
	}
	return (&policy{LimitConfig: cfg, limiter: l}).wrapper()
}

// LimitAll is Limit for a request that chooses its own Limiters, keys and costs. It
// is served if all of its asks pass, as in limit.AllowAll, or if it has none. One
// that costs more than a rule's Max gets 413.
//
// asks is called from many goroutines. Key.Of makes keys that are always valid.
func LimitAll(asks func(*http.Request) []limit.Ask, cfg LimitConfig) func(http.Handler) http.Handler {
	if asks == nil {
		panic("middleware: LimitAll needs a function")
	}
	cfg.Key = Key{}
	return (&policy{LimitConfig: cfg, asks: asks}).wrapper()
}

// policy is one call of Limit or LimitAll.
type policy struct {
	LimitConfig
	limiter *limit.Limiter
	asks    func(*http.Request) []limit.Ask // if there is no limiter
	log     flawLog
}

func (p *policy) wrapper() func(http.Handler) http.Handler {
	if p.Report == nil {
		p.Report = (&outcomeLog{shadow: p.Shadow}).report
	}
	if p.Refuse == nil {
		p.Refuse = statusHandler(http.StatusTooManyRequests)
	}
	return func(next http.Handler) http.Handler {
		g := &gate{policies: []*policy{p}, routed: p.Key.routed, next: next}
		if inner, ok := next.(*gate); ok && p.mergeable() && inner.policies[0].mergeable() {
			g.policies, g.routed, g.next = append(g.policies, inner.policies...), g.routed || inner.routed, inner.next
		}
		return g
	}
}

// mergeable is false with Slack, which AllowAll would not use.
func (p *policy) mergeable() bool { return !p.Shadow && (p.limiter == nil || p.limiter.Slack() == 0) }

func (p *policy) appendAsks(asks []limit.Ask, r *http.Request, route string) ([]limit.Ask, error) {
	if p.limiter == nil {
		return append(asks, p.asks(r)...), nil
	}
	key, found := p.Key.of(r, route)
	p.log.note(r, found&^noAddress) // which is Report's to tell
	if asks = append(asks, limit.Ask{Limiter: p.limiter, Key: key, N: 1}); found&noAddress != 0 {
		return asks, ErrNoAddress
	}
	return asks, nil
}

// gate is policies that were directly nested, outermost first. They decide in one call.
type gate struct {
	policies []*policy
	routed   bool // some Key needs the route
	next     http.Handler
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route, certain := g.route(r)
	if !certain {
		defer g.checkRoute(r, route)
	}
	var (
		v      = newVisit(r, g.policies[0].Shadow)
		bounds = make([]int, 1, 4) // of each policy's asks
		err    error
	)
	for _, p := range g.policies {
		var askErr error
		first := len(v.asks)
		v.asks, askErr = p.appendAsks(v.asks, r, route)
		agreeOnCost(v.asks[:first], v.asks[first:])
		bounds, err = append(bounds, len(v.asks)), cmp.Or(err, askErr)
	}
	if err == nil {
		err = v.decide()
	}
	if v.decisions == nil {
		v.decisions = make(limit.Decisions, len(v.asks))
	}
	binding, refuse := v.decisions.Binding(), http.Handler(nil)
	for i, p := range g.policies {
		v.innermost = v.decisions[bounds[i]:bounds[i+1]:bounds[i+1]]
		o := Outcome{Decision: v.innermost.Binding(), Err: err}
		if len(v.innermost) == 1 {
			o.Key = v.asks[bounds[i]].Key
		} else if j := slices.Index(v.innermost, o.Decision); j >= 0 {
			o.Key = v.asks[bounds[i]+j].Key
		}
		if p.Report(r, o); refuse == nil && !binding.Allowed && o.Decision == binding {
			refuse = p.Refuse
		}
	}
	switch {
	case v.shadow || len(v.asks) == 0:
		v.serve(g.next, w, r)
	case err != nil:
		v.giveBack()
		failure(r, err).ServeHTTP(w, r)
	case binding.Allowed:
		if !tighterLimitSet(w.Header(), binding.Remaining) {
			setLimitHeaders(w.Header(), &binding)
		}
		v.serve(g.next, w, r)
	default:
		v.giveBack()
		setLimitHeaders(w.Header(), &binding)
		v.serve(refuse, w, r)
	}
}

// route returns the request's pattern, as far as it can be known before the next
// handler runs. It is certain if that handler is the router, or if no Key needs it.
func (g *gate) route(r *http.Request) (pattern string, certain bool) {
	if mux, ok := g.next.(*http.ServeMux); ok && g.routed {
		_, pattern := mux.Handler(r)
		return pattern, true
	}
	return r.Pattern, !g.routed
}

// checkRoute notices a Limit that is outside the router: the request had no
// pattern when it was limited, or has another now that it has been served.
func (g *gate) checkRoute(r *http.Request, limitedAs string) {
	if limitedAs == "" || limitedAs != r.Pattern {
		g.policies[0].log.note(r, unseenRoute)
	}
}
