package broker

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

const (
	// lanesPerLook are read in one hold of the mutex, and surveyedLanes in all. Beyond that many
	// keys, the longest lane and the oldest message are those of the part that was read.
	lanesPerLook  = 256
	surveyedLanes = 64 * lanesPerLook
)

// laneSurvey finds a queue's longest lanes and its oldest ready message.
type laneSurvey struct {
	longest []laneLength
	oldest  *queue.Ref
}

type laneLength struct {
	key               queue.Key
	length, published int64
}

// add returns how many messages the lane has.
func (s *laneSurvey) add(key queue.Key, lane *queue.Lane) int64 {
	if lane == nil || lane.Oldest() == nil {
		return 0
	}
	head, length := *lane.Oldest(), lane.Length()
	if s.oldest == nil || head.Published < s.oldest.Published {
		s.oldest = &head
	}
	if len(s.longest) < shownKeys || length > s.longest[shownKeys-1].length {
		s.longest = append(s.longest, laneLength{key, length, head.Published})
		slices.SortStableFunc(s.longest, func(a, b laneLength) int { return cmp.Compare(b.length, a.length) })
		s.longest = s.longest[:min(len(s.longest), shownKeys)]
	}
	return length
}

// surveyLanes tries the likely keys first: none, and those being worked on. If their lanes hold
// all that is ready, which is usual, that saves the write-back that a scan needs.
func (b *Broker) surveyLanes(name string) (*laneSurvey, error) {
	s, likely, more := new(laneSurvey), map[queue.Key]bool{"": true}, false
	err := b.inspect(func(m *fsm.Machine) error {
		q := m.Queue(name)
		if q == nil || q.Ready() == 0 {
			return nil
		}
		found := s.add("", m.Lane(q, ""))
		for lease := range firstLeases(q) {
			if !likely[lease.Key] {
				likely[lease.Key] = true
				found += s.add(lease.Key, m.Lane(q, lease.Key))
			}
		}
		if more = found < q.Ready(); more {
			return m.WriteBack()
		}
		return nil
	})

	var from queue.Key
	for read := 0; err == nil && more && read < surveyedLanes; {
		more = false
		err = b.inspect(func(m *fsm.Machine) error {
			q, limit := m.Queue(name), read+lanesPerLook
			if q == nil {
				return nil
			}
			for key, lane := range m.LanesFrom(q, from) {
				if read == limit {
					from, more = key, true
					break
				}
				if read++; !likely[key] {
					s.add(key, lane)
				}
			}
			return nil
		})
	}
	return s, err
}

// firstLeases yields each consumer's oldest leases, no more in all than suit one look.
func firstLeases(q *queue.Queue) iter.Seq[*queue.Lease] {
	return func(yield func(*queue.Lease) bool) {
		consumers := q.Consumers()
		consumers = consumers[:min(len(consumers), lanesPerLook)]
		for _, c := range consumers {
			left := lanesPerLook / len(consumers)
			for lease := range c.Leases() {
				if left--; left < 0 {
					break
				}
				if !yield(lease) {
					return
				}
			}
		}
	}
}
