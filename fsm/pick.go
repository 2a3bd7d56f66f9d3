package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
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
	if c := m.consumers.Edit(queue.ConsumerID{Owner: from.Owner, Number: p.Consumer}); c != nil && c.Selective {
		m.editQueue(c.Queue).Pick(c, p.Spots, p.Looked)
	}
	m.reply(from, nil)
}

// Lead is a message that has become ready, or ready again, in a queue with a selective consumer.
type Lead struct {
	Queue string
	Key   queue.Key
	Ref   queue.Ref
}

// Prompt says that a selective consumer has used up picks, or that others wait for its next.
type Prompt struct {
	Consumer queue.ConsumerID
	// Afresh says that messages it was denied may now be had, so its search starts over.
	Afresh bool
}

func (h host) Announce(q *queue.Queue, key queue.Key, ref queue.Ref) {
	h.effects.Leads = append(h.effects.Leads, Lead{q.Name, key, ref})
}

func (h host) Prompt(c *queue.Consumer, afresh bool) {
	h.consumers.Edit(c.ID)
	prompts, prompt := h.effects.Prompts, Prompt{c.ID, afresh}
	if !slices.Contains(prompts[max(len(prompts)-1, 0):], prompt) {
		h.effects.Prompts = append(h.effects.Prompts, prompt)
	}
}

// Step advances a sweep of q. It only reads.
func (m *Machine) Step(sweep *queue.Sweep, q *queue.Queue) (queue.Held, bool) {
	return sweep.Step(&m.env, q)
}

func (m *Machine) laneKeys(from queue.LaneID, limit int) (keys []queue.Key) {
	for _, encoded := range m.lanes.Keys(from, queue.LaneID{Backlog: from.Backlog + 1}, limit) {
		keys = append(keys, queue.Key(encoded[8:]))
	}
	return keys
}
