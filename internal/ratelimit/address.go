package ratelimit

import (
	"net/netip"
	"strings"
)

// subscriberBits is the part of an IPv6 address that its holder cannot vary at will.
const subscriberBits = 64

// AddressKey is the key of a network address: its IPv4 address or its IPv6 /64, without the
// port. Any other kind of address is its own key.
func AddressKey(address string) string {
	switch ip := parseIP(address); {
	case ip.Is4():
		return ip.String()
	case ip.Is6():
		return netip.PrefixFrom(ip, subscriberBits).Masked().String()
	default:
		return address
	}
}

// parseIP takes an address with or without brackets and a port. The port is not read, since
// Forwarded may hide it behind a name. The result is not valid for any other text.
func parseIP(address string) netip.Addr {
	host := strings.TrimSpace(address)
	if inner, bracketed := strings.CutPrefix(host, "["); bracketed {
		var port string
		if host, port, bracketed = strings.Cut(inner, "]"); !bracketed || port != "" && port[0] != ':' {
			return netip.Addr{}
		}
	} else if strings.Count(host, ":") == 1 {
		host, _, _ = strings.Cut(host, ":")
	}
	ip, _ := netip.ParseAddr(host)
	return ip.Unmap().WithZone("")
}
