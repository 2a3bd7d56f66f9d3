package http

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// Grant is the answer to an acquire. It describes the tightest of the quotas asked.
type Grant struct {
	Quota     string `json:"quota"`
	Limit     int64  `json:"limit"`
	Remaining int64  `json:"remaining"`
	ResetMS   int64  `json:"reset_ms"`
	// Permit is 0 if there is nothing to release.
	Permit uint64 `json:"permit,omitempty"`
}

var (
	acquireQuery = []string{"key", "key" + perQuota, "n", "n" + perQuota, "wait", "reserve"}
	releaseQuery = []string{"failed", "abandoned", "used", "used" + perQuota}
)

func listQuotas(c *call) error { return c.answer(c.caller.Quotas().List(c.ctx)) }

func showQuota(c *call) error {
	if c.query.Has("key") {
		return c.answer(c.caller.Quotas().Balance(c.ctx, c.name(), c.query.Get("key")))
	}
	info, err := c.caller.Quotas().Get(c.ctx, c.name())
	return c.answer(info, c.caller.Quotas().Hint(err, c.name()))
}

func resetQuota(c *call) error {
	var key *string
	if c.query.Has("key") {
		key = new(c.query.Get("key"))
	}
	return c.done(c.caller.Quotas().Reset(c.ctx, c.name(), key))
}

func acquire(c *call) error {
	asked := c.asked(func(quota string) string { return c.query.Get(c.query.forQuota("key", quota)) })
	if asked.Reserve = c.query.flag("reserve"); c.query.err != nil {
		return c.query.err
	}
	grant, err := c.acquire(asked)
	return c.answer(Grant{
		Quota:     grant.Quota,
		Limit:     grant.Limit,
		Remaining: grant.Remaining,
		ResetMS:   ratelimit.Millis(grant.Reset),
		Permit:    grant.Permit,
	}, err)
}

// forQuota is the name of the parameter that holds for a quota: its own if that is given, or else the one for all.
func (q *query) forQuota(base, quota string) string {
	if own := base + "." + quota; q.Has(own) {
		return own
	}
	return base
}

// asked reads what a request asks of each quota in its path.
func (c *call) asked(keyFor func(quota string) string) broker.Acquire {
	asked := broker.Acquire{Quotas: strings.Split(c.request.PathValue("names"), ","), Wait: c.query.duration("wait", maxWait)}
	for _, name := range slices.Sorted(maps.Keys(c.query.Values)) {
		if _, quota, qualified := strings.Cut(name, "."); qualified && !slices.Contains(asked.Quotas, quota) {
			c.query.fail(name, fmt.Errorf("%.60q is not among the quotas in the path; name it there too", quota))
		}
	}
	n := c.query.integer("n", 1, 1, limits.MaxCount)
	for _, quota := range asked.Quotas {
		asked.Parts = append(asked.Parts, broker.Part{Key: keyFor(quota), N: c.query.integer("n."+quota, n, 0, limits.MaxCount)})
	}
	return asked
}

// acquire asks the broker, and puts what it learns of the quota into the answer's headers.
func (c *call) acquire(asked broker.Acquire) (account.Grant, error) {
	grant, err := c.caller.Quotas().Acquire(c.ctx, asked)
	status := ratelimit.Status{Quota: grant.Quota, Limit: grant.Limit, Remaining: grant.Remaining, Reset: grant.Reset}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		status.RetryAfter = refused.RetryAfter
	}
	status.SetHeaders(c.w.Header())
	return grant, c.caller.Quotas().Hint(err, asked.Quotas...)
}

func release(c *call) error {
	id := c.request.PathValue("id")
	permit, err := strconv.ParseUint(id, 10, 64)
	if err != nil {
		return refusal.New(refusal.BadRequest, "%.40q is not a permit; use the number that acquire answered with", id)
	}
	returned := broker.Release{Permit: permit, Failed: c.query.flag("failed"), Abandoned: c.query.flag("abandoned")}
	if c.query.Has("used") {
		returned.Costs = []broker.Cost{{N: c.query.integer("used", 0, 0, limits.MaxCount)}}
	}
	for _, quota := range c.query.qualified("used") {
		returned.Costs = append(returned.Costs, broker.Cost{Quota: quota, N: c.query.integer("used."+quota, 0, 0, limits.MaxCount)})
	}
	if c.query.err != nil {
		return c.query.err
	}
	return c.done(c.caller.Quotas().Release(c.ctx, returned))
}
