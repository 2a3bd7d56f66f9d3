package account

import (
	"fmt"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// permit is a caller's hold on concurrency quotas and breakers.
type permit struct {
	id uint64
	// owner is the node incarnation that it ends with, or 0 if it ends by time.
	owner  uint64
	user   string
	began  sat.Time
	held   []queue.Permit
	expiry Expiry
}

func (p *permit) Code(c *codec.Coder) {
	codec.Int(c, &p.id)
	codec.Int(c, &p.owner)
	codec.String(c, &p.user)
	p.began.Code(c)
	codec.Records(c, &p.held)
	codec.AddedRecord(c, codec.Stepwise, &p.expiry)
}

func weighPermit(_ int, p *permit) int {
	weight := 3*queue.RecordWeight + len(p.user)
	for _, h := range p.held {
		weight += 4 + len(h.Quota) + len(h.Key)
	}
	return weight
}

// maxPermits bounds those of a cluster, whose records stay in memory. Only the ones that end by time
// are refused, since each connection's own are bounded by its node.
const maxPermits = 250_000

// checkPermits refuses a request that would hold a permit too many.
func (cs *Callers) checkPermits(r *Request) *refusal.Error {
	if !r.Detached || cs.permits.Len() < maxPermits || !cs.host.Stepwise() {
		return nil
	}
	for _, name := range r.Quotas {
		if cs.quotas.rules[name].common.Holds() {
			return &refusal.Error{Code: refusal.QuotaExceeded, Limit: name, RetryAfter: fullRetry, Message: fmt.Sprintf(
				"quota %q cannot give a permit, as the cluster has its limit of %d out; release them when the work is done, or shorten permit_ttl", name, maxPermits)}
		}
	}
	return nil
}

func (cs *Callers) issue(w *waiter, held []queue.Permit, delay time.Duration) uint64 {
	p := &permit{id: cs.host.NewID(), owner: w.from.Owner, user: w.User, began: cs.host.Now(), held: held}
	if w.Detached {
		life := limits.MaxDuration
		for _, h := range held {
			life = min(life, cs.quotas.rules[h.Quota].PermitLife())
		}
		p.owner = 0
		cs.host.ExpirePermitAt(&p.expiry, cs.host.Now().Add(delay).Add(life), p.id)
	}
	cs.permits.Insert(p.id, p)
	return p.id
}

func (cs *Callers) release(p *permit, result limits.Result) {
	cs.quotas.Return(p.held, limits.Outcome{Result: result, Took: cs.host.Now().Sub(p.began), Began: p.began})
	if expiry := p.expiry; expiry.Order != 0 {
		cs.host.ExpirePermitAt(&expiry, sat.Time{}, p.id)
	}
	cs.permits.Delete(p.id)
}

// Release takes back a permit from the user who holds it.
func (cs *Callers) Release(id uint64, user string, result limits.Result) *refusal.Error {
	p := cs.permits.Peek(id)
	if p == nil || p.user != user {
		return refusal.New(refusal.LeaseExpired, "permit %d is not held: it was released already, or its time or its connection ended", id)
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
