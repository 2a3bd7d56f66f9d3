package jms

import "github.com/sluicemq/sluice/internal/jmsmodel"

// Subscription returns what the consumer of a name reads, or nil if there is none.
func (cs *Consumers) Subscription(name string) *Subscription {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.byName[name]; c != nil {
		return new(c.Subscription)
	}
	return cs.advisees.subscription(name)
}

// Reader names the oldest consumer of a destination, if there is any.
func (cs *Consumers) Reader(from jmsmodel.Destination) string {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	var oldest *consumer
	for _, c := range cs.byName {
		if c.From == from && (oldest == nil || c.id < oldest.id) {
			oldest = c
		}
	}
	if oldest == nil {
		return cs.advisees.find(func(a *advisee) bool { return a.From == from })
	}
	return oldest.name
}
