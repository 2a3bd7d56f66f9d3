package admin

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
)

// Abilities says which requests are worth offering to a caller. Each request still checks for itself.
type Abilities struct {
	// These are over one queue or quota.
	Peek, Publish, Manage bool

	ListConnections, CloseConnections, ReadAudit, AssignPlans bool
}

// Abilities are the caller's over a name, which may be empty.
func (c *Caller) Abilities(name string) (may Abilities) {
	target := destination.Name(name)
	_ = c.look(func(state fsm.View, p *auth.Permissions) error { // a caller who is refused has none
		may = Abilities{
			ListConnections: p.Allows(access.View, access.Everything), CloseConnections: p.Allows(access.Admin, access.Everything),
			ReadAudit: p.NeedAny(access.Admin) == nil, AssignPlans: needPlans(state, p) == nil,
		}
		if name != "" {
			may.Peek, may.Publish, may.Manage = p.NeedToPeek(state, target) == nil, p.Allows(access.Publish, target), p.Allows(access.Admin, target)
		}
		return nil
	})
	return may
}
