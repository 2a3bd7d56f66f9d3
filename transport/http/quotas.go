package http

import (
	"errors"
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

func listQuotas(c *call) error { return c.answer(c.caller.Quotas().List(c.ctx)) }

func showQuota(c *call) error {
	info, err := c.caller.Quotas().Get(c.ctx, c.name())
	return c.answer(info, c.caller.Quotas().Hint(err, c.name()))
}

func acquire(c *call) error {
	asked := c.asked(c.query.Get("key"))
	if c.query.err != nil {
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

func (c *call) asked(key string) broker.Acquire {
	return broker.Acquire{
		Quotas: strings.Split(c.request.PathValue("names"), ","),
		Key:    key,
		N:      c.query.integer("n", 1, 1, limits.MaxCount),
		Wait:   c.query.duration("wait", maxWait),
	}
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
	if c.query.err != nil {
		return c.query.err
	}
	return c.done(c.caller.Quotas().Release(c.ctx, returned))
}
