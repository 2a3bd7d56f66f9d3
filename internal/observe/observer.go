package observe

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/periodic"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// Observer answers for the whole cluster, by asking the other nodes' observers.
type Observer struct {
	replica  *replica.Replica
	broker   *broker.Broker
	counters *Counters
	history  *history
	gauges   *gauges
	holdups  *holdups
}

// New returns the observer of a node, which then answers its peers. It comes before the replica's Start.
func New(r *replica.Replica, b *broker.Broker, counters *Counters) *Observer {
	o := &Observer{replica: r, broker: b, counters: counters, history: newHistory(), gauges: newGauges(r)}
	o.holdups = &holdups{replica: r, turn: make(chan struct{}, 1)}
	r.Watch(replica.Hooks{AfterAnswers: func(effects *fsm.Effects) { counters.applied(effects, r.State()) }})
	host := r.Host()
	host.Handle(clientsTopic, answerWith(o.clientsOf))
	host.Handle(blockedTopic, answerWith(o.blockedQueues))
	host.Handle(connectionsTopic, o.ownConnections)
	host.Handle(disconnectTopic, answerWith(o.disconnectOwn))
	host.Handle(historyTopic, answerWith(o.history.curve))
	host.Handle(quotaStatsTopic, answerWith(o.ownQuotaStats))
	return o
}

// Run keeps the history until ctx ends.
func (o *Observer) Run(ctx context.Context) { periodic.Run(ctx, sampleEvery, o.sampler()) }

// sampler returns the work of each sampleEvery.
func (o *Observer) sampler() func() {
	var queues, quotas []namedReading
	return func() {
		o.counters.forgetRefusals(o.replica.Group().Now())
		o.counters.forgetFailures(o.replica.Group().Now())
		if o.replica.Proposals().Owner() == 0 { // while a node catches up, its counters race through the past
			return
		}
		o.replica.Lock()
		all, rules := o.replica.State().Queues(), o.replica.State().Policy().Quotas
		o.replica.Unlock()

		queues, quotas = queues[:0], quotas[:0]
		for q := range all {
			queues = append(queues, namedReading{string(q.Name), readQueue(&q)})
		}
		refused := o.counters.QuotaRefusals()
		for names := range slices.Chunk(slices.Collect(maps.Keys(rules)), QuotasPerLook) {
			o.replica.Lock()
			for _, name := range names {
				quotas = append(quotas, namedReading{name, reading{in: o.replica.State().Accounts().Totals(name).Admitted, out: refused[name]}})
			}
			o.replica.Unlock()
		}
		o.history.record(time.Since(o.history.began), queues, quotas)
	}
}

// QuotasPerLook is how many quotas are read in one hold of the replica's lock.
const QuotasPerLook = 64

// Flow is what has lately happened to a queue that now has these figures.
func (o *Observer) Flow(q *queue.Stats) explain.Flow {
	return o.history.flow(string(q.Name), readQueue(q))
}

// Counters are this node's own.
func (o *Observer) Counters() *Counters { return o.counters }

func seconds(nanoseconds int64) explain.Seconds {
	return explain.Seconds(time.Duration(nanoseconds).Seconds())
}
