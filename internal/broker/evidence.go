package broker

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// freshWait is how long after its time a delivery's wait still says why the queue stands.
const freshWait = time.Second

// Explain says how a queue is doing and why, from what every node knows. It needs no leader,
// and writes nothing to the log.
func (c *Caller) Explain(ctx context.Context, name string) (explain.Report, error) {
	b := c.broker
	_, err := c.Queue(ctx, name) // for the right to view it, and to catch up
	refused, _ := errors.AsType[*refusal.Error](err)
	unknown := refused != nil && refused.Code == refusal.NotFound
	if err != nil && !unknown {
		return explain.Report{}, err
	}

	e := &explain.Evidence{Queue: name, Outage: b.outage(ctx)}
	for _, seen := range askAll[clients](ctx, b, clientsTopic, name) {
		e.Consumers = append(e.Consumers, seen.Consumers...)
		e.Blocked = append(e.Blocked, seen.Blocked...)
	}
	// A queue may be missing just because nothing can be published to it.
	if unknown && e.Outage == nil && len(e.Blocked) == 0 {
		return explain.Report{}, err
	}
	lanes, err := b.surveyLanes(name)
	if err == nil {
		err = b.inspect(func(m *fsm.Machine) error {
			b.addReplica(m, e, lanes)
			return nil
		})
	}
	return explain.Explain(e), err
}

// inspect runs look on the replica as it is.
func (b *Broker) inspect(look func(*fsm.Machine) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.disk == nil {
		return errNoState
	}
	b.now = b.node.Now()
	return look(b.machine)
}

// askAll returns the answers of the nodes that give one in time, in the order of their names.
func askAll[Answer any](ctx context.Context, b *Broker, topic, request string) (answers []Answer) {
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	replies := b.node.AskAll(ctx, topic, []byte(request))
	for _, node := range slices.Sorted(maps.Keys(replies)) {
		var answer Answer
		if json.Unmarshal(replies[node], &answer) == nil {
			answers = append(answers, answer)
		}
	}
	return answers
}

// answerWith makes a node's side of askAll.
func answerWith[Answer any](answer func(request string) Answer) func(context.Context, []byte) ([]byte, error) {
	return func(_ context.Context, request []byte) ([]byte, error) { return json.Marshal(answer(string(request))) }
}

func (b *Broker) outage(ctx context.Context) *explain.Outage {
	leader, since := b.node.Leader()
	if leader != "" {
		return nil
	}
	outage := &explain.Outage{For: explain.Seconds(since.Seconds())}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	answered := b.node.AskAll(ctx, clientsTopic, nil)
	for _, member := range b.node.Status(ctx).Nodes {
		if member.Role == cluster.RoleNonVoter || member.Role == cluster.RoleJoining {
			continue
		}
		if outage.Voters++; answered[member.Name] == nil {
			outage.Silent = append(outage.Silent, member.Name)
		}
	}
	return outage
}

// age is the time since a moment of log time.
func (b *Broker) age(since int64) explain.Seconds { return seconds(max(b.now-since, 0)) }

func seconds(nanoseconds int64) explain.Seconds {
	return explain.Seconds(time.Duration(nanoseconds).Seconds())
}

// addReplica adds what every node knows alike.
func (b *Broker) addReplica(m *fsm.Machine, e *explain.Evidence, lanes *laneSurvey) {
	for i := range e.Blocked {
		addLimit(m, &e.Blocked[i])
	}
	q := m.Queue(e.Queue)
	if q == nil {
		return
	}
	e.Paused, e.Ordered, e.ConsumerCount = q.Paused, q.Policy().Ordered, q.ConsumerCount()
	e.Ready, e.Delayed, e.Unacked = q.Ready(), q.Delayed(), q.Unacked()
	e.Exclusive = slices.ContainsFunc(q.Consumers(), func(c *queue.Consumer) bool { return c.Exclusive })
	e.Recent = b.history.flow(q.Name, readQueue(q))

	store, temp := m.Usage()
	shared := explain.Limit{Setting: "the store limit", Used: store.Used, Limit: store.Limit}
	if oldest := lanes.oldest; oldest != nil {
		e.OldestReady, e.DeadLetters = b.age(oldest.Published), oldest.Note != nil && oldest.Note.Dead
		if oldest.Is(queue.NonPersistent) {
			shared = explain.Limit{Setting: "the temp limit", Used: temp.Used, Limit: temp.Limit}
		}
	}
	own, setting := q.Policy().Cap()
	e.Limits = []explain.Limit{shared, {Setting: "its " + setting, Used: q.Bytes(), Limit: own}}

	e.Oldest = e.OldestReady
	for lease := range firstLeases(q) {
		e.Oldest = max(e.Oldest, b.age(lease.Ref.Published))
	}
	for _, lane := range lanes.longest {
		e.Keys = append(e.Keys, explain.Key{Key: string(lane.key), Ready: lane.length, Oldest: b.age(lane.published)})
	}
	e.Breaker, e.Quota = b.trippedBreaker(m, q, e.Keys), b.spentQuota(m, q, e.Keys)
}

// addLimit looks up the limit that a producer has met, for the remedy to raise.
func addLimit(m *fsm.Machine, blocked *explain.Blocked) {
	switch store, temp := m.Usage(); refusal.Code(blocked.Code) {
	case refusal.StoreFull:
		blocked.Setting, blocked.Bytes = "store", store.Limit
	case refusal.TempFull:
		blocked.Setting, blocked.Bytes = "temp", temp.Limit
	case refusal.QueueFull:
		blocked.Bytes, blocked.Setting = m.PolicyOf(blocked.Limit).Cap()
	case refusal.QuotaExceeded, refusal.BreakerOpen:
		blocked.Setting, blocked.Rule = "quota", m.Policy().Quotas[blocked.Limit].Rule("")
	case refusal.Overloaded:
		blocked.Setting = "memory"
	}
}

// waitOf is what holds up a queue's deliveries, as far as the last try to deliver knows.
func (b *Broker) waitOf(q *queue.Queue) *queue.Wait {
	if q.Waiting == nil || b.now-q.Waiting.Until > int64(freshWait) {
		return nil
	}
	return q.Waiting
}

// trippedBreaker also fills in the state of each key's own breaker.
func (b *Broker) trippedBreaker(m *fsm.Machine, q *queue.Queue, keys []explain.Key) *explain.Breaker {
	policy := q.Policy()
	if policy.Breaker == nil {
		return nil
	}
	breaker := &explain.Breaker{State: breakerClosed, PerKey: policy.BreakerPerKey, OpenFor: seconds(int64(policy.Breaker.OpenFor))}
	if !breaker.PerKey {
		_, breaker.State = m.Level(fsm.BreakerID(q.Name, ""), b.now)
	} else if wait := b.waitOf(q); wait != nil && wait.Quota == "" {
		breaker.State = breakerOpen
	}
	for i := 0; breaker.PerKey && i < len(keys); i++ {
		key := &keys[i]
		if _, key.Breaker = m.Level(fsm.BreakerID(q.Name, key.Key), b.now); key.Breaker != breakerClosed {
			if breaker.Keys = append(breaker.Keys, key.Key); len(breaker.Keys) == 1 {
				breaker.State = key.Breaker
			}
		}
	}
	if breaker.State == breakerClosed {
		return nil
	}
	return breaker
}

const breakerClosed, breakerOpen = "closed", "open"

// spentQuota asks the counters as well as the queue, which forgets one key's wait as soon as
// another key is served.
func (b *Broker) spentQuota(m *fsm.Machine, q *queue.Queue, keys []explain.Key) *explain.Quota {
	for _, name := range q.Policy().DeliveryQuotas {
		quota := m.Policy().Quotas[name]
		if quota.Shadowed() {
			continue
		}
		spent := func(key string) bool {
			remaining, state := m.Level(fsm.CounterID{Name: name, Key: key}, b.now)
			return remaining == 0 && state != breakerClosed
		}
		found := &explain.Quota{Name: name, Rule: quota.Rule(""), PerKey: quota.PerKey()}
		if i := slices.IndexFunc(keys, func(k explain.Key) bool { return found.PerKey && spent(k.Key) }); i >= 0 {
			found.Key, found.Rule = keys[i].Key, quota.Rule(keys[i].Key)
			_, found.Overridden = quota.Overrides[found.Key]
			return found
		}
		// Permits that are all out hold nothing up if the workers are all busy too.
		byTime := found.Rule.Algorithm != limits.Concurrency
		if wait := b.waitOf(q); wait != nil && wait.Quota == name || byTime && !found.PerKey && spent("") {
			return found
		}
	}
	return nil
}
