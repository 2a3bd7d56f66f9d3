package jms

import (
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Destroy deletes each member of d with its messages, and stops at the first that somebody reads.
func (l *Link) Destroy(d jmsmodel.Destination) *refusal.Error {
	members, err := d.Members()
	for i := 0; i < len(members) && err == nil; i++ {
		member := destination.Destination{Name: members[i].BrokerName(), Topic: members[i].IsTopic()}
		err = l.session.requests.Call(func(r broker.Request) { l.session.Destroy(r, member) })
	}
	return err
}
