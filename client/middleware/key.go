package middleware

import (
	"net/http"
	"net/netip"
	"strings"

	"github.com/sluicemq/sluice/internal/ratelimit"
)

// RemoteIP keys a request by the address it came from. It believes no header.
func RemoteIP(r *http.Request) string { return AddressKey(r.RemoteAddr) }

// ForwardedIP keys a request by its client's address behind the given proxies. It follows
// X-Forwarded-For from the right, only as far as those proxies wrote it.
func ForwardedIP(proxies ...netip.Prefix) func(*http.Request) string {
	trusted := ratelimit.Proxies(proxies)
	return func(r *http.Request) string {
		if !trusted.Contain(r.RemoteAddr) {
			return RemoteIP(r)
		}
		return ratelimit.HeaderKey(r, "X-Forwarded-For", trusted)
	}
}

// Header keys a request by a header. Use one that has been checked, such as an API key behind
// authentication: a client who may choose its key may choose a fresh counter.
//
// A header in which proxies name their client, such as X-Real-IP or Forwarded, gives the [AddressKey]
// of its last address, or that of the request's own if it has none.
func Header(name string) func(*http.Request) string {
	return func(r *http.Request) string { return ratelimit.HeaderKey(r, name, nil) }
}

// Host keys an outgoing request by the host it goes to.
func Host(r *http.Request) string { return strings.ToLower(r.URL.Hostname()) }

// AddressKey is the key of a network address: its IPv4 address or its IPv6 /64, without the
// port. Any other kind of address is its own key.
func AddressKey(address string) string { return ratelimit.AddressKey(address) }
