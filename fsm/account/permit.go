package account

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// permit is a caller's hold on concurrency quotas and breakers, and its estimates for others.
type permit struct {
	id uint64
	// owner is the node incarnation that it ends with, or 0 if it ends by time.
	owner    uint64
	user     string
	began    sat.Time
	held     []queue.Permit
	reserved []reservation
	// delay is how long after it began a leaky bucket let the call start. It is 0 below the level Stepwise.
	delay  time.Duration
	expiry Expiry
}

func (p *permit) Code(c *codec.Coder) {
	codec.Int(c, &p.id)
	codec.Int(c, &p.owner)
	codec.String(c, &p.user)
	p.began.Code(c)
	codec.Records(c, &p.held)
	codec.AddedRecord(c, codec.Stepwise, &p.expiry)
	codec.AddedRecords(c, codec.Stepwise, &p.reserved)
	codec.Added(c, codec.Stepwise, &p.delay, codec.Int)
}

func weighPermit(_ int, p *permit) int {
	weight := 3*queue.RecordWeight + len(p.user)
	for _, h := range p.held {
		weight += 4 + len(h.Quota) + len(h.Key)
	}
	for _, r := range p.reserved {
		weight += 4 + len(r.Name) + len(r.Key)
	}
	return weight
}

// maxPermits bounds those of a cluster, whose records stay in memory. Only the ones that end by time
// are refused, since each connection's own are bounded by its node.
const maxPermits = 250_000

// checkPermits refuses a request that would hold a permit too many, or a reservation of nothing.
func (cs *Callers) checkPermits(r *Request) *refusal.Error {
	settles := func(name string) bool { return cs.quotas.rules[name].common.Settles() }
	if r.Reserve && !slices.ContainsFunc(r.Quotas, settles) {
		return refusal.New(refusal.BadRequest, "quota %q is of the kind %s, whose grants cannot be corrected; reserve from a token bucket or a window",
			r.Quotas[0], cs.quotas.rules[r.Quotas[0]].common.Algorithm)
	}
	if !r.Detached && !r.Reserve || cs.permits.Len() < maxPermits || !cs.host.Stepwise() {
		return nil
	}
	for _, name := range r.Quotas {
		if cs.quotas.rules[name].common.Holds() || r.Reserve && settles(name) {
			return &refusal.Error{Code: refusal.QuotaExceeded, Limit: name, RetryAfter: fullRetry, Message: fmt.Sprintf(
				"quota %q cannot give a permit, as the cluster has its limit of %d out; "+
					"release them when the work is done, or shorten permit_ttl and reserve_ttl", name, maxPermits)}
		}
	}
	return nil
}

// issue completes a permit and puts it into the grant. One that only reserves keeps nobody waiting, so it
// outlasts its connection, and can be settled after a failover.
func (cs *Callers) issue(w *waiter, p *permit, grant *Grant) {
	p.id, p.owner, p.user, p.began = cs.host.NewID(), w.from.Owner, w.User, cs.host.Now()
	if cs.host.Stepwise() {
		p.delay = grant.Delay
	}
	if grant.Permit, grant.Detached = p.id, w.Detached || len(p.held) == 0; grant.Detached {
		life := limits.MaxDuration
		for _, h := range p.held {
			life = min(life, cs.quotas.rules[h.Quota].PermitLife())
		}
		for _, r := range p.reserved {
			life = min(life, cs.quotas.rules[r.Name].ReservationLife())
		}
		p.owner = 0
		cs.host.ExpirePermitAt(&p.expiry, cs.host.Now().Add(grant.Delay).Add(life), p.id)
	}
	cs.permits.Insert(p.id, p)
}

func (cs *Callers) release(p *permit, result limits.Result) {
	cs.host.Spend((len(p.held) + len(p.reserved)) / claimsPerStep)
	cs.quotas.Return(p.held, limits.Outcome{Result: result, Took: cs.host.Now().Sub(p.began.Add(p.delay)), Began: p.began})
	if expiry := p.expiry; expiry.Order != 0 {
		cs.host.ExpirePermitAt(&expiry, sat.Time{}, p.id)
	}
	cs.permits.Delete(p.id)
}

// Release takes back a permit from the user who holds it. An estimate whose real cost is not given stays spent.
func (cs *Callers) Release(id uint64, user string, result limits.Result, costs []Cost) *refusal.Error {
	p := cs.permits.Peek(id)
	if p == nil || p.user != user {
		return refusal.New(refusal.LeaseExpired, "permit %d is not held: it was released already, or its time or its connection ended", id)
	}
	if refused := p.checkCosts(costs); refused != nil {
		return refused
	}
	for _, r := range p.reserved {
		if used, given := p.costOf(r, costs); given && r.charged {
			cs.quotas.settle(r, p.began, used)
		}
	}
	cs.release(p, result)
	return nil
}

// ExpirePermit takes back a permit whose time is up, if it is still out.
func (cs *Callers) ExpirePermit(id uint64) {
	if p := cs.permits.Edit(id); p != nil {
		p.expiry = Expiry{}
		cs.release(p, limits.Abandoned)
	}
}
