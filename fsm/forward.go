package fsm

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/fsm/route"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// ends lists where a message comes to rest: its own destination, unless routes forward it. The list is good
// until the next call.
func (m *Machine) ends(msg *Message) []destination.Destination {
	if !m.forwards(msg) {
		m.oneEnd[0] = msg.Destination()
		return m.oneEnd[:]
	}
	ends := m.follow(msg)
	topics := map[destination.Name]bool{}
	for _, end := range ends {
		if end.Topic {
			topics[end.Name.VirtualSource()] = true
		}
	}
	return slices.DeleteFunc(ends, func(end destination.Destination) bool { // its topic gives it the message
		source, fed := end.Name.FedFrom()
		return !end.Topic && fed && topics[source] && m.queues.peek(end.Name) != nil
	})
}

func (m *Machine) follow(msg *Message) []destination.Destination {
	if msg.pinned != nil {
		return slices.Clone(msg.pinned)
	}
	verdicts := m.verdictsOf(msg)
	traveller := route.Traveller{WantedBy: func(name destination.Name) bool { return m.queues.peek(name).Wants(&verdicts) }}
	if !m.outdated(msg) {
		traveller.Verdicts = &verdicts
	}
	return m.routes.Follow(msg.Destination(), traveller)
}

func (m *Machine) forwards(msg *Message) bool {
	return msg.pinned != nil || !msg.Unrouted && m.routes.Forwards(msg.Destination())
}

func (m *Machine) outdated(msg *Message) bool { return msg.Verdicts.Policy != m.root.policyVersion }

// verdictsOf is blank if the policy has changed since, as the message may now reach queues that its node never thought of.
func (m *Machine) verdictsOf(msg *Message) queue.Verdicts {
	if m.outdated(msg) {
		return queue.Verdicts{}
	}
	return msg.Verdicts
}

// undecided reports whether a route needs a verdict that a message does not have.
func (m *Machine) undecided(msg *Message) bool {
	return m.routes.Selective() && m.outdated(msg) && !msg.Unrouted && len(m.routes.ConditionsOf(msg.Destination()).OfRoutes) > 0
}

// holders is the queues that get a message: some directly, and others as members of audiences.
type holders struct {
	queues    []destination.Name
	audiences []hearing
	count     int
	// archived is the topics that keep it. They are not in the count.
	archived []destination.Name
}

// hearing is an audience, with the topic by which it gets a message.
type hearing struct {
	*route.Audience
	topic destination.Name
}

// holdersOf has each queue once. Its lists are good until the next call.
func (m *Machine) holdersOf(msg *Message) holders {
	h, topics := holders{queues: m.holders.queues[:0], audiences: m.holders.audiences[:0]}, 0
	for _, end := range m.ends(msg) {
		if !end.Topic {
			h.queues = append(h.queues, end.Name)
			continue
		}
		topics++
		r := m.routes.To(end)
		if m.archives(end.Name, r.Policy) {
			h.archived = append(h.archived, end.Name)
		}
		for _, a := range r.Audiences {
			h.audiences = append(h.audiences, hearing{a, end.Name})
		}
	}
	if topics > 1 {
		slices.SortStableFunc(h.audiences, func(a, b hearing) int { return cmp.Compare(a.Source, b.Source) })
		h.audiences = slices.CompactFunc(h.audiences, func(a, b hearing) bool { return a.Audience == b.Audience })
	}
	h.count = len(h.queues)
	for _, a := range h.audiences {
		h.count += a.Len()
	}
	m.holders = h
	return h
}

// Ends lists where a message would come to rest, until the next call.
func (v View) Ends(msg *Message) []destination.Destination { return v.m.ends(msg) }

// Reach lists a destination, and all that routes might forward its messages through or to.
func (v View) Reach(from destination.Destination) []destination.Destination {
	return v.m.routes.Reach(from)
}

// StandIns is route.Table's.
func (v View) StandIns(pattern destination.Name) []destination.Name {
	if !v.m.env.Stepwise() {
		return nil
	}
	return v.m.routes.StandIns(pattern)
}

// FedByVirtualTopic reports whether a queue has the name for that.
func (v View) FedByVirtualTopic(name destination.Name) bool {
	_, fed := name.FedFrom()
	return fed || v.m.routes.MayFeed(name)
}

// KeyHeader names the header that is a message's key: its destination's key_header, or else that of a queue that
// it reaches by a route or a virtual topic.
func (v View) KeyHeader(msg *Message) string {
	m := v.m
	header := m.queues.route(msg.Destination()).Policy.KeyHeader
	if header != "" || !msg.Topic && !m.forwards(msg) {
		return header
	}
	for _, end := range m.ends(msg) {
		if header = m.queues.route(end).Policy.KeyHeader; header == "" && end.Topic {
			header = m.virtualKeyHeader(end.Name)
		}
		if header != "" {
			break
		}
	}
	return header
}

// virtualKeyHeader looks at the first few queues of a virtual topic that needs no route.
func (m *Machine) virtualKeyHeader(topic destination.Name) string {
	if !destination.DefaultVirtualTopics.Matches(topic) {
		return ""
	}
	if audience, looked := m.routes.Audience(topic.VirtualSource()), 0; audience != nil {
		for name := range audience.From("") {
			header := m.queues.peek(name).Policy().KeyHeader
			if looked++; header != "" || looked == narrow {
				return header
			}
		}
	}
	return ""
}
