package account

import (
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// Host is the rest of the state machine.
type Host interface {
	// Now is log time.
	Now() int64
	// NewID returns a number that it never returned before.
	NewID() uint64
	PolicyOf(queue destination.Name) *queue.Policy
	// BytesOf is the size of what a queue holds, or 0 if there is no such queue.
	BytesOf(queue destination.Name) int64
	// ExpireCounterAt and ExpirePermitAt arrange calls of ExpireCounter and ExpirePermit.
	ExpireCounterAt(due int64, id CounterID)
	ExpirePermitAt(due int64, id uint64)
	// Charged announces a grant by a quota that counts per key or per user.
	Charged(CounterID)
	// Answer ends a Request.
	Answer(to Caller, grant *Grant, refused *refusal.Error)
}

// Accounts is all of them.
type Accounts struct {
	Quotas  *Quotas
	Meters  *Meters
	Callers *Callers
}

// Open reads the accounts from a store. UsePolicy must follow.
func Open(s *store.Store, usage *Usage, host Host) Accounts {
	quotas := openQuotas(s, host)
	meters := &Meters{host: host, usage: usage, quotas: quotas}
	return Accounts{quotas, meters, openCallers(s, host, quotas, meters)}
}

// UsePolicy puts a policy's limits and quotas in force.
func (a Accounts) UsePolicy(doc *policy.Document) {
	a.Meters.limits = doc.Usage
	a.Quotas.rules = make(map[string]*quota, len(doc.Quotas))
	for name, q := range doc.Quotas {
		a.Quotas.rules[name] = &quota{name, q, q.Rule("")}
	}
}
