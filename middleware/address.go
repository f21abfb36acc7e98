package middleware

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// subscriberBits is the prefix within which an IPv6 client can pick any address.
const subscriberBits = 64

// ByAddress keys a request by its client: an IPv4 address such as "192.0.2.1",
// or an IPv6 network such as "2001:db8::/64".
//
// X-Forwarded-For is believed only as far as trusted proxies wrote it: the client
// is the nearest hop outside the trusted networks. With none, the header is ignored.
func ByAddress(trusted ...netip.Prefix) Key {
	for i, network := range trusted {
		if !network.IsValid() || network.Addr().Is4In6() {
			panic(fmt.Sprintf("middleware: trusted proxy %d is %q, and must be a plain IPv4 or IPv6 network", i+1, network))
		}
	}
	return ByFunc(proxies(slices.Clone(trusted)).client)
}

// proxies are the networks whose X-Forwarded-For is believed.
type proxies []netip.Prefix

// client returns the key of a request's client, or "" if the peer has no IP address.
func (p proxies) client(r *http.Request) string {
	nearest, ok := parseHop(r.RemoteAddr)
	if !ok {
		return ""
	}
	if p.trust(nearest) {
		nearest = p.follow(nearest, r.Header["X-Forwarded-For"])
	}
	return nearest.key()
}

func (p proxies) trust(h hop) bool {
	addr := h.addr.Unmap().WithZone("")
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// follow goes back from a trusted hop to the first that is not. Each proxy
// appends its peer, so whatever the client made up lies beyond that. An entry
// that is no address ends the walk at the proxy that wrote it.
func (p proxies) follow(nearest hop, forwardedFor []string) hop {
	for _, list := range slices.Backward(forwardedFor) {
		for list != "" {
			comma := strings.LastIndexByte(list, ',')
			entry := strings.TrimSpace(list[comma+1:])
			list = list[:max(comma, 0)]
			if entry == "" {
				continue
			}
			previous, ok := parseHop(entry)
			if !ok {
				return nearest
			}
			if nearest = previous; !p.trust(nearest) {
				return nearest
			}
		}
	}
	return nearest
}

// hop is an address on a request's way here.
type hop struct {
	addr netip.Addr
	text string // as it was written
}

// parseHop reads an address, with or without a port. net.SplitHostPort would
// allocate an error for each one without.
func parseHop(text string) (hop, bool) {
	if bracketed, ok := strings.CutPrefix(text, "["); ok {
		text, _, _ = strings.Cut(bracketed, "]")
	} else if host, port, _ := strings.Cut(text, ":"); !strings.Contains(port, ":") {
		text = host
	}
	addr, err := netip.ParseAddr(text)
	return hop{addr, text}, err == nil
}

func (h hop) key() string {
	switch {
	case h.addr.Is4():
		return h.text // netip accepts only one spelling, so this needs no allocation
	case h.addr.Is4In6():
		return h.addr.Unmap().String()
	}
	var buf [len("ffff:ffff:ffff:ffff::/64")]byte
	return string(netip.PrefixFrom(h.addr, subscriberBits).Masked().AppendTo(buf[:0]))
}
