package broker

import (
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// try runs the selectors that a publication's messages may meet, with the lock free.
func (b *Broker) try(messages []fsm.Message) {
	if !b.selective.Load() {
		return
	}
	trials := make([]fsm.Trial, len(messages))
	b.replica.Lock()
	for i := range messages {
		trials[i] = b.replica.State().Trial(&messages[i])
	}
	b.replica.Unlock()
	for i, trial := range trials {
		trial.Run(&messages[i], jmsmodel.Published)
	}
}

// tryAgain is for a policy that has changed since. It runs under the lock, as only an operator can write these selectors.
func tryAgain(state fsm.View, messages []fsm.Message) {
	for i := range messages {
		state.Retrial(&messages[i]).Run(&messages[i], jmsmodel.Published)
	}
}

// nameTopics gives a delivery that a route forwarded to a subscription the topic that it came by. All copies
// share one stored message, which has only the destination that it was published to.
func nameTopics(r *replica.Replica, deliveries []Delivery) {
	var reach []destination.Destination
	for i := range deliveries {
		d := &deliveries[i]
		from := d.Destination()
		if !d.Queue.IsSubscription() || from.Feeds(d.Queue) {
			continue
		}
		if len(reach) == 0 || reach[0] != from {
			r.Lock()
			reach = r.State().Reach(from)
			r.Unlock()
		}
		if at := slices.IndexFunc(reach, func(topic destination.Destination) bool { return topic.Feeds(d.Queue) }); at >= 0 {
			d.ForwardedFrom, d.To, d.Topic = from, reach[at].Name, true
		}
	}
}

// declareInterest adds the consumer's selector to a command, where the queue may go by it.
func (c *consumer) declareInterest(command *fsm.Subscribe) {
	state := c.session.broker.replica.State()
	if state.Level() < codec.Stepwise || command.Kind == queue.Subscriber {
		return
	}
	governed := command.Queue
	if command.Selects = c.selects; command.Virtual {
		governed = governed.AsQueue()
	}
	if command.Selects || state.PolicyOf(governed).SelectorAware {
		command.Selector = c.selector
	}
}

// awaitsVirtualTopic reports whether a pattern's source must be made now, as it gets nothing that is published
// before. That is a stand-in, or the queue of the topic that is its stem.
func awaitsVirtualTopic(state fsm.View, source destination.Name) bool {
	return source.IsSubscription() || state.FedByVirtualTopic(source) && len(state.StandIns(source+".>")) > 0
}
