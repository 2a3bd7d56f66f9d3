package fsm

import "github.com/sluicemq/sluice/internal/codec"

// RaiseLevel begins the use of a level's fields, commands and rules. A node proposes it once every
// member runs that level; one that does not would stop on meeting it.
type RaiseLevel struct{ Level codec.Level }

func (*RaiseLevel) kind() kind { return kindRaiseLevel }

// Code lists the logged fields.
func (r *RaiseLevel) Code(c *codec.Coder) { codeLevel(c, &r.Level) }

func (r *RaiseLevel) apply(m *Machine, from Address) {
	wasStepwise := m.env.Stepwise()
	m.root.level = max(m.root.level, r.Level)
	if m.env.Level = m.root.level; m.env.Stepwise() && !wasStepwise {
		m.root.firstTracked = m.messages.bodies.NextID()
		m.env.FirstTracked = m.root.firstTracked
		m.revisitAll()
		m.jobs.start(&reviewAll{})
		for _, backlog := range m.queues.purged.Sorted() {
			m.jobs.start(&discard{backlog: backlog.ID(), erase: true})
		}
	}
	m.effects.reply(from, nil)
}

func codeLevel(c *codec.Coder, level *codec.Level) { codec.Enum(c, level, codec.Latest) }
