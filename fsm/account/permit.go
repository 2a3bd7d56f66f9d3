package account

import (
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// permit is a caller's hold on concurrency quotas and breakers.
type permit struct {
	id uint64
	// owner is the node incarnation that it ends with, or 0 if it ends by time.
	owner uint64
	user  string
	began int64
	held  []queue.Permit
}

func (p *permit) Code(c *codec.Coder) {
	codec.Int(c, &p.id)
	codec.Int(c, &p.owner)
	codec.String(c, &p.user)
	codec.Int(c, &p.began)
	codec.Records(c, &p.held)
}

func (cs *Callers) issue(w *waiter, held []queue.Permit, delay time.Duration) uint64 {
	p := &permit{id: cs.host.NewID(), owner: w.from.Owner, user: w.User, began: cs.host.Now(), held: held}
	if w.Detached {
		life := limits.MaxDuration
		for _, h := range held {
			life = min(life, cs.quotas.rules[h.Quota].PermitLife())
		}
		p.owner = 0
		cs.host.ExpirePermitAt(cs.host.Now()+int64(delay+life), p.id)
	}
	cs.permits.Insert(p.id, p)
	return p.id
}

func (cs *Callers) release(p *permit, result limits.Result) {
	cs.quotas.Return(p.held, limits.Outcome{Result: result, Took: time.Duration(cs.host.Now() - p.began), Began: p.began})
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
	if p := cs.permits.Peek(id); p != nil {
		cs.release(p, limits.Abandoned)
	}
}
