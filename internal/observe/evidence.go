package observe

import (
	"context"
	"slices"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// freshWait is how long after its time a delivery's wait still says why the queue stands.
const freshWait = time.Second

// Evidence gathers what every node knows of a queue, which need not exist.
func (o *Observer) Evidence(ctx context.Context, name destination.Name) (*explain.Evidence, error) {
	gathered := explain.Evidence{Queue: string(name), Outage: o.outage(ctx)}
	for _, seen := range askAll[clients](ctx, o, clientsTopic, string(name)) {
		gathered.Consumers = append(gathered.Consumers, seen.Consumers...)
		gathered.Blocked = append(gathered.Blocked, seen.Blocked...)
		gathered.Failures = append(gathered.Failures, seen.Failures...)
	}
	lanes, err := o.surveyLanes(ctx, name)
	if err != nil {
		return nil, err
	}
	gathered.Failures = slices.DeleteFunc(gathered.Failures, func(f explain.Failure) bool { return lanes.isPaused(queue.Key(f.Key)) })
	breakers, err := o.surveyBreakers(ctx, name, lanes)
	if err != nil {
		return nil, err
	}
	aside, err := o.surveyAside(ctx, name)
	if err != nil {
		return nil, err
	}
	var e explain.Evidence
	var stats queue.Stats
	err = o.replica.Read(func(state fsm.View) error {
		q, exists := state.Queue(name)
		in := inquiry{state: state, name: name, queue: q, aside: aside, now: o.replica.Now()}
		e, stats = gathered, queue.Stats{}
		e.Metadata = explain.Meter(state.Accounts().Metadata().Meter)
		doubt := state.DoubtOf(name, sat.At(in.now-int64(explain.LongInDoubt)))
		e.Doubt = explain.Doubt{Count: doubt.Branches, Oldest: age(doubt.Since.Nanos(), in.now), Acks: doubt.Acks, Room: doubt.Room.Int64()}
		for i := range e.Blocked {
			in.addLimit(&e.Blocked[i])
		}
		if exists {
			stats = q.Stats()
			in.addQueue(&e, &stats, lanes, breakers)
		}
		return nil
	})
	if stats.Name != "" {
		e.Recent = o.Flow(&stats)
	}
	return &e, err
}

// surveyBreakers counts a queue's open breakers, whether or not their keys have messages ready.
func (o *Observer) surveyBreakers(ctx context.Context, name destination.Name, lanes *laneSurvey) (found explain.Breaker, _ error) {
	s := breakerSurvey{unread: []account.CounterRange{account.CountersOf(account.BreakerID(name, "").Name)}, found: func(id account.CounterID) {
		if found.Open++; len(found.Keys) == 0 && !lanes.isPaused(queue.Key(id.Key)) {
			found.Keys = []string{id.Key}
		}
	}}
	err := s.run(ctx, o.replica)
	found.OrMore = !s.done()
	return found, err
}

func (o *Observer) outage(ctx context.Context) *explain.Outage {
	host := o.replica.Host()
	leader, since := o.replica.Group().Leader()
	if leader != "" {
		return nil
	}
	outage := &explain.Outage{For: explain.Seconds(since.Seconds())}
	ctx, cancel := context.WithTimeout(ctx, replica.CatchUpWait)
	defer cancel()
	answered := host.AskAll(ctx, clientsTopic, nil)
	for _, member := range host.Status(ctx).Nodes {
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
func age(since, now int64) explain.Seconds { return seconds(max(now-since, 0)) }

// inquiry reads what every node knows alike of one queue.
type inquiry struct {
	state fsm.View
	name  destination.Name
	queue queue.View
	// aside counts the retries that have stepped aside.
	aside map[gate]int64
	now   int64
}

func (in inquiry) addQueue(e *explain.Evidence, stats *queue.Stats, lanes *laneSurvey, breakers explain.Breaker) {
	e.Paused, e.Ordered, e.ConsumerCount = stats.Paused, in.queue.Policy().Ordered, stats.Consumers
	e.Ready, e.Delayed, e.Unacked = stats.Ready, stats.Delayed, stats.Unacked
	e.Exclusive, e.Bytes, e.KeyLimit = in.queue.HasExclusive(), stats.Bytes, in.queue.Policy().KeyLimit

	store, temp := in.state.Accounts().Usage()
	shared := explain.Limit{Setting: "the store limit", Used: store.Used, Limit: store.Limit}
	if oldest := lanes.free.oldest; oldest != nil {
		e.OldestReady, e.OldestReadyID, e.DeadLetters = in.age(oldest), oldest.ID, oldest.Note != nil && oldest.Note.Dead
		if oldest.Is(queue.NonPersistent) {
			shared = explain.Limit{Setting: "the temp limit", Used: temp.Used, Limit: temp.Limit}
		}
	}
	own, setting := in.queue.Policy().Cap()
	e.Limits = []explain.Limit{shared, {Setting: "its " + setting, Used: stats.Bytes, Limit: own}}

	for _, held := range in.state.Arriving(in.name, 1) {
		e.Arriving, e.OldestArriving = stats.Arriving, in.age(&held.Ref)
	}
	e.Oldest = max(e.OldestReady, e.OldestArriving)
	if oldest := lanes.oldestUnacked; oldest != nil {
		e.Oldest, e.OldestUnackedID = max(e.Oldest, in.age(oldest)), oldest.ID
	}
	e.Keys = in.describeLanes(lanes.free.longest)
	if held := &lanes.held; held.lanes > 0 {
		e.PausedKeys = explain.PausedKeys{Count: held.lanes, Ready: held.messages, Oldest: in.age(held.oldest), Longest: in.describeLanes(held.longest)}
	}
	gates := in.gates(lanes.free.longest)
	e.Breaker, e.Quota, e.Uncounted = in.trippedBreaker(gates, e.Keys, breakers), in.spentQuota(gates, lanes.free.longest), in.uncounted(e.Keys)
	if e.Uncounted != nil && e.Quota != nil && e.Quota.PerKey && e.Quota.Key == "" {
		e.Quota = nil // the queue waits under the quota's name, but no key has used it up
	}
}

func (in inquiry) age(ref *queue.Ref) explain.Seconds { return age(ref.WaitingSince().Nanos(), in.now) }

func (in inquiry) describeLanes(lanes []queue.LaneStats) (keys []explain.Key) {
	for _, lane := range lanes {
		keys = append(keys, explain.Key{
			Key: string(lane.Key), Ready: lane.Length, Oldest: in.age(&lane.Oldest), PutOff: age(in.now, lane.PutOffUntil.Nanos()), PutOffFor: lane.PutOffFor,
		})
	}
	return keys
}

// uncounted finds a key whose delivery needs a new counter, for which the metadata has no room.
func (in inquiry) uncounted(keys []explain.Key) *explain.Uncounted {
	accounts, policy := in.state.Accounts(), in.queue.Policy()
	for _, key := range keys {
		var counters []account.CounterID
		if policy.Breaker != nil && policy.BreakerPerKey {
			counters = append(counters, account.BreakerID(in.name, key.Key))
		}
		for _, name := range policy.DeliveryQuotas {
			// The counter of a concurrency limit needs no room.
			if quota := in.state.Policy().Quotas[name]; quota.PerKey() && quota.Rule("", "").Algorithm != limits.Concurrency {
				counters = append(counters, account.CounterID{Name: name, Key: key.Key})
			}
		}
		for _, id := range counters {
			claim := account.Claim{MeterID: account.MeterID{Kind: account.QuotaMeter, CounterID: id}, Amount: sat.SizeOf(1)}
			if shortage, short := accounts.Shortage([]account.Claim{claim}, nil, in.now, 0); short {
				if refused := accounts.Refusal(shortage); refused.Code == refusal.MetadataFull {
					return &explain.Uncounted{Key: key.Key, Message: refused.Message}
				}
			}
		}
	}
	return nil
}

// wait is what holds up the queue's deliveries, as far as the last try to deliver knows.
func (in inquiry) wait() *queue.Wait {
	if wait, waiting := in.queue.Waiting(); waiting && in.now-wait.Until.Nanos() <= int64(freshWait) {
		return &wait
	}
	return nil
}

// addLimit looks up the limit that a producer has met, for the remedy to raise.
func (in inquiry) addLimit(blocked *explain.Blocked) {
	switch store, temp := in.state.Accounts().Usage(); refusal.Code(blocked.Code) {
	case refusal.StoreFull:
		blocked.Setting, blocked.Bytes = "store", store.Limit
	case refusal.TempFull:
		blocked.Setting, blocked.Bytes = "temp", temp.Limit
	case refusal.MetadataFull:
		blocked.Setting, blocked.Bytes = "metadata", in.state.Accounts().Metadata().Limit
	case refusal.QueueFull:
		if full := destination.Name(blocked.Limit); full.IsFanOut() {
			blocked.Setting = "fan-out"
		} else if blocked.Key != "" {
			blocked.Setting, blocked.Bytes = "key_limit", in.state.PolicyOf(full).KeyLimit
		} else {
			blocked.Bytes, blocked.Setting = in.state.PolicyOf(full).Cap()
		}
	case refusal.QuotaExceeded, refusal.BreakerOpen:
		blocked.Setting, blocked.Quota = "quota", explain.Quota{Name: blocked.Limit}
		if _, exists := in.state.Policy().Quotas[blocked.Limit]; exists {
			_, key := auth.RefusedKey(blocked.Message)
			blocked.Quota = *in.describeQuota(account.CounterID{Name: blocked.Limit, Key: key})
		}
	case refusal.Overloaded:
		blocked.Setting = "memory"
	}
}
