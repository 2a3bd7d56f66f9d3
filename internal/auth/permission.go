package auth

import (
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Permissions is a user's rights, as the checks that requests must pass.
type Permissions struct {
	user   string
	rights access.Rights
	mask   mask
}

// Equal reports whether both grant the same.
func (p *Permissions) Equal(other *Permissions) bool { return p.rights.Equal(&other.rights) }

// Allows reports whether the right is granted over a destination, or a quota of that name.
func (p *Permissions) Allows(right access.Right, name destination.Name) bool {
	return p.rights.Allows(right, name)
}

// Need is Allows as a refusal.
func (p *Permissions) Need(right access.Right, names ...destination.Name) *refusal.Error {
	for _, name := range names {
		if !p.rights.Allows(right, name) {
			return refusal.New(refusal.PermissionDenied, "user %q lacks the %v right on %.300q; an admin can grant it with `sluice user add`", p.user, right, name)
		}
	}
	return nil
}

// NeedOver is Need for the names in a policy: quotas, and the patterns of queues.
func (p *Permissions) NeedOver(right access.Right, names ...string) *refusal.Error {
	for _, name := range names {
		if refused := p.Need(right, destination.Name(name)); refused != nil {
			return refused
		}
	}
	return nil
}

// NeedAny is for what has no name of its own: one of the rights, over anything, will do.
func (p *Permissions) NeedAny(rights ...access.Right) *refusal.Error {
	if slices.ContainsFunc(rights, p.rights.AllowsAny) {
		return nil
	}
	return refusal.New(refusal.PermissionDenied, "user %q has no %v right at all; an admin can grant one with `sluice user add`", p.user, rights[0])
}

// NeedToRead is for one who takes the messages.
func (p *Permissions) NeedToRead(state fsm.View, name destination.Name) *refusal.Error {
	return p.needOverMessages(access.Consume, state, name)
}

// NeedToPeek is for one who only looks at them.
func (p *Permissions) NeedToPeek(state fsm.View, name destination.Name) *refusal.Error {
	return p.needOverMessages(access.Read, state, name)
}

// needOverMessages checks a queue, a list of patterns or a subscription. A durable name needs the
// right as well as its topics, or one reader of a topic could get at another's messages.
func (p *Permissions) needOverMessages(right access.Right, state fsm.View, name destination.Name) *refusal.Error {
	if p.rights.RunCluster() {
		return nil
	}
	for each := range name.Source().Members() {
		if each.IsTemporary() && !state.HoldsTemporary(p.user, each) && !p.rights.Allows(access.Admin, each) {
			return refusal.New(refusal.PermissionDenied, "user %q has no temporary destination %.300q; only the user who made one may read it", p.user, each)
		}
	}
	if name.IsSubscription() {
		return p.Need(right, name, name.Base())
	}
	return p.Need(right, name)
}
