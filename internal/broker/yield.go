package broker

import (
	"slices"

	"github.com/sluicemq/sluice/queue"
)

// The log sees a merge as a consumer for each source, and is not told of each that the one consumer
// behind them has become busy: that would cost a command for every source with every message. So a
// merge may be leased what an idle consumer should have had, and then gives it back.

// sourcesPerWatch bounds the sources of one merge that a watch looks at.
const sourcesPerWatch = 32

// cameInError reports whether a message has come only because its source seemed idle.
func (m *merge) cameInError(d surplus) bool {
	if _, knownBusy := m.busy[d.from]; knownBusy || m.idle() || d.from.surplus > 0 || !m.mayYield(d) {
		return false
	}
	_, wanted := m.wantedElsewhere(d.from)
	return wanted
}

// mayYield is false for a key that sticks to this consumer, which nobody else would be given.
func (m *merge) mayYield(d surplus) bool { return !m.traits.Sticky || !d.Ref.InGroup(d.Key) }

// wantedElsewhere reports whether another consumer of the source's queue is idle.
func (m *merge) wantedElsewhere(s *source) (q queue.View, wanted bool) {
	b := m.consumer.session.broker
	q, exists := b.replica.State().Queue(s.queue)
	return q, exists && q.HasIdleConsumer(queue.ConsumerID{Owner: b.proposals.Owner(), Number: s.number})
}

// giveBack releases leases, which come newest first, and tells the log that the source is not idle.
func (m *merge) giveBack(s *source, tags []uint64) {
	if len(tags) > 0 {
		m.tell(s, m.share(), tags, queue.Ending{Verdict: Released}, nil)
	}
}

// takeSurplus removes those of a source's surplus that are chosen, and returns their tags, newest first.
func (m *merge) takeSurplus(s *source, chosen func(surplus) bool) (tags []uint64) {
	if s.surplus == 0 {
		return nil
	}
	m.surplus = slices.DeleteFunc(m.surplus, func(d surplus) bool {
		taken := d.from == s && chosen(d)
		if taken {
			tags = append(tags, d.Tag)
		}
		return taken
	})
	s.surplus -= len(tags)
	slices.Reverse(tags)
	return tags
}

func (m *merge) noteUnstarted(s *source) {
	if !s.watched {
		s.watched = true
		m.unstarted.add(s)
	}
}

// yield serves the consumers that have become idle since a message came. It gives back the surplus
// that they could take, and reports whether the consumer's buffer should be recalled too.
func (m *merge) yield() (recall bool) {
	c := m.consumer
	m.unstarted.visit(sourcesPerWatch, func(s *source) bool {
		if s.watched = s.surplus > 0 || c.paced && s.held > s.taken; !s.watched {
			return false
		}
		if q, wanted := m.wantedElsewhere(s); wanted {
			m.giveBack(s, m.takeSurplus(s, m.mayYield))
			recall = recall || c.paced && s.held > s.taken && c.hoards(q, s.number)
		}
		return true
	})
	return recall
}
