package broker

import (
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// mayPublish has a scheduler's job answer now for all that it will send later.
func (s *Session) mayPublish(m *message.Message) *refusal.Error {
	if len(m.For) == 0 {
		return s.may.Need(access.Publish, m.To)
	}
	if limit := s.broker.MaxTransaction(); len(m.For)*m.Cost() > limit {
		return refusal.New(refusal.TooLarge, "the scheduled message has more than %s for its %d destinations together; send it to fewer, or use a route",
			limits.Size(limit).Approx(), len(m.For))
	}
	for _, target := range m.For {
		if refused := s.may.Need(access.Publish, target.Name); refused != nil {
			return refused
		}
	}
	return nil
}
