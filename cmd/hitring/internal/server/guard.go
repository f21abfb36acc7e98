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
	token, readToken []byte
	origins          http.CrossOriginProtection
}

func newGuard(token, readToken string) (*guard, error) {
	switch {
	case strings.ContainsFunc(token+readToken, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, fmt.Errorf("%w: a token is printable ASCII, with no spaces or line breaks", aggregator.ErrInvalid)
	case readToken != "" && (token == "" || token == readToken):
		return nil, fmt.Errorf("%w: a token that only reads needs another one that counts", aggregator.ErrInvalid)
	}
	return &guard{token: []byte(token), readToken: []byte(readToken)}, nil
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

// checkCaller refuses other origins, and callers that lack a token for the route.
func (g *guard) checkCaller(w http.ResponseWriter, r *http.Request, readOnly bool) error {
	// Judged as a write: another origin could not see a read's answer, but it
	// could time it, and keep Redis busy.
	if err := g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}); err != nil {
		return refuse(http.StatusForbidden, "%v", err)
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
