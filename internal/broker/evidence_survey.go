package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
)

// QueueFlow is a queue with what has lately happened to it.
type QueueFlow struct {
	QueueInfo
	Recent explain.Flow
}

// Held counts its messages in any state.
func (q QueueInfo) Held() int64 { return q.Ready + q.Delayed + q.Unacked }

// Flows is Queues with their recent rates.
func (c *Caller) Flows(ctx context.Context) ([]QueueFlow, error) {
	queues, err := c.Queues(ctx)
	flows := make([]QueueFlow, len(queues))
	for i, q := range queues {
		now := reading{in: q.Published, out: q.Acked, failed: q.Failed, depth: q.Held(), bytes: q.Bytes}
		flows[i] = QueueFlow{q, c.broker.history.flow(q.Name, now)}
	}
	return flows, err
}

// Troubled explains those of the queues that look worst, and returns at most so many reports
// that have findings.
func (c *Caller) Troubled(ctx context.Context, queues []QueueFlow, most int) (reports []explain.Report) {
	blocked := map[string]bool{}
	for _, names := range askAll[[]string](ctx, c.broker, blockedTopic, "") {
		for _, name := range names {
			blocked[name] = true
		}
	}
	suspects := slices.DeleteFunc(slices.Clone(queues), func(q QueueFlow) bool {
		// One that turns over all it holds within a window is keeping up.
		return blocked[q.Name] || !q.Paused && q.Recent.Failed == 0 && (q.Held() <= q.Recent.Acked || q.Held() == q.Delayed && q.Failed == 0)
	})
	slices.SortStableFunc(suspects, func(a, b QueueFlow) int { return cmp.Compare(b.Held(), a.Held()) })
	names := slices.Sorted(maps.Keys(blocked))
	for _, q := range suspects {
		names = append(names, q.Name)
	}

	// Some will turn out well, or not be the caller's to see.
	names = names[:min(len(names), 2*most)]
	for _, report := range c.explainAll(ctx, names) {
		if len(report.Findings) > 0 && len(reports) < most {
			reports = append(reports, report)
		}
	}
	return reports
}

// explainAll asks side by side, or a silent node would be waited for once for each.
func (c *Caller) explainAll(ctx context.Context, names []string) []explain.Report {
	reports := make([]explain.Report, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			if report, err := c.Explain(ctx, name); err == nil {
				reports[i] = report
			}
		})
	}
	asking.Wait()
	return reports
}

// Vitals is the state of this node alone. Its counts start with the node.
type Vitals struct {
	Node, Version             string
	Ready, HasLeader, Leading bool
	Applied                   uint64
	// RoundTrip is a moving average of the time from proposing a command to applying it.
	RoundTrip                                explain.Seconds
	Connections, Consumers, BlockedProducers int
	// RefusedPublishes has each code that means a lack of room; QuotaRefusals is by quota.
	RefusedPublishes map[refusal.Code]int64
	QuotaRefusals    map[string]int64
	// Integrity has the one count that outlasts a restart, that of repairs.
	Integrity cluster.Integrity
}

// Vitals reads them.
func (c *Caller) Vitals(ctx context.Context) (Vitals, error) {
	if _, err := c.Usage(ctx); err != nil { // for the right to view the cluster
		return Vitals{}, err
	}
	b := c.broker
	leader, _ := b.node.Leader()
	v := Vitals{
		Node: b.config.Cluster.Name, Version: b.config.Cluster.Version,
		Ready: b.Ready() == nil, HasLeader: leader != "", Leading: leader == b.config.Cluster.Name,
		RefusedPublishes: map[refusal.Code]int64{}, QuotaRefusals: map[string]int64{},
		Integrity: b.node.Integrity(),
	}
	err := b.inspect(func(m *fsm.Machine) error {
		v.Applied, v.RoundTrip = m.Applied().Index, seconds(int64(b.roundTrip))
		v.Connections, v.Consumers = b.connections, len(b.consumers)
		for _, l := range b.admission.lines {
			v.BlockedProducers += l.producers.Len()
		}
		for _, code := range noRoom {
			v.RefusedPublishes[code] = b.refusedPublishes[code]
		}
		for name, stat := range b.quotaStats {
			v.QuotaRefusals[name] = stat.Refused
		}
		return nil
	})
	return v, err
}

// records is what a node keeps only so that operators can ask.
type records struct {
	history          *history
	refusals         refusals
	refusedPublishes map[refusal.Code]int64
}

func (b *Broker) openRecords() {
	b.records = records{history: newHistory(), refusals: refusals{}, refusedPublishes: map[refusal.Code]int64{}}
	b.node.Handle(clientsTopic, answerWith(b.clientsOf))
	b.node.Handle(blockedTopic, answerWith(b.blockedQueues))
	b.node.Handle(historyTopic, answerWith(b.history.curve))
}
