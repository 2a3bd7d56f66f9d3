package fsm

import (
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// forgetEvery is the grain of chores that only free space, so that one tick serves many.
const forgetEvery = 5 * time.Second

// chore is something to forget or end later. It checks for itself whether it still applies.
type chore struct {
	kind   choreKind
	id     account.CounterID
	permit uint64
	// order is its own, if its record may cancel it.
	order uint64
}

type choreKind uint8

const (
	expireProducer choreKind = iota + 1
	expireDedup
	expireCounter
	expirePermit
	expireOperation
	expireBranch
)

func (ch *chore) Code(c *codec.Coder) {
	codec.Enum(c, &ch.kind, expireBranch)
	ch.id.Code(c)
	codec.Int(c, &ch.permit)
	codec.Added(c, codec.Stepwise, &ch.order, codec.Int)
}

// chores is those that are to come. The root knows when the first is due. Each is metered with its record.
type chores struct {
	timeline *store.Timeline[chore, *chore]
	schedule *queue.Schedule[chore]
	ids      queue.Host
}

func openChores(s *store.Store, root *root, ids queue.Host) chores {
	return chores{store.NewTimeline[chore](s, store.Chores), &root.chores, ids}
}

func (cs chores) add(due sat.Time, ch *chore) account.Expiry {
	if ch.kind != expirePermit {
		due = due.Add(forgetEvery - time.Duration(due.Nanos())%forgetEvery)
	}
	return account.Expiry{Due: due, Order: cs.schedule.Push(cs.ids, cs.timeline, due, ch)}
}

// move cancels a record's chore, and adds another unless the time is zero.
func (cs chores) move(e *account.Expiry, due sat.Time, ch *chore, level codec.Level) {
	cs.schedule.Cancel(cs.timeline, e.Due, e.Order, ch)
	if *e = (account.Expiry{}); due.IsZero() {
		return
	}
	if added := cs.add(due, ch); level >= codec.Stepwise {
		*e, ch.order = added, added.Order
	}
}

func (m *Machine) runChores() {
	for m.root.chores.Due().DueBy(m.env.Now) && m.env.Step() {
		ch := m.root.chores.Pop(m.chores.timeline)
		if m.env.Stepwise() {
			m.env.Spend(len(ch.id.Key) / keyBytesPerStep)
		}
		switch ch.kind {
		case expireProducer:
			m.producers.expire(ch.id.Name)
		case expireDedup:
			m.messages.expireDedup(dedupID(ch.id), ch.order)
		case expireCounter:
			m.accounts.Quotas.ExpireCounter(ch.id, ch.order)
		case expirePermit:
			m.accounts.Callers.ExpirePermit(ch.permit)
		case expireOperation:
			m.operations.table.Delete(ch.id.Name)
		case expireBranch:
			m.branches.expire(Xid(ch.id.Name))
		}
	}
}
