package observe

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// gate is a quota or a breaker that a delivery has to pass.
type gate struct {
	// quota is empty for a queue's breaker.
	quota string
	// of is the queue whose policy names it.
	of     destination.Name
	perKey bool
}

// gatesOf lists those of a queue and then those of its retries' origins, but no quota twice, and none in shadow mode.
func gatesOf(state fsm.View, queues ...destination.Name) (gates []gate) {
	for i, name := range queues {
		if name == "" || slices.Contains(queues[:i], name) {
			continue
		}
		policy := state.PolicyOf(name)
		if policy.Breaker != nil {
			gates = append(gates, gate{of: name, perKey: policy.BreakerPerKey})
		}
		for _, quota := range policy.DeliveryQuotas {
			if rule := state.Policy().Quotas[quota]; !rule.Shadowed() && !slices.ContainsFunc(gates, func(g gate) bool { return g.quota == quota }) {
				gates = append(gates, gate{quota, name, rule.PerKey()})
			}
		}
	}
	return gates
}

func (g gate) counter(key queue.Key) account.CounterID {
	if !g.perKey {
		key = ""
	}
	if g.quota == "" {
		return account.BreakerID(g.of, string(key))
	}
	return account.CounterID{Name: g.quota, Key: string(key)}
}

// shut reports whether a message of a stored size would have to wait now, and whether such waits are long ones.
func (g gate) shut(state fsm.View, key queue.Key, size sat.Size, now int64) (shut, long bool) {
	id, cost := g.counter(key), int64(1)
	balance := state.Accounts().Balance(id, now)
	rule := &balance.Rule
	if rule.Closed() || rule.Unlimited() {
		return rule.Closed(), rule.Closed()
	}
	if state.Policy().Quotas[g.quota].CountsBytes() { // a message that could never fit is charged all there is
		cost = max(min(size.Int64()-account.StoredOverhead, balance.Limit), 1)
	}
	claim := account.Claim{MeterID: account.MeterID{Kind: account.QuotaMeter, CounterID: id}, Amount: sat.SizeOf(cost)}
	shortage, short := state.Accounts().Shortage([]account.Claim{claim}, nil, now, 0)
	// A final shortage is one of metadata. A leaky bucket makes a publish late, but has a delivery wait.
	shut = short && !shortage.Final || rule.Algorithm == limits.LeakyBucket && balance.Used >= rule.Burst
	return shut, shut && (shortage.RetryAfter > queue.BriefWait || rule.Rate.Valid() && rule.Rate.Per/time.Duration(rule.Rate.Count) > queue.BriefWait)
}
