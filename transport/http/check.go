package http

import (
	"errors"
	"net/http"
	"strings"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
)

var checkQuery = []string{"key", "key_header", "n", "wait", "refuse_with"}

// check is acquire for a proxy that asks before it passes a request on. It is a GET because
// that is what such proxies send, and a grant has no body so that nginx keeps the connection.
func check(c *call) error {
	key := ratelimit.Key(checkKey(c))
	asked := c.asked(func(string) string { return key })
	refusedStatus := c.query.integer("refuse_with", http.StatusTooManyRequests, 400, 599)
	if c.query.err != nil {
		return c.query.err
	}

	grant, err := c.acquire(asked)
	// A key that there is no room to count is refused too, or the proxy would take that for an outage.
	if info := refusal.CodeOf(err).Info(); (info.Cause == refusal.Quota || info.Cause == refusal.Storage) && info.Retry == refusal.WithRoom {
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

// checkKey reads a header only if the proxy's configuration names it.
func checkKey(c *call) string {
	name := c.query.Get("key_header")
	switch {
	case name == "":
		return c.query.Get("key")
	case c.query.Has("key"):
		c.query.fail("key_header", errors.New("key is given too; use one of them"))
		return ""
	case strings.EqualFold(name, "X-Forwarded-For"):
		// The asking proxy added the last address. The others are the client's own word.
		hops := strings.Join(c.request.Header.Values(name), ",")
		return strings.TrimSpace(hops[strings.LastIndex(hops, ",")+1:])
	default:
		return c.request.Header.Get(name)
	}
}
