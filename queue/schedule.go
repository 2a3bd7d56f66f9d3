package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// Schedule is its owner's handle on one run of timers in a Timeline.
type Schedule[V any] struct {
	id uint64
	// due is when the first timer is due, if there is one.
	due sat.Time
}

// Code lists the stored fields.
func (s *Schedule[V]) Code(c *codec.Coder) {
	codec.Int(c, &s.id)
	s.due.Code(c)
}

// Due is when the first timer is due, if there is one.
func (s *Schedule[V]) Due() sat.Time { return s.due }

// Push adds a timer, and returns its order. Those due at the same time keep that.
func (s *Schedule[V]) Push(host Host, timeline Timeline[V], due sat.Time, v *V) (order uint64) {
	if s.id == 0 {
		s.id = host.NewID()
	}
	s.due, order = sat.Earliest(s.due, due), host.NewID()
	timeline.Push(s.id, due, order, v)
	return order
}

// Pop takes the first timer, or returns nil.
func (s *Schedule[V]) Pop(timeline Timeline[V]) *V {
	v := timeline.Pop(s.id, s.due)
	s.due = timeline.Next(s.id, s.due)
	return v
}

// Cancel takes out a timer that has not been popped. It does nothing for an order of 0, or for a
// timer of the schedule whose place this one took.
func (s *Schedule[V]) Cancel(timeline Timeline[V], due sat.Time, order uint64, v *V) {
	if s.id == 0 || order < s.id {
		return
	}
	if timeline.Cancel(s.id, due, order, v); due == s.due {
		s.due = timeline.Next(s.id, s.due)
	}
}
