package middleware

import (
	"fmt"
	"net"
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
//
// A peer on a Unix socket has no address, which is an ErrNoAddress.
func ByAddress(trusted ...netip.Prefix) Key {
	return Key{find: proxies{networks: checkNetworks(trusted)}.client}
}

// ByAddressBehindSocket is ByAddress for a server whose proxy connects through a
// Unix socket. It trusts every peer on such a socket, as well as the networks.
func ByAddressBehindSocket(trusted ...netip.Prefix) Key {
	return Key{find: proxies{networks: checkNetworks(trusted), socket: true}.client}
}

func checkNetworks(trusted []netip.Prefix) []netip.Prefix {
	for i, network := range trusted {
		if !network.IsValid() || network.Addr().Is4In6() {
			panic(fmt.Sprintf("middleware: trusted proxy %d is %q, and must be a plain IPv4 or IPv6 network", i+1, network))
		}
	}
	return slices.Clone(trusted)
}

// proxies are the peers whose X-Forwarded-For is believed.
type proxies struct {
	networks []netip.Prefix
	socket   bool
}

// client returns the key of a request's client, or "" if it has no IP address.
func (p proxies) client(r *http.Request, _ string) (string, flaws) {
	forwardedFor := r.Header["X-Forwarded-For"]
	unread := len(forwardedFor) > 0
	nearest, ok := parseHop(r.RemoteAddr)
	if ok && p.trust(nearest) || !ok && p.socket && onUnixSocket(r) {
		nearest, unread = p.follow(nearest, forwardedFor)
	}
	switch {
	case !nearest.addr.IsValid() && r.RemoteAddr == "" && !onUnixSocket(r):
		return "", noConnection // made by hand, as in a handler's test
	case !nearest.addr.IsValid():
		return "", noAddress
	case unread && nearest.private():
		return nearest.key(), unnamedProxy
	}
	return nearest.key(), 0
}

func onUnixSocket(r *http.Request) bool {
	_, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return ok
}

func (p proxies) trust(h hop) bool {
	addr := h.addr.Unmap().WithZone("")
	return slices.ContainsFunc(p.networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// follow goes back from a trusted hop to the first that is not, and reports
// whether that one passed on entries of its own. Each proxy appends its peer, so
// whatever the client made up lies beyond that. An entry that is no address ends
// the walk at the proxy that wrote it.
func (p proxies) follow(nearest hop, forwardedFor []string) (client hop, unread bool) {
	for line, list := range slices.Backward(forwardedFor) {
		for list != "" {
			comma := strings.LastIndexByte(list, ',')
			entry := strings.TrimSpace(list[comma+1:])
			list = list[:max(comma, 0)]
			if entry == "" {
				continue
			}
			previous, ok := parseHop(entry)
			if !ok {
				return nearest, false
			}
			if nearest = previous; !p.trust(nearest) {
				return nearest, list != "" || line > 0
			}
		}
	}
	return nearest, false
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

// sharedSpace is RFC 6598's, which clouds use for their inner networks.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func (h hop) private() bool {
	addr := h.addr.Unmap()
	return addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast() || sharedSpace.Contains(addr)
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
