package observe

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// gates lists the queue's own, and those of the origins of the retries that have been seen in it.
func (in inquiry) gates(lanes []queue.LaneStats) []gate {
	wait, _ := in.queue.Waiting()
	queues := []destination.Name{in.name, wait.Origin}
	for i := range lanes {
		queues = append(queues, lanes[i].Oldest.RetryOrigin())
	}
	mostFirst := func(a, b gate) int { return cmp.Or(cmp.Compare(in.aside[b], in.aside[a]), cmp.Compare(a.of, b.of)) }
	for _, g := range slices.SortedFunc(maps.Keys(in.aside), mostFirst) {
		queues = append(queues, g.of)
	}
	return gatesOf(in.state, queues...)
}

// origin is empty for a gate of the queue's own.
func (in inquiry) origin(g gate) explain.Origin {
	if g.of == in.name {
		return explain.Origin{}
	}
	origin := explain.Origin{Queue: string(g.of)}
	for other, messages := range in.aside { // several origins may share a quota
		if other == g || g.quota != "" && other.quota == g.quota {
			origin.Aside += messages
		}
	}
	return origin
}

// spentQuota asks the counters as well as the queue, which forgets one key's wait as soon as
// another key is served.
func (in inquiry) spentQuota(gates []gate, lanes []queue.LaneStats) *explain.Quota {
	for _, g := range gates {
		if g.quota == "" {
			continue
		}
		spent := func(lane queue.LaneStats) bool {
			passes := g.of == in.name || slices.Contains(in.state.PolicyOf(cmp.Or(lane.Oldest.RetryOrigin(), in.name)).DeliveryQuotas, g.quota)
			shut, _ := g.shut(in.state, lane.Key, lane.Oldest.Size, in.now)
			return passes && shut
		}
		found, i := in.describeQuota(g.counter("")), slices.IndexFunc(lanes, spent)
		if g.perKey && i >= 0 {
			found = in.describeQuota(g.counter(lanes[i].Key))
			found.Alone = !slices.ContainsFunc(lanes[i+1:], spent)
		}
		found.Origin = in.origin(g)
		// Permits that are all out hold nothing up if the workers are all busy too.
		byTime := found.Rule.Algorithm != limits.Concurrency
		if wait := in.wait(); i >= 0 && (g.perKey || byTime) || wait != nil && wait.Quota == g.quota || found.Origin.Aside > 0 {
			return found
		}
	}
	return nil
}

// describeQuota gives a counter's real rule, by its plan and its override.
func (in inquiry) describeQuota(id account.CounterID) *explain.Quota {
	quota, balance := in.state.Policy().Quotas[id.Name], in.state.Accounts().Balance(id, in.now)
	_, overridden := quota.Overrides[id.Key]
	return &explain.Quota{
		Name: id.Name, Rule: balance.Rule, PerKey: quota.PerKey(), Key: id.Key, Plan: balance.Plan, Overridden: overridden,
		Limit: balance.Limit, Reset: seconds(int64(balance.Reset)),
	}
}

// trippedBreaker is the queue's own, of which a survey has found so much, or else that of an origin.
func (in inquiry) trippedBreaker(gates []gate, keys []explain.Key, own explain.Breaker) *explain.Breaker {
	for _, g := range gates {
		if g.quota != "" {
			continue
		}
		breaker := explain.Breaker{Origin: in.origin(g)}
		if g.of == in.name {
			breaker = own
		}
		if in.completeBreaker(g, keys, &breaker) {
			return &breaker
		}
	}
	return nil
}

// completeBreaker reports whether it has tripped. It also fills in the state of each key's own breaker.
func (in inquiry) completeBreaker(g gate, keys []explain.Key, breaker *explain.Breaker) bool {
	state := func(key string) string { return in.state.Accounts().Balance(g.counter(queue.Key(key)), in.now).State }
	breaker.PerKey, breaker.OpenFor = g.perKey, seconds(int64(in.state.PolicyOf(g.of).Breaker.OpenFor))
	if !breaker.PerKey || breaker.Origin.Aside > 0 {
		breaker.Keys = []string{""}
	}
	var longest []string
	for i := 0; breaker.PerKey && i < len(keys); i++ {
		if keys[i].Breaker = state(keys[i].Key); keys[i].Breaker != breakerClosed {
			longest = append(longest, keys[i].Key)
		}
	}
	if len(longest) > 0 {
		breaker.Keys, breaker.Open = longest, max(breaker.Open, len(longest))
	}
	if len(breaker.Keys) == 0 {
		return false
	}
	breaker.State = state(breaker.Keys[0])
	return breaker.State != breakerClosed
}

const breakerClosed = "closed"
