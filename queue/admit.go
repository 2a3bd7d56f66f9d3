package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// admission is what the quotas say to a delivery.
type admission uint8

const (
	admitted admission = iota
	keyWaits
	queueWaits
	// steppedAside is a retry that has been delayed, so that those of other queues need not wait.
	steppedAside
)

// Ticket is a queue's place among those that wait for one counter of a quota. The host wakes only the
// first of them, so that a token costs the same however many wait.
type Ticket struct {
	Quota string
	Key   Key
	// Order is lower for a queue that has waited longer, and 0 in no ticket.
	Order uint64
	Until sat.Time
}

// Code lists the stored fields.
func (t *Ticket) Code(c *codec.Coder) {
	codec.String(c, &t.Quota)
	t.Key.Code(c)
	codec.Int(c, &t.Order)
	t.Until.Code(c)
}

// admit charges a delivery from h's lane to its quotas, or arranges to wait for them.
func (q *Queue) admit(env *Env, h head, ref *Ref) ([]Permit, admission) {
	permits, wait := env.charge(Terms{q.Name, &q.policy}, q.originTerms(env, ref), ref.ChargedTo(h.key), ref.Size)
	q.Waiting = wait
	if wait == nil {
		return permits, admitted
	}
	inLine := env.Stepwise() && wait.Quota != "" && q.Ticket.Quota == ""
	switch left := wait.Until.Sub(env.Now); {
	case wait.Origin != "" && q.Origins.mixed && left > BriefWait && (!wait.PerKey || h.key == ""):
		q.stepAside(env, h, ref.Place, left)
		return nil, steppedAside
	case inLine && !wait.PerKey:
		q.Ticket = Ticket{Quota: wait.Quota, Until: wait.Until}
	case wait.PerKey && ref.Account != "":
		q.holdUp(env, h, ref.Account, wait.Until)
		return nil, keyWaits
	case inLine && len(q.roster.selective) == 0 && q.backlog.onlyOffers(h.key):
		// Many queues may wait for the same key, as the subscriptions of one topic do.
		q.Ticket = Ticket{Quota: wait.Quota, Key: h.key, Until: wait.Until}
	case wait.PerKey:
		q.backlog.throttle(env, h, wait.Until)
		return nil, keyWaits
	default:
		q.retryAt = sat.Earliest(q.retryAt, wait.Until)
	}
	return nil, queueWaits
}

// charge is Admit, and pays its steps.
func (e *Env) charge(own, origin Terms, key Key, size sat.Size) ([]Permit, *Wait) {
	if e.Spend(len(own.Policy.DeliveryQuotas)); origin != own {
		e.Spend(len(origin.Policy.DeliveryQuotas))
	}
	return e.Admit(own, origin, key, size)
}

// renewTicket ends a dispatch. A queue keeps its old place in line until it has been served.
func (q *Queue) renewTicket(env *Env, old Ticket, served bool) {
	if served {
		old = Ticket{}
	}
	switch {
	case q.Ticket.Quota == "" && env.Steps < 0:
		q.Ticket = old
	case q.Ticket.Quota == "":
	case old.Order != 0:
		q.Ticket.Order = old.Order
	default:
		q.Ticket.Order = env.NewID()
	}
}

// onlyOffers reports whether no other key is waiting for its turn.
func (b *Backlog) onlyOffers(key Key) bool {
	for i := range b.rotations {
		if r := &b.rotations[i]; !r.empty() && (!r.single() || *r.head() != key) {
			return false
		}
	}
	return len(b.parkings)+len(b.holdups) == 0
}
