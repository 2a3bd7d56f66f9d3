package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

const (
	// maxSources bounds the queues that one consumer reads, and maxSessionSources those of a session's merges together.
	maxSources        = 1024
	maxSessionSources = 65536
)

// merge is a feed from every queue that matches a list of patterns. It has a consumer in the log
// for each, and each has room for at least one message, since any queue may get the next. What
// the consumer itself has no room for waits here, unless another consumer is idle.
//
// A source is told its credit only when it has had a part in something, so a message costs the same
// however many there are.
type merge struct {
	consumer *consumer
	patterns []destination.Name
	traits   queue.Traits
	sources  map[destination.Name]*source
	surplus  []surplus
	// latest is the source of the latest delivery.
	latest *source
	// The latest message was passed on at passedAt, and had this quarantine.
	passedAt   int64
	quarantine time.Duration

	// asking says that the sources were last told to lease more.
	asking bool
	// outdated sources have passed a message on since they were last told their credit, and busy
	// ones were then told that no worker is idle.
	outdated, busy map[*source]struct{}
	// unstarted has the sources of the messages that wait here or in the consumer's buffer.
	unstarted rotation[*source]
}

type surplus struct {
	from *source
	fsm.Delivery
}

// merge starts to read what the patterns cover, and makes the named queues if need be.
func (c *consumer) merge(patterns, named []destination.Name, traits queue.Traits) *refusal.Error {
	b := c.session.broker
	names := b.merges.coverage.queuesOf(b.replica.State(), patterns)
	m := &merge{
		consumer: c, patterns: patterns, traits: traits,
		sources: map[destination.Name]*source{}, outdated: map[*source]struct{}{}, busy: map[*source]struct{}{},
	}
	if refused := m.checkRoom(len(names)); refused != nil {
		return refused
	}
	c.feed, m.asking = m, m.share() > 0
	b.merges.add(m)
	for _, name := range names {
		m.add(name, !slices.Contains(named, name) && !awaitsVirtualTopic(b.replica.State(), name))
	}
	c.barrier(replica.OnAnswer(func(a *fsm.Answer) { c.confirm(a.Refusal) }))
	return nil
}

func (m *merge) checkRoom(more int) *refusal.Error {
	switch {
	case len(m.sources)+more > maxSources:
		return refusal.New(refusal.TooLarge, "%q covers more than %d queues; use several consumers with narrower patterns",
			destination.List(m.patterns...), maxSources)
	case m.consumer.session.sources+more > maxSessionSources:
		return refusal.New(refusal.TooLarge, "the patterns and lists of this connection's consumers cover more than %d queues together; "+
			"open another connection, or use fewer consumers", maxSessionSources)
	}
	return nil
}

// extend starts to read a queue that the patterns have come to cover.
func (m *merge) extend(name destination.Name) {
	if refused := m.checkRoom(1); refused != nil {
		m.consumer.abort(refused)
		return
	}
	m.add(name, true)
}

// add starts to read a queue. One that was only found, not named, is not made if it has gone.
func (m *merge) add(name destination.Name, found bool) {
	c, b := m.consumer, m.consumer.session.broker
	s := &source{queue: name, merge: m, number: b.proposals.NewNumber()}
	m.sources[name], b.merges.sources[s.number] = s, s
	c.session.sources++
	b.readers.ReplaceOrInsert(reader{name, c})
	m.setCredit(s, min(m.share(), 1))
	command := &fsm.Subscribe{Consumer: s.number, Queue: name, Credit: s.credit, Traits: m.traits, IfExists: found, Client: c.session.client()}
	if name.IsSubscription() {
		command.Kind, command.Virtual = queue.Durable, true
	}
	c.declareInterest(command)
	if m.traits.Prefetch > 0 { // the sources share it
		command.Traits.Prefetch = max(m.traits.Prefetch/len(m.sources), 1)
	}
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

// lose drops a source whose queue was deleted.
func (m *merge) lose(s *source) {
	m.drop(s)
	b := m.consumer.session.broker
	b.merges.review(s.queue, b.replica.State()) // it may have been made anew already
}

// leave drops a source that the patterns no longer cover, and gives back what came from it.
func (m *merge) leave(s *source) {
	m.consumer.session.broker.proposals.Propose(&fsm.Detach{Consumer: s.number, Seen: m.started(m.consumer.lastSent)[s]}, nil)
	m.drop(s)
}

// drop forgets a source with all that came from it.
func (m *merge) drop(s *source) {
	m.takeSurplus(s, func(surplus) bool { return true })
	m.consumer.removeFrom(s)
	m.forget(s)
	m.refill()
}

func (m *merge) forget(s *source) {
	c, b := m.consumer, m.consumer.session.broker
	delete(m.sources, s.queue)
	delete(m.outdated, s)
	delete(m.busy, s)
	c.session.sources--
	b.readers.Delete(reader{s.queue, c})
	delete(b.merges.sources, s.number)
	b.selections.end(s.number)
}

func (m *merge) deliver(from *source, d *fsm.Delivery) {
	arrival := surplus{from, *d}
	if m.latest = from; m.cameInError(arrival) {
		m.giveBack(from, []uint64{d.Tag})
		return
	}
	m.surplus = append(m.surplus, arrival)
	from.surplus++
	m.noteUnstarted(from)
	// It may have been leased just before the consumer stopped asking, and no settlement is to come.
	if m.passSurplus(); m.share() == 0 && from.credit.Messages <= from.held {
		m.releaseSurplus()
	}
}

func (m *merge) passSurplus() {
	for c := m.consumer; len(m.surplus) > 0 && c.hasRoom(); m.surplus = m.surplus[1:] {
		next, now := m.surplus[0], c.session.broker.replica.Now()
		// Each queue keeps its suspects apart only from its own messages.
		if apart := max(m.quarantine, next.Ref.Quarantine()); apart > 0 && c.len() > 0 && time.Duration(now-m.passedAt) < apart {
			return
		}
		m.passedAt, m.quarantine = now, next.Ref.Quarantine()
		next.from.surplus--
		m.outdated[next.from] = struct{}{}
		c.pass(next.from, next.Delivery)
	}
}

func (m *merge) refill() {
	if m.passSurplus(); m.asking && m.idle() {
		for s := range m.busy {
			m.tell(s, m.share(), nil, queue.Ending{}, nil)
		}
	}
}

// catchUp renews the credit of sources that have used theirs, while a consumer that only acks has
// room. It may be waiting for a batch, and then no settlement comes to do so.
func (m *merge) catchUp() {
	if c := m.consumer; !c.paced && m.asking && c.hasRoom() {
		for s := range m.outdated {
			m.tell(s, m.share(), nil, queue.Ending{}, nil)
		}
	}
}

// idle reports whether the consumer would start another message at once.
func (m *merge) idle() bool {
	return len(m.surplus) == 0 && m.consumer.len() < m.consumer.credit.Workers
}

// share is how many messages each source may lease beyond those that the consumer holds.
func (m *merge) share() int {
	c := m.consumer
	free := c.credit.Messages - c.len()
	if free <= 0 && (c.prefetch == 0 || c.credit.Messages == 0) {
		return 0
	}
	return max(1, free/max(len(m.sources), 1))
}

// setCredit works out what a source is about to be told.
func (m *merge) setCredit(s *source, share int) {
	s.credit = queue.Credit{Messages: s.held + share, Bytes: s.bytes + bufferBytes, Workers: s.held}
	delete(m.outdated, s)
	if share > 0 && m.idle() {
		s.credit.Workers++
		delete(m.busy, s)
	} else {
		m.busy[s] = struct{}{}
	}
}

// tell ends some of a source's leases, or none, and brings its credit up to date.
func (m *merge) tell(s *source, share int, tags []uint64, ending queue.Ending, p replica.Proposal) {
	old := s.credit
	if m.setCredit(s, share); len(tags) > 0 || s.credit != old {
		m.consumer.session.broker.proposals.Propose(&fsm.Settle{Consumer: s.number, Tags: tags, Ending: ending, Credit: s.credit}, p)
	}
}

func (m *merge) settle(command *fsm.Settle, ended []holding, p replica.Proposal) {
	verdict, tags := command.Ending.Verdict, map[*source][]uint64{}
	for _, h := range ended {
		tags[h.source] = append(tags[h.source], h.leaseTag)
		m.outdated[h.source] = struct{}{}
	}
	if len(ended) > 0 && (verdict == Released || verdict == KeyPostponed) {
		m.releaseSurplus() // it must not pass what is going back
	}
	m.passSurplus()
	share := m.share()
	if asking := share > 0; asking != m.asking {
		m.asking = asking
		for _, s := range m.sources {
			m.outdated[s] = struct{}{}
		}
	}
	var refused *refusal.Error
	note := replica.OnAnswer(func(a *fsm.Answer) { refused = cmp.Or(refused, a.Refusal) })
	for s := range m.outdated {
		if verdict == Released {
			slices.Reverse(tags[s]) // newest first, so that each returns to the very head
		}
		m.tell(s, share, tags[s], command.Ending, note)
	}
	if m.refill(); share == 0 {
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
		d.from.surplus--
		m.consumer.session.broker.proposals.Propose(&fsm.Settle{
			Consumer: d.from.number, Tags: []uint64{d.Tag}, Ending: queue.Ending{Verdict: Released}, Credit: d.from.credit,
		}, nil)
	}
	m.surplus = nil
}

// backlogged need not ask every queue: one that has a message ready has leased one to the surplus.
func (m *merge) backlogged() bool {
	if len(m.surplus) > 0 || m.latest == nil {
		return len(m.surplus) > 0
	}
	q, exists := m.consumer.session.broker.replica.State().Queue(m.latest.queue)
	return exists && q.Ready() > 0
}

// started is each source's last lease among the consumer's tags up to seen.
func (m *merge) started(seen uint64) map[*source]uint64 {
	last := map[*source]uint64{}
	for h := range m.consumer.all() {
		if h.tag <= seen {
			last[h.source] = h.leaseTag
		}
	}
	return last
}

func (m *merge) end(died bool, seen uint64) {
	b, started, among := m.consumer.session.broker, m.started(seen), 0
	if died && len(started) > 1 {
		for h := range m.consumer.all() {
			if h.tag <= seen {
				among++
			}
		}
	}
	if among > 0 && b.replica.State().Level() < codec.Stepwise { // the log cannot say so yet, and none must be blamed
		died, among = false, 0
	}
	for _, s := range m.sources {
		m.forget(s)
		m.consumer.session.giveUp(&fsm.Detach{Consumer: s.number, Died: died, Seen: started[s], Started: among})
	}
	m.surplus = nil
	b.merges.remove(m)
}
