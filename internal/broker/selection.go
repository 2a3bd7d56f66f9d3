package broker

import (
	"math"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// maxPicks is how far ahead of its consumer a selection runs. It resumes at half of that.
const maxPicks = 256

// selection finds the messages of one queue that a consumer's filter wants, and logs them as picks.
// It sweeps the backlog once and from then on follows arrivals, so it reads each message once.
type selection struct {
	broker *Broker
	// id names the consumer in the log.
	id      queue.ConsumerID
	queue   destination.Name
	filter  func(*Delivery) bool
	cursors [queue.Priorities]cursor
	// proposed says that picks are on their way, so the replica's count of them is behind.
	proposed bool
	// at is its index among the selections of its queue.
	at int
}

// selections is a node's, by consumer and by queue.
type selections struct {
	byNumber map[uint64]*selection
	byQueue  map[destination.Name][]*selection
}

// startSelection is called when the consumer has been logged, under this number.
func (c *consumer) startSelection(number uint64, name destination.Name) {
	b := c.session.broker
	s := &selection{broker: b, id: queue.ConsumerID{Owner: b.proposals.Owner(), Number: number}, queue: name, filter: c.filter}
	b.selections.byNumber[number], s.at = s, len(b.selections.byQueue[name])
	b.selections.byQueue[name] = append(b.selections.byQueue[name], s)
	s.startOver()
	s.wake()
}

// afterPicks calls do once the messages that are ready now have been looked at, as far as one piece
// reaches, and those that were picked have been delivered. So a pull finds what is there.
func (c *consumer) afterPicks(do func()) {
	b := c.session.broker
	b.scans.after(func() {
		if _, browses := c.feed.(*browser); browses || c.removed() {
			do()
			return
		}
		c.barrier(replica.OnAnswer(func(*fsm.Answer) { do() }))
	})
}

func (ss *selections) end(number uint64) {
	s := ss.byNumber[number]
	if s == nil {
		return
	}
	delete(ss.byNumber, number)
	peers := ss.byQueue[s.queue]
	last := len(peers) - 1
	peers[s.at], peers[last].at = peers[last], s.at
	if ss.byQueue[s.queue] = slices.Delete(peers, last, last+1); last == 0 {
		delete(ss.byQueue, s.queue)
	}
}

// follow hands an entry's news to the selections.
func (ss *selections) follow(effects *fsm.Effects, owner uint64) {
	for i := range effects.Arrivals {
		arrival := &effects.Arrivals[i]
		for _, s := range ss.byQueue[arrival.Queue] {
			s.cursors[arrival.Ref.Priority].add(queue.Held{Key: arrival.Key, Ref: arrival.Ref})
			s.wake()
		}
	}
	for _, prompt := range effects.Prompts {
		if s := ss.byNumber[prompt.Consumer.Number]; s != nil && prompt.Consumer.Owner == owner {
			if prompt.Afresh {
				s.startOver()
			}
			s.wake()
		}
	}
}

func (s *selection) wake() { s.broker.scans.wake(s) }

func (s *selection) startOver() {
	for priority := range s.cursors {
		s.cursors[priority] = cursor{missed: 1}
	}
}

// view returns its queue, unless the selection or its consumer has ended.
func (s *selection) view(state fsm.View) (_ queue.View, live bool) {
	q, exists := state.Queue(s.queue)
	return q, exists && q.HasConsumer(s.id) && s.broker.selections.byNumber[s.id.Number] == s
}

func (s *selection) scan(budget *int64) (more bool) {
	r := s.broker.replica
	q, live := s.view(r.State())
	if !live || s.proposed {
		return false
	}
	pick := &fsm.Pick{Consumer: s.id.Number, Looked: q.LastPlace()}
	var exhausted bool
	for {
		found := candidates{queue: s.queue, filter: s.filter, budget: budget}
		r.Look(func(state fsm.View) { exhausted = s.gather(state, &found, len(pick.Spots)) })
		for _, held := range found.wanted(r) {
			pick.Spots = append(pick.Spots, queue.Spot{Key: held.Key, Priority: held.Ref.Priority, Place: held.Ref.Place})
		}
		if exhausted || len(found.located) == 0 {
			break
		}
	}
	if q, live = s.view(r.State()); !live || len(pick.Spots) == 0 && !q.Awaits(s.id) {
		return live && !exhausted && *budget <= 0
	}
	if last := len(pick.Spots) - 1; last >= 0 && !exhausted {
		pick.Looked = pick.Spots[last].Place // there are more, which others are not to run ahead of
	}
	s.proposed = true
	s.broker.proposals.Propose(pick, replica.OnAnswer(func(*fsm.Answer) {
		s.proposed = false
		s.wake()
	}))
	return false
}

// gather adds no more candidates than could be picked, and reports whether it came to the end.
func (s *selection) gather(state fsm.View, found *candidates, picked int) (exhausted bool) {
	q, live := s.view(state)
	for priority := queue.Priorities - 1; live && priority >= 0; priority-- {
		for t := &s.cursors[priority]; t.remains(q, uint8(priority)); {
			place, limit, ahead := uint64(math.MaxUint64), maxPicks, picked+len(found.located)
			if t.arrivalIsNext() {
				place = t.arrivals[0].Ref.Place
			}
			if ahead == 0 {
				limit /= 2
			}
			switch {
			case !found.wantsMore(q) || q.PicksBefore(s.id, uint8(priority), place)+ahead >= limit:
				return false
			case t.arrivalIsNext():
				found.add(state, t.arrivals[0])
				t.arrivals = t.arrivals[1:]
			default:
				found.step(state, q, t.sweep)
			}
		}
	}
	return true
}
