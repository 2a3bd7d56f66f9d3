package broker

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

const (
	// maxPicks is how far ahead of its consumer a search runs. It resumes at half of that.
	maxPicks = 256
	// maxLeads bounds the newly ready messages that a search remembers for each priority.
	maxLeads = 1024
)

// search finds the messages of one queue that a consumer's filter wants, and logs them as picks.
// It sweeps the backlog once and from then on follows leads, so it reads each message once.
type search struct {
	broker *Broker
	// number names the consumer in the log.
	number  uint64
	queue   string
	filter  func(*Delivery) bool
	cursors [queue.Priorities]cursor
	// proposed says that picks are on their way, so the replica's count of them is behind.
	proposed bool
}

// cursor is what is left to read at one priority.
type cursor struct {
	sweep *queue.Sweep
	// leads are in the order of their places. Those from missed on did not fit, and take another sweep.
	leads  []queue.Held
	missed uint64
}

// searches is a node's searches, by consumer and by queue.
type searches struct {
	byNumber map[uint64]*search
	byQueue  map[string][]*search
}

// startSearch is called when the consumer has been logged.
func (b *Broker) startSearch(number uint64, name string, filter func(*Delivery) bool) {
	s := &search{broker: b, number: number, queue: name, filter: filter}
	b.searches.byNumber[number] = s
	b.searches.byQueue[name] = append(b.searches.byQueue[name], s)
	s.startOver()
	b.scanNow(s)
}

func (b *Broker) endSearch(number uint64) {
	s := b.searches.byNumber[number]
	if s == nil {
		return
	}
	delete(b.searches.byNumber, number)
	b.searches.byQueue[s.queue] = slices.DeleteFunc(b.searches.byQueue[s.queue], func(other *search) bool { return other == s })
	if len(b.searches.byQueue[s.queue]) == 0 {
		delete(b.searches.byQueue, s.queue)
	}
}

// followLeads hands an entry's news to the searches.
func (b *Broker) followLeads(effects *fsm.Effects) {
	for i := range effects.Leads {
		lead := &effects.Leads[i]
		for _, s := range b.searches.byQueue[lead.Queue] {
			s.cursors[lead.Ref.Priority].add(queue.Held{Key: lead.Key, Ref: lead.Ref})
			b.wake(s)
		}
	}
	for _, prompt := range effects.Prompts {
		if s := b.searches.byNumber[prompt.Consumer.Number]; s != nil && prompt.Consumer.Owner == b.owner {
			if prompt.Afresh {
				s.startOver()
			}
			b.wake(s)
		}
	}
	if len(effects.Leads) > 0 {
		b.scanSome() // so that a message is picked before its publisher hears that it is stored
	}
}

func (s *search) startOver() {
	for priority := range s.cursors {
		s.cursors[priority] = cursor{missed: 1}
	}
}

func (s *search) scan(budget *int64) (more bool) {
	b := s.broker
	if b.searches.byNumber[s.number] != s || s.proposed {
		return false
	}
	c, q := b.machine.Consumer(queue.ConsumerID{Owner: b.owner, Number: s.number}), b.machine.Queue(s.queue)
	if c == nil {
		return false
	}
	pick := &fsm.Pick{Consumer: s.number, Looked: q.LastPlace()}
	exhausted := true
	for priority := queue.Priorities - 1; priority >= 0 && exhausted; priority-- {
		exhausted = s.follow(uint8(priority), q, c, pick, budget)
	}
	if len(pick.Spots) == 0 && !q.Awaits(c) {
		return !exhausted && *budget <= 0
	}
	if last := len(pick.Spots) - 1; last >= 0 && !exhausted {
		pick.Looked = pick.Spots[last].Place // there are more, which others are not to run ahead of
	}
	s.proposed = true
	b.propose(pick, proposalFunc(func(*fsm.Answer) {
		s.proposed = false
		b.wake(s)
	}))
	return false
}

// follow adds one cursor's matches to pick, and reports whether it came to the end.
func (s *search) follow(priority uint8, q *queue.Queue, c *queue.Consumer, pick *fsm.Pick, budget *int64) bool {
	t := &s.cursors[priority]
	for t.remains(q, priority) {
		place, limit := uint64(math.MaxUint64), maxPicks
		if t.leadIsNext() {
			place = t.leads[0].Ref.Place
		}
		if len(pick.Spots) == 0 {
			limit /= 2
		}
		if *budget <= 0 || c.PicksBefore(priority, place)+len(pick.Spots) >= limit {
			return false
		}
		held, found := queue.Held{}, true
		if t.leadIsNext() {
			held, t.leads = t.leads[0], t.leads[1:]
		} else {
			held, found = s.broker.step(t.sweep, q, budget)
		}
		if found && s.broker.matches(s.filter, s.queue, &held, budget) {
			pick.Spots = append(pick.Spots, queue.Spot{Key: held.Key, Priority: priority, Place: held.Ref.Place})
		}
	}
	return true
}

// remains reports whether there is more to read, and starts a sweep if that is what it takes.
func (t *cursor) remains(q *queue.Queue, priority uint8) bool {
	if t.missed != 0 && len(t.leads) == 0 && (t.sweep == nil || t.sweep.Done()) {
		t.sweep, t.missed = q.Sweep(priority, t.missed), 0
	}
	if t.sweep != nil && t.sweep.Done() {
		t.sweep = nil
	}
	return t.sweep != nil || len(t.leads) > 0
}

// leadIsNext puts a message that came back ahead of the sweep, and a new one behind it.
func (t *cursor) leadIsNext() bool {
	return len(t.leads) > 0 && (t.sweep == nil || t.leads[0].Ref.Place <= t.sweep.UpTo())
}

func (t *cursor) add(lead queue.Held) {
	place := lead.Ref.Place
	if t.missed != 0 && place >= t.missed || t.sweep != nil && t.sweep.WillReach(lead.Key, place) {
		return
	}
	at, known := slices.BinarySearchFunc(t.leads, place, func(h queue.Held, place uint64) int { return cmp.Compare(h.Ref.Place, place) })
	if known {
		t.leads[at] = lead
		return
	}
	if t.leads = slices.Insert(t.leads, at, lead); len(t.leads) > maxLeads {
		t.leads, t.missed = t.leads[:maxLeads], t.leads[maxLeads].Ref.Place
	}
}
