package fsm

import (
	"time"

	"github.com/sluicemq/sluice/internal/codec"
)

// forgetEvery is the grain of chores that only free space, so that one tick serves many.
const forgetEvery = 5 * time.Second

// chore is something to forget or end later. It checks for itself whether it still applies.
type chore struct {
	kind   choreKind
	id     CounterID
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

func (m *Machine) schedule(due int64, ch chore) {
	if ch.kind != expirePermit {
		due += int64(forgetEvery) - due%int64(forgetEvery)
	}
	m.root.chores.Push(m.env.Host, m.chores, due, &ch)
}

func (m *Machine) runChores() {
	for ; m.env.Steps > 0 && m.root.chores.DueBy(m.env.Now); m.env.Steps-- {
		switch ch := m.root.chores.Pop(m.chores); ch.kind {
		case expireProducer:
			m.expireProducer(ch.id.Name)
		case expireDedup:
			m.expireDedup(dedupID(ch.id))
		case expireCounter:
			m.expireCounter(ch.id)
		case expirePermit:
			if p := m.permits.Peek(ch.permit); p != nil {
				m.release(p, abandoned)
			}
		}
	}
}
