package fsm

import (
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/queue"
)

// forgetEvery is the grain of chores that only free space, so that one tick serves many.
const forgetEvery = 5 * time.Second

// chore is something to forget or end later. It checks for itself whether it still applies.
type chore struct {
	kind   choreKind
	id     account.CounterID
	permit uint64
}

type choreKind uint8

const (
	expireProducer choreKind = iota + 1
	expireDedup
	expireCounter
	expirePermit
)

func (ch *chore) Code(c *codec.Coder) {
	codec.Enum(c, &ch.kind, expirePermit)
	ch.id.Code(c)
	codec.Int(c, &ch.permit)
}

// chores is those that are to come. The root knows when the first is due.
type chores struct {
	timeline *store.Timeline[chore, *chore]
	schedule *queue.Schedule[chore]
	ids      queue.Host
}

func openChores(s *store.Store, root *root, ids queue.Host) chores {
	return chores{store.NewTimeline[chore](s, store.Chores), &root.chores, ids}
}

func (cs chores) add(due int64, ch chore) {
	if ch.kind != expirePermit {
		due += int64(forgetEvery) - due%int64(forgetEvery)
	}
	cs.schedule.Push(cs.ids, cs.timeline, due, &ch)
}

func (m *Machine) runChores() {
	for steps := stepsPerPhase; steps > 0 && m.root.chores.DueBy(m.root.Time); steps-- {
		switch ch := m.root.chores.Pop(m.chores.timeline); ch.kind {
		case expireProducer:
			m.producers.expire(ch.id.Name)
		case expireDedup:
			m.messages.expireDedup(dedupID(ch.id))
		case expireCounter:
			m.accounts.Quotas.ExpireCounter(ch.id)
		case expirePermit:
			m.accounts.Callers.ExpirePermit(ch.permit)
		}
	}
}
