package server

import (
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/hitring/hitring/aggregator"
)

// contentPolicy lets the dashboard load its own files and nothing else, and
// forbids it to turn any string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// challenge asks for a token, as RFC 6750 has it.
const challenge = `Bearer realm="hitring"`

// guard keeps out strangers, and the pages that they show to a user's browser.
type guard struct {
	token, readToken, gateToken []byte
	origins                     http.CrossOriginProtection
}

func newGuard(cfg Config) (*guard, error) {
	switch {
	case strings.ContainsFunc(cfg.Token+cfg.ReadToken, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, fmt.Errorf("%w: a token is printable ASCII, with no spaces or line breaks", aggregator.ErrInvalid)
	case cfg.ReadToken != "" && (cfg.Token == "" || cfg.Token == cfg.ReadToken):
		return nil, fmt.Errorf("%w: a token that only reads needs another one that counts", aggregator.ErrInvalid)
	case url.QueryEscape(cfg.GateToken) != cfg.GateToken:
		return nil, fmt.Errorf("%w: the gate's token goes in a URL, so it has only letters, digits and any of - _ . ~", aggregator.ErrInvalid)
	case cfg.GateToken != "" && (cfg.Token == "" || cfg.GateToken == cfg.Token || cfg.GateToken == cfg.ReadToken):
		return nil, fmt.Errorf("%w: the gate's token needs another one that counts, and must differ from the others", aggregator.ErrInvalid)
	}
	return &guard{token: []byte(cfg.Token), readToken: []byte(cfg.ReadToken), gateToken: []byte(cfg.GateToken)}, nil
}

// checkHost stops DNS rebinding, in which a page points its own name at
// loopback. With a token any name will do, since that page does not have it.
func (g *guard) checkHost(r *http.Request) error {
	if len(g.token) > 0 {
		return nil
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	if strings.EqualFold(host, "localhost") {
		return nil
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		return nil
	}
	return refuse(http.StatusForbidden, "without a token the Host must be localhost or a loopback address, not %.100q", r.Host)
}

// checkOrigin judges every request as a write: another origin could not see a read's
// answer, but it could time it, and keep Redis busy.
func (g *guard) checkOrigin(r *http.Request) error {
	if err := g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}); err != nil {
		return refuse(http.StatusForbidden, "%v", err)
	}
	return nil
}

// checkProxy keeps pages from the gate of a server without a token. A proxy passes on
// its visitor's origin, but it also sends X-Forwarded-For, which no page can.
func (g *guard) checkProxy(r *http.Request) error {
	if len(g.token) > 0 || len(r.Header[forwardedFor]) > 0 {
		return nil
	}
	return g.checkOrigin(r)
}

// checkGateToken takes no other token, since a proxy may write its URLs to a log.
func (g *guard) checkGateToken(w http.ResponseWriter, given string) error {
	if len(g.token) == 0 || matches([]byte(given), g.gateToken) {
		return nil
	}
	w.Header().Set("WWW-Authenticate", challenge)
	return refuse(http.StatusUnauthorized, "the gate needs the parameter token, with the server's HITRING_GATE_TOKEN")
}

// checkCaller refuses other origins, and callers that lack a token for the route.
func (g *guard) checkCaller(w http.ResponseWriter, r *http.Request, readOnly bool) error {
	if err := g.checkOrigin(r); err != nil {
		return err
	}
	if len(g.token) == 0 {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", challenge)
		return refuse(http.StatusUnauthorized, "send the token in a header, as Authorization: Bearer TOKEN")
	}
	switch given := []byte(strings.TrimSpace(token)); {
	case matches(given, g.token):
	case !matches(given, g.readToken):
		w.Header().Set("WWW-Authenticate", challenge+`, error="invalid_token"`)
		return refuse(http.StatusUnauthorized, "the token is wrong")
	case !readOnly:
		w.Header().Set("WWW-Authenticate", challenge+`, error="insufficient_scope"`)
		return refuse(http.StatusForbidden, "this token only reads")
	}
	return nil
}

func matches(given, token []byte) bool {
	return len(token) > 0 && subtle.ConstantTimeCompare(given, token) == 1
}

// confine tells a browser to keep a response's body to this origin and its type.
func confine(h http.Header) {
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
}
