package ratelimit

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the addresses whose word on who their client was is believed.
type Proxies []netip.Prefix

// ParseProxies reads lists of prefixes and single addresses, with commas between them.
func ParseProxies(lists ...string) (proxies Proxies, _ error) {
	for _, list := range lists {
		for text := range strings.SplitSeq(list, ",") {
			text = strings.TrimSpace(text)
			prefix, _ := netip.ParsePrefix(text)
			if ip, err := netip.ParseAddr(text); err == nil {
				prefix = netip.PrefixFrom(ip, ip.BitLen())
			}
			if !prefix.IsValid() {
				return nil, fmt.Errorf("%.60q is neither a prefix nor an address; write one such as 203.0.113.0/24 or 2001:db8::7", text)
			}
			proxies = append(proxies, prefix)
		}
	}
	return proxies, nil
}

// Contain reports whether an address is a proxy's.
func (p Proxies) Contain(address string) bool {
	ip := parseIP(address)
	return ip.IsValid() && slices.ContainsFunc(p, func(prefix netip.Prefix) bool {
		return prefix.Contains(ip) || prefix.Addr().Is4In6() && prefix.Contains(netip.AddrFrom16(ip.As16()))
	})
}
