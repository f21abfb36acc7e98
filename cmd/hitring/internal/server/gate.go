package server

import (
	"net/http"
	"net/netip"
	"strings"

	"github.com/hitring/hitring/middleware"
)

const (
	maxGates = 1024

	forwardedFor = "X-Forwarded-For"
)

var (
	gateParams = []string{"rules", "token", "counter", "header", "trust", "scope", "status"}

	noStore = []string{"no-store"} // shared by all answers, and never changed
)

// gates answers a reverse proxy that asks about each of its requests. The proxy
// passes on the visitor's headers, so the query alone has the token and the rules,
// and says where the key is.
type gates struct {
	limits  *limits
	guard   *guard
	byQuery *bounded[string, http.Handler] // only queries with the right token
}

func newGates(l *limits, g *guard) *gates {
	return &gates{limits: l, guard: g, byQuery: newBounded[string, http.Handler](maxGates)}
}

func (g *gates) serve(w http.ResponseWriter, r *http.Request) error {
	if err := g.guard.checkProxy(r); err != nil {
		return err
	}
	gate, err := g.byQuery.get(r.URL.RawQuery, func() (http.Handler, error) {
		if err := g.guard.checkGateToken(w, r.URL.Query().Get("token")); err != nil {
			return nil, err
		}
		return g.build(r.URL.RawQuery)
	})
	switch {
	case err == nil:
		w.Header()["Cache-Control"] = noStore
		gate.ServeHTTP(w, r)
	case statusOf(err) >= http.StatusInternalServerError:
		// The visitor may see this, so the cause, with Redis's address, is left out.
		return refuse(http.StatusServiceUnavailable, "cannot open the counter")
	}
	return err
}

func (g *gates) build(query string) (http.Handler, error) {
	p, err := parseParams(query, gateParams)
	if err != nil {
		return nil, err
	}
	if !p.Has("rules") {
		return nil, badInput("the parameter rules is missing; give one such as rules=100/1m")
	}
	var cfg middleware.LimitConfig
	if cfg.Key, err = gateKey(p); err != nil {
		return nil, err
	}
	switch status := p.Get("status"); status {
	case "", "429":
	case "403": // the only refusal that nginx takes without logging an error
		cfg.Refuse = statusOnly(http.StatusForbidden)
	default:
		return nil, badInput("status is 429 or 403, not %.100q", status)
	}
	a, err := g.limits.catalog.find(p.Get("counter"))
	if err != nil {
		return nil, err
	}
	limiter, err := g.limits.limiter(a, p.Get("rules"))
	if err != nil {
		return nil, err
	}
	gate := middleware.Limit(limiter, cfg)(statusOnly(http.StatusNoContent))
	if p.Has("header") {
		return gate, nil
	}
	return fromProxysPeer(gate, p.Has("trust")), nil
}

func gateKey(p params) (key middleware.Key, err error) {
	switch name := p.Get("header"); {
	case name != "" && p.Has("trust"):
		return key, badInput("trust is for a gate by address, so it does not go with header")
	case strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == ':' || r == ',' }):
		return key, badInput("header is the name of one header, not %.100q", name)
	case name != "":
		key = middleware.ByHeader(name)
	default:
		var trusted []netip.Prefix
		for text := range strings.FieldsFuncSeq(p.Get("trust"), func(r rune) bool { return r == ',' || r == ' ' }) {
			network, err := netip.ParsePrefix(text)
			if err != nil || network.Addr().Is4In6() {
				return key, badInput("trust is a list of networks such as 10.0.0.0/8, and %.100q is none", text)
			}
			trusted = append(trusted, network)
		}
		key = middleware.ByAddress(trusted...)
	}
	if scope := p.Get("scope"); scope != "" {
		key = middleware.Join(middleware.ByFunc(func(*http.Request) string { return scope }), key)
	}
	return key, nil
}

// fromProxysPeer shows next the request as the proxy got it. The proxy wrote the last
// entry of X-Forwarded-For. Those before it are for a gate that trusts further proxies.
func fromProxysPeer(next http.Handler, keepOthers bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hops := strings.Join(r.Header[forwardedFor], ",")
		comma := strings.LastIndexByte(hops, ',')
		seen := *r
		if seen.RemoteAddr, seen.Header = strings.TrimSpace(hops[comma+1:]), nil; seen.RemoteAddr == "" {
			// To take the proxy's own address would hide that visitors can choose their key.
			writeError(w, badInput("the header X-Forwarded-For is missing; have the proxy set it to the client's address, or name another with header=NAME"))
			return
		}
		if keepOthers && comma > 0 {
			seen.Header = http.Header{forwardedFor: {hops[:comma]}}
		}
		next.ServeHTTP(w, &seen)
	})
}

type statusOnly int

func (status statusOnly) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(int(status))
}
