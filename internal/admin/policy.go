package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Get returns those of the cluster's settings that the caller may view, which must not be altered.
func (c Policy) Get(ctx context.Context) (doc *policy.Document, err error) {
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		doc = p.Visible(state.Policy())
		return p.NeedAny(access.View).OrNil()
	})
	return doc, err
}

// Rules returns the rules of every quota, for a gateway that must work out which apply.
// They must not be altered, or shown to its clients.
func (c Quotas) Rules(ctx context.Context) (rules map[string]policy.Quota, err error) {
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		refused := p.NeedAny(access.Acquire)
		if refused == nil {
			rules = state.Policy().Quotas
		}
		return refused.OrNil()
	})
	return rules, err
}

// Change edits the settings, wholly or not at all, and says what that changed.
func (c Policy) Change(ctx context.Context, change policy.Change, dryRun bool) ([]policy.Difference, error) {
	c.awaitLevel(ctx)
	var old *policy.Document
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		old = state.Policy()
		return cmp.Or(p.NeedAny(access.Admin), p.NeedToChange(old, &change), checkLongNames(state, &change)).OrNil()
	})
	if err != nil {
		return nil, err
	}
	if change, err = old.Priced(change); err != nil {
		return nil, refusal.Invalid(err)
	}
	changed, err := old.With(change)
	if err == nil {
		err = old.CheckSlips(changed)
	}
	if err != nil {
		return nil, refusal.Invalid(err)
	}
	command, err := fsm.NewChangePolicy(change)
	if err != nil {
		return nil, refusal.Invalid(err)
	}
	if dryRun {
		return policy.Diff(old, changed), nil
	}
	answer, err := c.command(ctx, command)
	return answer.Differences, err
}

// checkLongNames keeps a dead-letter queue's long name from the log while a node of the first release
// may be a member. That checks names in Apply, and would refuse a change that the others make.
func checkLongNames(state fsm.View, change *policy.Change) *refusal.Error {
	if state.Level() > codec.Original {
		return nil
	}
	names := slices.Collect(maps.Keys(change.Set.Queues))
	for _, place := range change.Unset {
		names = append(names, place.Name)
	}
	if slices.ContainsFunc(names, func(name string) bool { return len(name) > destination.MaxLength }) {
		return refusal.New(refusal.BadRequest, "a name in the policy may have at most %d bytes while an older node is in the cluster; "+
			"use a pattern, or upgrade those that `sluice cluster status` shows with an older version", destination.MaxLength)
	}
	return nil
}

// awaitLevel lets a node that has only just become ready apply the level that it has proposed, which a
// new key of the policy needs. An empty settlement changes nothing, and is answered after that.
func (c Policy) awaitLevel(ctx context.Context) {
	c.replica.Lock()
	logged := c.replica.State().Level()
	c.replica.Unlock()
	if logged < codec.Level(c.replica.Group().Level()) {
		_, _ = c.command(ctx, new(fsm.Settle)) // what made it fail will refuse the change too
	}
}
