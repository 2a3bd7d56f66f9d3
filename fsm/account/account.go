package account

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// Host is the rest of the state machine.
type Host interface {
	// Now is log time.
	Now() sat.Time
	// Stepwise, Step and Spend are those of a queue.Env.
	Stepwise() bool
	Step() bool
	Spend(steps int)
	// Revision is above 0 from the level Stepwise, and rises with each change of the policy or of a key's plan.
	Revision() uint64
	// NewID returns a number that it never returned before.
	NewID() uint64
	PolicyOf(queue destination.Name) *queue.Policy
	// BytesOf is the size of what a queue holds or has coming, or 0 if there is no such queue.
	BytesOf(queue destination.Name) sat.Size
	// BytesOfKey is what counts against a key's key_limit.
	BytesOfKey(name destination.Name, key queue.Key) sat.Size
	// OwedBy counts the copies that a topic has yet to hand on, and the feeds that they are on.
	OwedBy(topic destination.Name) (copies int64, feeds int)
	// ExpireCounterAt and ExpirePermitAt move the call of ExpireCounter or ExpirePermit that an expiry
	// stands for. The zero time cancels it.
	ExpireCounterAt(e *Expiry, due sat.Time, id CounterID)
	ExpirePermitAt(e *Expiry, due sat.Time, id uint64)
	// Charged announces a grant by a quota that counts per key or per user.
	Charged(CounterID)
	// Answer ends a Request.
	Answer(to Caller, grant *Grant, refused *refusal.Error)
}

// Expiry is a record's handle on the call that will end it. It is empty below the level Stepwise.
type Expiry struct {
	Due   sat.Time
	Order uint64
}

// Code lists the stored fields.
func (e *Expiry) Code(c *codec.Coder) {
	e.Due.Code(c)
	codec.Int(c, &e.Order)
}

// Accounts is all of them.
type Accounts struct {
	Quotas  *Quotas
	Plans   *Plans
	Meters  *Meters
	Callers *Callers
}

// Open reads the accounts from a store. UsePolicy must follow.
func Open(s *store.Store, usage *Usage, host Host) Accounts {
	meters := &Meters{host: host, usage: usage}
	quotas := openQuotas(s, host, meters)
	meters.quotas, quotas.plans = quotas, openPlans(s, quotas)
	return Accounts{quotas, quotas.plans, meters, openCallers(s, host, meters)}
}

// UsePolicy puts a policy's limits and quotas in force.
func (a Accounts) UsePolicy(doc *policy.Document) {
	a.Meters.limits = doc.Usage
	a.Quotas.rules = make(map[string]*quota, len(doc.Quotas))
	a.Plans.quotas = nil
	for name, q := range doc.Quotas {
		if a.Quotas.rules[name] = newQuota(name, q); len(q.Plans) > 0 {
			a.Plans.quotas = append(a.Plans.quotas, name)
		}
	}
	slices.Sort(a.Plans.quotas)
}
