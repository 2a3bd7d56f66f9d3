package auth

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// NeedToPeek is NeedToRead for one who only looks at the messages.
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
