package ratelimit

import (
	"net/http"
	"strings"
	"testing"
)

func TestEverySpellingOfAnAddressIsOneKey(t *testing.T) {
	for want, spellings := range map[string][]string{
		"192.0.2.7":     {"192.0.2.7", "192.0.2.7:50001", " 192.0.2.7\t", "192.0.2.7:_hidden", "::ffff:192.0.2.7", "[::ffff:c000:207]:80", "[192.0.2.7]"},
		"2001:db8::/64": {"2001:db8::1", "2001:DB8:0:0:ffff::2", "[2001:db8::3]", "[2001:db8::4]:443", "2001:db8::5%eth0", "2001:db8::/64"},
	} {
		for _, address := range spellings {
			if got := AddressKey(address); got != want {
				t.Errorf("%q is %q, want %q", address, got, want)
			}
		}
	}
	for _, other := range []string{"", "@", "/run/app.sock", "example.com:80", "[2001:db8::1", "[2001:db8::1]x", "192.0.2.07"} {
		if got := AddressKey(other); got != other {
			t.Errorf("%q, which is no IP address, is %q", other, got)
		}
	}
}

func TestTheClientIsTheLastHopThatIsNoProxy(t *testing.T) {
	trusted, err := ParseProxies("203.0.113.0/24, 2001:db8:f::1", "::ffff:198.51.100.0/120")
	if err != nil {
		t.Fatal(err)
	}
	const peer, client = "10.0.0.1", "192.0.2.7"
	for _, c := range []struct{ header, lines, want string }{
		{"X-Forwarded-For", "192.0.2.9, 192.0.2.7:50001", client},
		{"x-forwarded-for", "192.0.2.9|192.0.2.7 ,203.0.113.5:80|[2001:db8:f::1]", client},
		{"X-Forwarded-For", "192.0.2.7, 198.51.100.3, ::ffff:203.0.113.5", client},
		{"X-Forwarded-For", "192.0.2.7, 2001:db8:f::2", "2001:db8:f::/64"},
		{"X-Forwarded-For", `junk", 192.0.2.7`, client},
		{"X-Forwarded-For", "192.0.2.9, unknown, 203.0.113.5", "203.0.113.5"},
		{"X-Forwarded-For", "203.0.113.4, 203.0.113.5", "203.0.113.4"},
		{"X-Forwarded-For", "192.0.2.9, unknown", peer},
		{"X-Forwarded-For", "192.0.2.9,", peer},
		{"X-Forwarded-For", "", peer},
		{"Forwarded", `for=192.0.2.9, proto=https; For="192.0.2.7:50001";by=10.0.0.1|for="[2001:db8:f::1]:_p"`, client},
		{"Forwarded", `for="192.0.2.9, for=192.0.2.7`, client},
		{"Forwarded", `for=192.0.2.7;host="a\",for=192.0.2.9;b\\"`, client},
		{"Forwarded", `for=192.0.2.7;host=a;for=192.0.2.9`, peer},
		{"Forwarded", `for=192.0.2.9, proto=https`, peer},
		{"Forwarded", `for=192.0.2.9, for=_hidden`, peer},
		{"X-Real-IP", "192.0.2.9|::ffff:192.0.2.7", client},
		{"CF-Connecting-IP", "2001:db8::7", "2001:db8::/64"},
		{"X-API-Key", "192.0.2.7:50001", "192.0.2.7:50001"},
		{"X-API-Key", "", ""},
		{"Host", "", "shop.example"},
	} {
		r := &http.Request{RemoteAddr: peer + ":99", Host: "Shop.example", Header: http.Header{}}
		for line := range strings.FieldsFuncSeq(c.lines, func(r rune) bool { return r == '|' }) {
			r.Header.Add(c.header, line)
		}
		if got := HeaderKey(r, c.header, trusted); got != c.want {
			t.Errorf("%s: %s gives %q, want %q", c.header, c.lines, got, c.want)
		}
	}
}

func TestAMistypedProxyIsRefused(t *testing.T) {
	for _, list := range []string{"", "203.0.113.0/24,", "203.0.113.0/33", "203.0.113", "203.0.113.5:80", "cdn.example"} {
		if proxies, err := ParseProxies(list); err == nil {
			t.Errorf("%q was read as %v", list, proxies)
		}
	}
}
