package fsm

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// Pick names messages that a selective consumer wants. Each is leased to it in its turn, if it
// is still there and the queue's rules allow.
type Pick struct {
	Consumer uint64
	Spots    []queue.Spot
	// Looked is the place up to which others need not wait for it any more.
	Looked uint64
}

func (*Pick) kind() kind { return kindPick }

// Code lists the logged fields.
func (p *Pick) Code(c *codec.Coder) {
	codec.Int(c, &p.Consumer)
	codec.Records(c, &p.Spots)
	codec.Int(c, &p.Looked)
}

func (p *Pick) apply(m *Machine, from Address) {
	if c := m.queues.consumers.Edit(from.consumer(p.Consumer)); c != nil && c.Selective && m.queues.home(c) != nil {
		m.queues.edit(c.Queue).Pick(c, p.Spots, p.Looked)
	}
	m.effects.reply(from, nil)
}

// Arrival is a message that has become ready, or ready again, in a queue with a selective consumer.
type Arrival struct {
	Queue destination.Name
	Key   queue.Key
	Ref   queue.Ref
}

// Prompt says that a selective consumer has used up picks, or that others wait for its next.
type Prompt struct {
	Consumer queue.ConsumerID
	// Afresh says that messages it was denied may now be had, so its node looks at all of them again.
	Afresh bool
}
