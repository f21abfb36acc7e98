package middleware

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func keyOf(k Key, r *http.Request, route string) string {
	key, _ := k.of(r, route)
	return key
}

func TestAddressOfThePeer(t *testing.T) {
	for peer, want := range map[string]string{
		"192.0.2.1:1234":            "192.0.2.1",
		"192.0.2.1":                 "192.0.2.1",
		"[::ffff:192.0.2.1]:1234":   "192.0.2.1",
		"[2001:db8:1:2:3:4:5:6]:80": "2001:db8:1:2::/64",
		"2001:DB8:1:2::9":           "2001:db8:1:2::/64",
		"[2001:db8:1:3::]:80":       "2001:db8:1:3::/64",
		"[fe80::1%eth0]:80":         "fe80::/64",
		"192.0.2.01:80":             NoKey,
		"@":                         NoKey,
		"":                          NoKey,
	} {
		r := &http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": {"203.0.113.9"}, "X-Real-Ip": {"203.0.113.9"}}}
		assert.Equal(t, want, keyOf(Key{}, r, ""), "%q", peer)
		assert.Equal(t, want, keyOf(ByAddress(), r, ""), "%q", peer)
	}
}

func TestAddressBehindProxies(t *testing.T) {
	key := ByAddress(netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fe80::/10"))
	for name, tc := range map[string]struct {
		peer      string
		forwarded []string
		want      string
	}{
		"an untrusted peer":       {"192.0.2.1:1", []string{"203.0.113.9"}, "192.0.2.1"},
		"one proxy":               {"10.0.0.1:1", []string{"203.0.113.9"}, "203.0.113.9"},
		"two proxies":             {"10.0.0.1:1", []string{"203.0.113.9, 10.0.0.2"}, "203.0.113.9"},
		"made-up entries":         {"10.0.0.1:1", []string{"198.51.100.1,10.0.0.3,junk, 203.0.113.9"}, "203.0.113.9"},
		"a made-up line":          {"10.0.0.1:1", []string{"198.51.100.1", "203.0.113.9", "10.0.0.2"}, "203.0.113.9"},
		"ports":                   {"10.0.0.1:1", []string{"203.0.113.9:5555, 10.0.0.2:80"}, "203.0.113.9"},
		"IPv6":                    {"[fe80::1%eth0]:1", []string{"[2001:db8::7]:5555"}, "2001:db8::/64"},
		"a mapped proxy":          {"[::ffff:10.0.0.1]:1", []string{"2001:db8::7"}, "2001:db8::/64"},
		"empty entries":           {"10.0.0.1:1", []string{",203.0.113.9 ,\t,", ""}, "203.0.113.9"},
		"no header":               {"10.0.0.1:1", nil, "10.0.0.1"},
		"a client among proxies":  {"10.0.0.1:1", []string{"10.0.0.3, 10.0.0.2"}, "10.0.0.3"},
		"a proxy that names none": {"10.0.0.1:1", []string{"198.51.100.1, unknown, 10.0.0.2"}, "10.0.0.2"},
	} {
		r := &http.Request{RemoteAddr: tc.peer, Header: http.Header{"X-Forwarded-For": tc.forwarded}}
		assert.Equal(t, tc.want, keyOf(key, r, ""), name)
	}
}

func TestByHeader(t *testing.T) {
	r := &http.Request{Host: "example.com", Header: http.Header{"X-Tenant": {"first", "second"}}}
	assert.Equal(t, "first", keyOf(ByHeader("x-tenant"), r, ""))
	assert.Equal(t, "example.com", keyOf(ByHeader("host"), r, ""))
	assert.Equal(t, NoKey, keyOf(ByHeader("X-Other"), r, ""))
}

func fixed(key string) Key { return ByFunc(func(*http.Request) string { return key }) }

func TestLongKeysAreHashedWhole(t *testing.T) {
	longest := strings.Repeat("k", 1024)
	assert.Equal(t, longest, keyOf(fixed(longest), nil, ""))
	assert.Regexp(t, "^sha256:[0-9a-f]{64}$", keyOf(fixed(longest+"a"), nil, ""))
	assert.NotEqual(t, keyOf(fixed(longest+"a"), nil, ""), keyOf(fixed(longest+"b"), nil, ""))
	assert.Regexp(t, "^sha256:", keyOf(Join(fixed(longest), fixed("a")), nil, ""))
}

func TestJoinKeepsItsPartsApart(t *testing.T) {
	r := &http.Request{RemoteAddr: "192.0.2.1:1"}
	assert.Equal(t, "192.0.2.1|GET /u/{id}|(none)", keyOf(Join(Key{}, ByRoute(), fixed("")), r, "GET /u/{id}"))
	seen := make(map[string]bool)
	parts := []string{"a", "|", `\`, "a|", "|a", `a\`, `\|`, "a|a"}
	for _, first := range parts {
		for _, second := range parts {
			seen[keyOf(Join(fixed(first), fixed(second)), r, "")] = true
		}
	}
	assert.Len(t, seen, len(parts)*len(parts))
}

func TestArgumentsThatCannotWorkPanicAtOnce(t *testing.T) {
	for name, construct := range map[string]func(){
		"no Counter":       func() { Count(nil, CountConfig{}) },
		"no Limiter":       func() { Limit(nil, LimitConfig{}) },
		"no header":        func() { ByHeader("") },
		"no function":      func() { ByFunc(nil) },
		"a zero network":   func() { ByAddress(netip.Prefix{}) },
		"a mapped network": func() { ByAddress(netip.MustParsePrefix("::ffff:10.0.0.0/104")) },
	} {
		assert.Panics(t, construct, name)
	}
}
