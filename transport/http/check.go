package http

import (
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
)

var checkQuery = []string{"key", "key" + perQuota, "key_header", "key_header" + perQuota, "trusted", "n", "n" + perQuota, "wait", "refuse_with"}

// check is acquire for a proxy that asks before it passes a request on. It is a GET because
// that is what such proxies send, and a grant has no body so that nginx keeps the connection.
func check(c *call) error {
	asked := c.askedByProxy()
	refusedStatus := c.query.integer("refuse_with", http.StatusTooManyRequests, 400, 599)
	if c.query.err != nil {
		return c.query.err
	}

	grant, err := c.acquire(asked)
	// A key that there is no room to count is refused too, or the proxy would take that for an outage.
	if info := refusal.CodeOf(err).Info(); (info.Cause == refusal.Quota || info.Cause == refusal.Storage) && info.Retry == refusal.WithRoom {
		// nginx sees no body, and must tell this from any other 403.
		c.w.Header().Set("Sluice-Refusal", string(refusal.CodeOf(err)))
		writeRefusal(c.w, int(refusedStatus), refusal.From(err))
		return nil
	}
	if err != nil {
		return err
	}
	if grant.Permit != 0 {
		// The proxy will not say when its request ends. If this fails, permit_ttl ends the permit.
		_ = c.caller.Quotas().Release(c.ctx, broker.Release{Permit: grant.Permit, Abandoned: true})
	}
	c.w.Header().Set("Cache-Control", "no-store")
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

// keyReader finds each quota's key. It reads a header only if the proxy's configuration names it.
type keyReader struct {
	*call
	trusted ratelimit.Proxies
	// followedHops says that some key came from a header in which there are proxies to skip.
	followedHops bool
}

func (c *call) askedByProxy() broker.Acquire {
	trusted, err := ratelimit.ParseProxies(c.query.Values["trusted"]...)
	if err != nil {
		c.query.fail("trusted", err)
	}
	keys := keyReader{call: c, trusted: trusted}
	asked := c.asked(keys.keyFor)
	if len(trusted) > 0 && !keys.followedHops {
		c.query.fail("trusted", errors.New("no key comes from a list of proxies; set key_header to X-Forwarded-For or Forwarded, or leave it out"))
	}
	return asked
}

func (k *keyReader) keyFor(quota string) string {
	key, keyHeader := "key."+quota, "key_header."+quota
	if !k.query.Has(key) && !k.query.Has(keyHeader) {
		key, keyHeader = "key", "key_header"
	}
	header := k.query.Get(keyHeader)
	switch {
	case !k.query.Has(keyHeader):
		return ratelimit.Key(k.query.Get(key))
	case k.query.Has(key):
		k.query.fail(keyHeader, fmt.Errorf("%s is given too; use one of them", key))
	case !httpguts.ValidHeaderFieldName(header):
		k.query.fail(keyHeader, fmt.Errorf("%.40q is not the name of a header; give one name, such as X-Forwarded-For", header))
	}
	k.followedHops = k.followedHops || ratelimit.ListsHops(header)
	return ratelimit.Key(ratelimit.HeaderKey(k.request, header, k.trusted))
}
