package ratelimit

import (
	"iter"
	"net/http"
	"slices"
	"strings"
)

// addressHeaders are those in which a proxy names its one client, in lower case.
var addressHeaders = []string{
	"x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "fastly-client-ip", "fly-client-ip", "x-envoy-external-address",
}

// ListsHops reports whether each proxy on the way adds its client to a header.
func ListsHops(header string) bool {
	return strings.EqualFold(header, "X-Forwarded-For") || strings.EqualFold(header, "Forwarded")
}

// HeaderKey is the key that a header gives a request from a proxy that is believed.
//
// Of a header with addresses, that is the AddressKey of the last one that is not a trusted proxy's: what comes
// before is the client's own word. Where a proxy names no address, the proxy itself is the client.
// Any other header is the key as it is, so requests without it share the empty key.
func HeaderKey(r *http.Request, header string, trusted Proxies) string {
	switch name := strings.ToLower(header); {
	case name == "host": // net/http keeps it apart
		return strings.ToLower(r.Host)
	case !ListsHops(name) && !slices.Contains(addressHeaders, name):
		return r.Header.Get(header)
	}
	client := r.RemoteAddr
	for hop := range backward(strings.Join(r.Header.Values(header), ","), ',') {
		if strings.EqualFold(header, "Forwarded") {
			hop = forwardedFor(hop)
		}
		if !parseIP(hop).IsValid() {
			break
		}
		if client = hop; !trusted.Contain(hop) {
			break
		}
	}
	return AddressKey(client)
}

// forwardedFor reads an element of Forwarded (RFC 7239). One that names two clients names none.
func forwardedFor(element string) (node string) {
	found := false
	for pair := range backward(element, ';') {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(name, "for") {
			if found {
				return ""
			}
			node, found = strings.Trim(value, `"`), true
		}
	}
	return node
}

// backward splits a list outside its quoted strings, from the last item to the first. Read from
// the front, a quote that the client left open would swallow what the proxies added.
func backward(list string, separator byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		end, quoted := len(list), false
		for i := end - 1; i >= 0; i-- {
			switch {
			case list[i] == '"' && (!quoted || i == 0 || list[i-1] != '\\'):
				quoted = !quoted
			case list[i] == separator && !quoted:
				if !yield(list[i+1 : end]) {
					return
				}
				end = i
			}
		}
		yield(list[:end])
	}
}
