package broker

import "github.com/sluicemq/sluice/fsm"

// deliver comes before an entry's answers, so that the reply to a request for credit follows
// whatever that credit brought.
func (b *Broker) deliver(effects *fsm.Effects) {
	owner := b.proposals.Owner()
	b.ephemerals.follow(effects, owner)
	for i := range effects.Deliveries {
		if d := &effects.Deliveries[i]; d.Consumer.Owner == owner {
			if c := b.consumers[d.Consumer.Number]; c != nil {
				c.hold(holding{tag: d.Tag, size: d.Ref.Size.Int64()}, d)
			} else if s := b.merges.sources[d.Consumer.Number]; s != nil {
				s.merge.deliver(s, d)
			}
		}
	}
	b.selections.follow(effects, owner)
}

// followEntry does the rest of what an entry calls for.
func (b *Broker) followEntry(effects *fsm.Effects) {
	for _, stop := range effects.Stops {
		if stop.Consumer.Owner != b.proposals.Owner() {
			continue
		}
		if c := b.consumers[stop.Consumer.Number]; c != nil {
			c.stopped(stop.Cause)
		} else if s := b.merges.sources[stop.Consumer.Number]; s != nil {
			s.merge.lose(s)
		}
	}
	b.selective.Store(b.replica.State().Selective())
	if effects.UsersChanged {
		b.checkLogins()
	}
	b.merges.follow(effects, b.replica.State())
	b.admission.afterEntry()
}
