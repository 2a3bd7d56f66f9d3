package admin

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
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
// The tag is that of the whole policy, as a change is checked against that.
func (c Policy) Get(ctx context.Context) (_ *policy.Document, tag string, err error) {
	var whole *policy.Document
	var may *auth.Permissions
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		whole, may = state.Policy(), p
		return p.NeedAny(access.View).OrNil()
	})
	if err != nil {
		return nil, "", err
	}
	return may.Visible(whole), c.tagOf(whole), nil
}

// tagOf is keyed, since a viewer knows all of the policy but its overrides' keys, and could otherwise try them out.
func (c Policy) tagOf(doc *policy.Document) string {
	mac := hmac.New(sha256.New, c.replica.Host().Key("policy tags"))
	mac.Write([]byte(doc.Tag()))
	return hex.EncodeToString(mac.Sum(nil)[:12])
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

// Precondition refuses the tag of a policy that a change was not meant for.
type Precondition func(tag string) *refusal.Error

// HasTag is the precondition that the policy has one of the tags.
func HasTag(tags ...string) Precondition {
	return func(tag string) *refusal.Error {
		if slices.Contains(tags, tag) {
			return nil
		}
		return fsm.Outdated()
	}
}

// Change edits the settings, wholly or not at all, and says what that changed.
func (c Policy) Change(ctx context.Context, change policy.Change, dryRun bool) ([]policy.Difference, error) {
	differences, _, err := c.ChangeIf(ctx, nil, change, dryRun)
	return differences, err
}

// ChangeIf is Change with a precondition, which may be nil. It also gives the tag of the policy that it leaves.
//
// That tag is worked out from the policy that was read, because one that was read afterwards could vouch for somebody
// else's change. If one slips in before a change with no precondition, the tag is outdated at once.
func (c Policy) ChangeIf(ctx context.Context, check Precondition, change policy.Change, dryRun bool) (_ []policy.Difference, tag string, _ error) {
	c.awaitLevel(ctx)
	var old *policy.Document
	var level codec.Level
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		old, level = state.Policy(), state.Level()
		return cmp.Or(p.NeedAny(access.Admin), p.NeedToChange(old, &change), checkLongNames(state, &change)).OrNil()
	})
	if err == nil && check != nil {
		err = check(c.tagOf(old)).OrNil()
	}
	if err != nil {
		return nil, "", err
	}
	command, changed, err := prepareChange(old, change)
	if err != nil {
		return nil, "", refusal.Invalid(err)
	}
	if dryRun {
		return policy.Diff(old, changed), c.tagOf(old), nil
	}
	// A node of the first release could not read the tag in the log, so until then this node's check has to do.
	if check != nil && level >= codec.Stepwise {
		command.IfTag = old.Tag()
	}
	answer, err := c.command(ctx, command)
	if err != nil {
		return nil, "", err
	}
	return answer.Differences, c.tagOf(changed), nil
}

// prepareChange checks a change, and gives its command and what that makes of old.
func prepareChange(old *policy.Document, change policy.Change) (*fsm.ChangePolicy, *policy.Document, error) {
	change, err := old.Priced(change)
	if err != nil {
		return nil, nil, err
	}
	changed, err := old.With(change)
	if err == nil {
		err = old.CheckSlips(changed)
	}
	if err != nil {
		return nil, nil, err
	}
	command, err := fsm.NewChangePolicy(change)
	return command, changed, err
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
