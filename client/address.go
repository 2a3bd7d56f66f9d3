package client

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/refusal"
)

const defaultPort = "7400"

// parseServers reads Dial's servers into s. Its errors never repeat the password.
func (s *settings) parseServers(servers string) error {
	scheme, rest, isURL := strings.Cut(servers, "://")
	switch {
	case !isURL:
		rest = servers
	case scheme == "sluices":
		s.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	case scheme == "http" || scheme == "https":
		return refuse(refusal.BadRequest, "the server URL has the scheme %q, which is for the HTTP port; "+
			"give the client port, by default HOST:%s, alone or after sluice:// or sluices://", scheme, defaultPort)
	case scheme != "sluice":
		return refuse(refusal.BadRequest, "the server URL has the scheme %q; use sluice:// or sluices://, and the client port, by default %s", scheme, defaultPort)
	}
	// net/url refuses a list of hosts, so it is given only the parts around the list.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		login, err := url.Parse("//" + rest[:at] + "@host")
		if err != nil || login.User == nil || login.Host != "host" {
			return refuse(refusal.BadRequest, "the server URL's user or password is not valid; percent-encode its punctuation")
		}
		s.hello.User = login.User.Username()
		s.hello.Password, _ = login.User.Password()
		rest = rest[at+1:]
	}
	hosts, query, _ := strings.Cut(rest, "?")
	for host := range strings.SplitSeq(strings.TrimSuffix(hosts, "/"), ",") {
		address, err := withPort(strings.TrimSpace(host))
		if err != nil {
			return err
		}
		s.addresses = append(s.addresses, address)
	}
	return s.parseQuery(query)
}

func withPort(server string) (string, error) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		host, port = strings.Trim(server, "[]"), defaultPort
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/ ") {
		return "", refuse(refusal.BadRequest, "the server %q is not an address; use HOST or HOST:PORT, with commas between several", server)
	}
	return net.JoinHostPort(host, port), nil
}

func (s *settings) parseQuery(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return fmt.Errorf("the server URL's options: %w", err)
	}
	if values.Has("discover") {
		if s.hello.Discover, err = strconv.ParseBool(values.Get("discover")); err != nil {
			return refuse(refusal.BadRequest, "the server URL has discover=%q; use true or false", values.Get("discover"))
		}
		values.Del("discover")
	}
	// The general option comes first, so that the specific ones override it.
	for _, option := range []struct {
		name string
		sets []*int
	}{
		{"prefetch", []*int{&s.queuePrefetch, &s.topicPrefetch}},
		{"queue_prefetch", []*int{&s.queuePrefetch}},
		{"topic_prefetch", []*int{&s.topicPrefetch}},
	} {
		if !values.Has(option.name) {
			continue
		}
		n, err := strconv.ParseUint(values.Get(option.name), 10, 31)
		if err != nil {
			return refuse(refusal.BadRequest, "the server URL has %s=%q; use a whole number, 0 or more", option.name, values.Get(option.name))
		}
		for _, field := range option.sets {
			*field = int(n)
		}
		values.Del(option.name)
	}
	for name := range values {
		return refuse(refusal.BadRequest, "the server URL has the unknown option %q; use discover, prefetch, queue_prefetch or topic_prefetch", name)
	}
	return nil
}
