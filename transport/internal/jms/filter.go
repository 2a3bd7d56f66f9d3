package jms

import (
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/selector"
)

// filter is the broker's test for the messages that s wants, or nil if it wants all. It
// changes nothing that its calls share, as the broker may make several at once.
func (s *Subscription) filter() (func(*broker.Delivery) bool, *refusal.Error) {
	var condition *selector.Selector
	if s.Selector != "" {
		var err error
		if condition, err = selector.Parse(s.Selector, s.Typing); err != nil {
			return nil, refusal.New(BadSelector, "%v", err)
		}
	}
	if condition == nil && s.NotFrom == "" {
		return nil, nil
	}
	return func(d *broker.Delivery) bool {
		m := jmsmodel.FromBroker(&d.Delivery, d.Queue)
		return (s.NotFrom == "" || m.ID.Connection != s.NotFrom) && (condition == nil || condition.Matches(m.Field))
	}, nil
}
