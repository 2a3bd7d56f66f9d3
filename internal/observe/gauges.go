package observe

import (
	"context"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/limits"
)

// Gauges is the figures that the state does not keep at hand, by the name of the queue or the quota.
type Gauges struct {
	// Oldest is the age of the oldest ready or unacked message, in each queue that has one.
	Oldest map[string]explain.Seconds
	// These count the breakers that are open or half-open, where there are any.
	QueueBreakers, QuotaBreakers map[string]int
	// Timings are this node's own. The queues that have none share the one with the empty name.
	Timings map[string]Timing
}

// Gauges searches the replica for a bounded time. A search that takes longer goes on with the next call,
// and the outcome of the one before it stands meanwhile.
func (o *Observer) Gauges(ctx context.Context) (Gauges, error) {
	g := o.gauges
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return Gauges{}, ctx.Err()
	}
	if err := g.countBreakers(ctx); err != nil {
		return Gauges{}, err
	}
	oldest, err := g.ages.measure(ctx)
	found := Gauges{Oldest: oldest, QueueBreakers: map[string]int{}, QuotaBreakers: map[string]int{}, Timings: o.counters.copyTimings(o.replica.Group().Now())}
	for name, count := range g.open {
		if queue, ok := (account.CounterID{Name: name}).Queue(); ok {
			found.QueueBreakers[string(queue)] = count
		} else {
			found.QuotaBreakers[name] = count
		}
	}
	return found, err
}

// gauges is the searches that are under way. They belong to whoever has put a token in turn.
type gauges struct {
	replica *replica.Replica
	turn    chan struct{}
	ages    ages

	breakers breakerSurvey
	// open is the outcome of the last survey, and counting that of the present one so far.
	open, counting map[string]int
}

func newGauges(r *replica.Replica) *gauges {
	g := &gauges{replica: r, turn: make(chan struct{}, 1), ages: ages{replica: r}}
	g.breakers.found = func(id account.CounterID) { g.counting[id.Name]++ }
	return g
}

func (g *gauges) countBreakers(ctx context.Context) error {
	if g.breakers.done() {
		g.replica.Lock()
		quotas := g.replica.State().Policy().Quotas
		g.replica.Unlock()
		g.counting, g.breakers.unread = map[string]int{}, []account.CounterRange{account.QueueBreakers()}
		for name, quota := range quotas {
			if quota.Rule("", "").Algorithm == limits.Breaker {
				g.breakers.unread = append(g.breakers.unread, account.CountersOf(name))
			}
		}
	}
	err := g.breakers.run(ctx, g.replica)
	if g.breakers.done() || g.open == nil {
		g.open = g.counting
	}
	return err
}
