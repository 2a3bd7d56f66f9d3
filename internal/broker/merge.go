package broker

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// maxSources bounds the queues that one consumer reads.
const maxSources = 1024

// merge is a feed from every queue that matches a list of patterns. It has a consumer in the log
// for each, and each has room for at least one message, since any queue may get the next. What
// the consumer itself has no room for waits here.
type merge struct {
	consumer *consumer
	patterns []destination.Name
	traits   queue.Traits
	sources  []*source
	surplus  []surplus
}

type surplus struct {
	from *source
	fsm.Delivery
}

// merges is a node's merges, and their sources by the number of their consumer in the log.
type merges struct {
	all     map[*merge]struct{}
	sources map[uint64]*source
}

func covers(patterns []destination.Name, name destination.Name) bool {
	return slices.ContainsFunc(patterns, func(p destination.Name) bool { return p.Reads(name) })
}

// queuesMatching lists the names among patterns, then the other queues that they cover.
func queuesMatching(state fsm.View, patterns []destination.Name) []destination.Name {
	names := slices.DeleteFunc(slices.Clone(patterns), destination.Name.IsPattern)
	if len(names) == len(patterns) {
		return names
	}
	for q := range state.Queues() {
		if covers(patterns, q.Name) && !slices.Contains(patterns, q.Name) {
			names = append(names, q.Name)
		}
	}
	return names
}

func tooManySources(patterns []destination.Name) *refusal.Error {
	return refusal.New(refusal.TooLarge, "%q covers more than %d queues; use several consumers with narrower patterns", destination.List(patterns...), maxSources)
}

func (c *consumer) merge(patterns []destination.Name, traits queue.Traits) *refusal.Error {
	b := c.session.broker
	names := queuesMatching(b.replica.State(), patterns)
	if len(names) > maxSources {
		return tooManySources(patterns)
	}
	m := &merge{consumer: c, patterns: patterns, traits: traits}
	c.feed, b.merges.all[m] = m, struct{}{}
	for _, name := range names {
		m.add(name, !slices.Contains(patterns, name))
	}
	c.barrier(replica.OnAnswer(func(a *fsm.Answer) { c.confirm(a.Refusal) }))
	return nil
}

// add starts to read a queue. One that was only found, not named, is not made if it has gone.
func (m *merge) add(name destination.Name, found bool) {
	c, b := m.consumer, m.consumer.session.broker
	s := &source{queue: name, merge: m, number: b.proposals.NewNumber()}
	m.sources, b.merges.sources[s.number] = append(m.sources, s), s
	s.credit = m.creditOf(s, min(m.share(), 1))
	command := &fsm.Subscribe{Consumer: s.number, Queue: name, Credit: s.credit, Traits: m.traits, IfExists: found}
	b.proposals.Propose(command, replica.OnAnswer(func(a *fsm.Answer) {
		switch {
		case b.merges.sources[s.number] != s:
		case a.Refusal != nil && found:
			m.lose(s)
		case a.Refusal != nil:
			c.abort(a.Refusal)
		case m.traits.Selective:
			c.startSelection(s.number, name)
		}
	}))
}

// addQueues has each merge read the new queues that it covers.
func (ms *merges) addQueues(names []destination.Name) {
	for _, name := range names {
		for m := range ms.all {
			switch {
			case !covers(m.patterns, name) || m.reads(name):
			case len(m.sources) == maxSources:
				m.consumer.abort(tooManySources(m.patterns))
			default:
				m.add(name, true)
			}
		}
	}
}

func (m *merge) reads(name destination.Name) bool {
	return slices.ContainsFunc(m.sources, func(s *source) bool { return s.queue == name })
}

// lose forgets a source whose queue was deleted, with all that came from it.
func (m *merge) lose(s *source) {
	c, b := m.consumer, m.consumer.session.broker
	m.forget(s)
	m.sources = slices.DeleteFunc(m.sources, func(other *source) bool { return other == s })
	m.surplus = slices.DeleteFunc(m.surplus, func(d surplus) bool { return d.from == s })
	c.held = slices.DeleteFunc(c.held, func(h holding) bool {
		if h.source == s {
			c.count(h, -1)
		}
		return h.source == s
	})
	if _, exists := b.replica.State().Queue(s.queue); exists { // it has been made anew already
		m.add(s.queue, true)
	}
	m.refill()
}

func (m *merge) forget(s *source) {
	b := m.consumer.session.broker
	delete(b.merges.sources, s.number)
	b.selections.end(s.number)
}

func (m *merge) deliver(from *source, d *fsm.Delivery) {
	m.surplus = append(m.surplus, surplus{from, *d})
	// It may have been leased just before the consumer stopped asking, and no settlement is to come.
	if m.refill(); m.share() == 0 && from.credit.Messages <= from.held {
		m.releaseSurplus()
	}
}

func (m *merge) refill() {
	for c := m.consumer; len(m.surplus) > 0 && c.hasRoom(); m.surplus = m.surplus[1:] {
		c.pass(m.surplus[0].from, m.surplus[0].Delivery)
	}
}

// share is how many messages each source may lease beyond those that the consumer holds.
func (m *merge) share() int {
	c := m.consumer
	free := c.credit.Messages - len(c.held)
	if free <= 0 && (c.prefetch == 0 || c.credit.Messages == 0) {
		return 0
	}
	return max(1, free/max(len(m.sources), 1))
}

func (m *merge) creditOf(s *source, share int) queue.Credit {
	return queue.Credit{Messages: s.held + share, Bytes: m.consumer.credit.Bytes, Workers: s.held + min(share, 1)}
}

func (m *merge) settle(command *fsm.Settle, ended []holding, p replica.Proposal) {
	b := m.consumer.session.broker
	tags := map[*source][]uint64{}
	for _, h := range ended {
		tags[h.source] = append(tags[h.source], h.leaseTag)
	}
	m.refill()
	share := m.share()
	var refused *refusal.Error
	for _, s := range m.sources {
		credit := m.creditOf(s, share)
		starved := s.credit.Workers <= s.held || s.credit.Bytes < credit.Bytes && s.held > 0
		if len(tags[s]) > 0 || credit != s.credit && (share == 0 || starved) {
			s.credit = credit
			b.proposals.Propose(&fsm.Settle{Consumer: s.number, Tags: tags[s], Ending: command.Ending, Credit: credit},
				replica.OnAnswer(func(a *fsm.Answer) { refused = cmp.Or(refused, a.Refusal) }))
		}
	}
	if share == 0 {
		m.releaseSurplus()
	}
	if p != nil {
		m.consumer.barrier(replica.OnAnswer(func(a *fsm.Answer) {
			a.Refusal = cmp.Or(a.Refusal, refused)
			p.Answered(a)
		}))
	}
}

// releaseSurplus gives back what a consumer that has stopped asking might never take.
func (m *merge) releaseSurplus() {
	for _, d := range slices.Backward(m.surplus) {
		m.consumer.session.broker.proposals.Propose(&fsm.Settle{
			Consumer: d.from.number, Tags: []uint64{d.Tag}, Ending: queue.Ending{Verdict: Released}, Credit: d.from.credit,
		}, nil)
	}
	m.surplus = nil
}

func (m *merge) backlogged() bool {
	return len(m.surplus) > 0 || slices.ContainsFunc(m.sources, func(s *source) bool {
		q, exists := m.consumer.session.broker.replica.State().Queue(s.queue)
		return exists && q.Ready() > 0
	})
}

func (m *merge) end(died bool, seen uint64) {
	b := m.consumer.session.broker
	started := map[*source]uint64{}
	for _, h := range m.consumer.held {
		if h.tag <= seen {
			started[h.source] = h.leaseTag
		}
	}
	for _, s := range m.sources {
		m.forget(s)
		b.proposals.Propose(&fsm.Detach{Consumer: s.number, Died: died, Seen: started[s]}, nil)
	}
	m.sources, m.surplus = nil, nil
	delete(b.merges.all, m)
}
