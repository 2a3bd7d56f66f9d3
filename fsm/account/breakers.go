package account

import (
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// CounterRange is the counters from one up to another.
type CounterRange struct{ From, To CounterID }

// CountersOf is those of a quota, or those with the Name of a BreakerID.
func CountersOf(name string) CounterRange {
	return CounterRange{CounterID{Name: name}, CounterID{Name: name + "\x01"}}
}

// QueueBreakers is the counters of every queue's delivery breaker.
func QueueBreakers() CounterRange {
	return CounterRange{CounterID{Name: breakerPrefix}, CounterID{Name: string(breakerPrefix[0] + 1)}}
}

// Queue names the queue whose delivery breaker it is, if it is one.
func (id CounterID) Queue() (destination.Name, bool) {
	name, ok := strings.CutPrefix(id.Name, breakerPrefix)
	return destination.Name(name), ok
}

// OpenBreakers finds those that are open or half-open among the first limit counters of a range. If
// there may be more, it returns the rest of the range.
func (v View) OpenBreakers(in CounterRange, limit int, now int64) (open []CounterID, rest *CounterRange) {
	qs := v.a.Quotas
	keys := qs.counters.Keys(in.From, in.To, limit)
	var id CounterID
	for _, encoded := range keys {
		id.Name, id.Key, _ = strings.Cut(encoded, "\x00")
		rule, _ := qs.rule(id)
		if rule.Algorithm == limits.Breaker && qs.inUse(id) && rule.State(qs.peekCounter(id), sat.At(now)) != "closed" {
			open = append(open, id)
		}
	}
	if len(keys) == limit {
		rest = &CounterRange{CounterID{id.Name, id.Key + "\x00"}, in.To}
	}
	return open, rest
}

// inUse is false for the counter of a key, once its breaker has ceased to count by key.
func (qs *Quotas) inUse(id CounterID) bool {
	if name, ok := id.Queue(); ok {
		return id.Key == "" || qs.host.PolicyOf(name).BreakerPerKey
	}
	return id.Key == "" || qs.rules[id.Name].Keyed()
}
