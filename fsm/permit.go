package fsm

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// permit is a caller's hold on concurrency quotas and breakers.
type permit struct {
	id uint64
	// owner is the node incarnation that it ends with, or 0 if a chore will end it.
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

const abandoned = limits.Abandoned

func (m *Machine) issue(w *waiter, held []queue.Permit, delay time.Duration) uint64 {
	p := &permit{id: m.env.NewID(), owner: w.from.Owner, user: w.User, began: m.env.Now, held: held}
	if w.Detached {
		life := limits.MaxDuration
		for _, h := range held {
			life = min(life, m.quotas[h.Quota].PermitLife())
		}
		p.owner = 0
		m.schedule(m.env.Now+int64(delay+life), chore{kind: expirePermit, permit: p.id})
	}
	m.permits.Insert(p.id, p)
	return p.id
}

func (m *Machine) release(p *permit, result limits.Result) {
	m.giveBack(p.held, limits.Outcome{Result: result, Took: time.Duration(m.env.Now - p.began), Began: p.began})
	m.permits.Delete(p.id)
}

// offerReturnedPermits wakes the callers, and then the queues, that waited for what came back.
func (m *Machine) offerReturnedPermits() {
	if len(m.returned) == 0 {
		return
	}
	names := map[string]bool{}
	for _, id := range m.returned {
		m.serveLine(id)
		names[id.Name] = true
	}
	m.returned = m.returned[:0]
	for _, id := range slices.Collect(m.queueAgenda.dueBy(m.env.Now + int64(permitPoll))) {
		if wait := m.queues.Peek(id.Name).Waiting; wait != nil && names[wait.Quota] {
			m.editQueue(id.Name)
		}
	}
}

// Release gives a permit back.
type Release struct {
	Permit uint64
	User   string
	Result limits.Result
}

func (*Release) kind() kind { return kindRelease }

// Code lists the logged fields.
func (r *Release) Code(c *codec.Coder) {
	codec.Int(c, &r.Permit)
	codec.String(c, &r.User)
	codec.Enum(c, &r.Result, limits.Abandoned)
}

func (r *Release) apply(m *Machine, from Address) {
	p := m.permits.Peek(r.Permit)
	if p == nil || p.user != r.User {
		m.reply(from, refusal.New(refusal.LeaseExpired, "permit %d is not held: it was released already, or its time or its connection ended", r.Permit))
		return
	}
	m.release(p, r.Result)
	m.reply(from, nil)
}
