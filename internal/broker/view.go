package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// Meter is bytes in use against a limit, where 0 means none.
type Meter struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

// Usage is the cluster's store and temp, with this node's memory and disk.
type Usage struct {
	Store  Meter `json:"store"`
	Temp   Meter `json:"temp"`
	Memory struct {
		Meter
		Producers Meter `json:"producers"`
		Consumers Meter `json:"consumers"`
	} `json:"memory"`
	Disk struct {
		Free    int64 `json:"free"`
		Reserve int64 `json:"reserve"`
	} `json:"disk"`
	Warnings []string `json:"warnings"`
}

// Usage reads the meters.
func (c *Caller) Usage(ctx context.Context) (u Usage, err error) {
	err = c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		if refused := p.needAny(access.View); refused != nil {
			return refused
		}
		b := c.broker
		store, temp := m.Usage()
		u.Store, u.Temp = Meter(store), Meter(temp)
		u.Memory.Producers, u.Memory.Consumers = Meter(b.memory.producers), Meter(b.memory.consumers)
		u.Memory.Meter = Meter{Used: b.memory.producers.Used + b.memory.consumers.Used, Limit: b.config.MemoryLimit}
		u.Disk.Free, u.Disk.Reserve = b.space.free, b.space.reserve
		u.Warnings = append([]string{}, b.diskWarnings()...)
		return nil
	})
	return u, err
}

// QueueInfo describes a queue or a subscription.
type QueueInfo struct {
	Name string `json:"name"`
	// Kind is queue, durable or subscriber; the last two have a Topic.
	Kind      string `json:"kind"`
	Topic     string `json:"topic,omitempty"`
	Ready     int64  `json:"ready"`
	Delayed   int64  `json:"delayed"`
	Unacked   int64  `json:"unacked"`
	Consumers int    `json:"consumers"`
	Bytes     int64  `json:"bytes"`
	Paused    bool   `json:"paused"`

	Published int64 `json:"published"`
	Delivered int64 `json:"delivered"`
	Acked     int64 `json:"acked"`
	Failed    int64 `json:"failed"`
	Dead      int64 `json:"dead"`
	Expired   int64 `json:"expired"`
	Dropped   int64 `json:"dropped"`

	// Policy is the settings in force. A list of queues leaves it out.
	Policy *policy.Queue `json:"policy,omitempty"`
}

var kindNames = [...]string{queue.Plain: "queue", queue.Durable: "durable", queue.Subscriber: "subscriber"}

func describeQueue(q *queue.Queue) QueueInfo {
	n := q.Counts
	info := QueueInfo{
		Name: q.Name, Kind: kindNames[q.Kind], Paused: q.Paused, Consumers: q.ConsumerCount(),
		Ready: q.Ready(), Delayed: q.Delayed(), Unacked: q.Unacked(), Bytes: q.Bytes(),
		Published: n.Published, Delivered: n.Delivered, Acked: n.Acked,
		Failed: n.Failed, Dead: n.Dead, Expired: n.Expired, Dropped: n.Dropped,
	}
	if q.Kind != queue.Plain {
		info.Topic = queue.Topics(q.Name)
	}
	return info
}

// Queues lists by name the queues and subscriptions that the caller may view.
func (c *Caller) Queues(ctx context.Context) ([]QueueInfo, error) {
	infos := []QueueInfo{}
	err := c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		for q := range m.AllQueues() {
			if p.sees(m, q) {
				infos = append(infos, describeQueue(q))
			}
		}
		return nil
	})
	slices.SortFunc(infos, func(a, b QueueInfo) int { return strings.Compare(a.Name, b.Name) }) // not under the mutex
	return infos, err
}

// Queue describes one. A name that has settings of its own counts as an empty queue.
func (c *Caller) Queue(ctx context.Context, name string) (info QueueInfo, err error) {
	err = c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		if refused := p.need(access.View, name); refused != nil {
			return refused
		}
		_, configured := m.Policy().Queues[name]
		kind := queue.Plain
		switch q := m.Queue(name); {
		case q != nil:
			info, kind = describeQueue(q), q.Kind
		case configured:
			info = QueueInfo{Name: name, Kind: kindNames[kind]}
		default:
			return fsm.NoQueue(name)
		}
		resolved := *m.PolicyOf(name)
		resolved.Prefetch = c.broker.prefetch(name, kind, PrefetchByPolicy)
		info.Policy = spellPolicy(name, &resolved)
		return nil
	})
	return info, err
}

// spellPolicy writes resolved settings in the keys of a policy file.
func spellPolicy(name string, p *queue.Policy) *policy.Queue {
	choose := func(yes bool, a, b string) *string {
		if yes {
			return &a
		}
		return &b
	}
	q := &policy.Queue{
		StoreLimit:          ifSet(limits.Size(p.StoreLimit)),
		MemoryLimit:         ifSet(limits.Size(p.MemoryLimit)),
		Cursor:              choose(p.MemoryCursor, "memory", "disk"),
		ProducerFlowControl: &p.FlowControl,
		WhenFull:            choose(p.FailWhenFull, "fail", "block"),
		FullTimeout:         ifSet(policy.Duration(p.FullTimeout)),
		Prefetch:            new(int64(p.Prefetch)),
		AckTimeout:          new(policy.Duration(p.AckTimeout)),
		Ordered:             &p.Ordered,
		MaxAttempts:         new(int64(p.MaxAttempts)),
		Backoff:             new(policy.Duration(p.Backoff)),
		MaxBackoff:          new(policy.Duration(p.MaxBackoff)),
		RetryQueue:          ifSet(p.RetryQueue),
		DeadLetter:          choose(p.DeadLetter != "", p.DeadLetter, queue.BaseName(name)+".dead"),
		DedupWindow:         new(policy.Duration(p.DedupWindow)),
	}
	if len(p.PublishQuotas) > 0 {
		q.PublishQuota = &p.PublishQuotas
	}
	if len(p.DeliveryQuotas) > 0 {
		q.DeliveryQuota = &p.DeliveryQuotas
	}
	if r := p.Breaker; r != nil {
		q.Breaker = policy.QueueBreaker{Enabled: new(true), Per: choose(p.BreakerPerKey, "key", "queue"), Breaker: policy.Breaker{
			FailureRatio: ifSet(r.FailureRatio), SlowCall: ifSet(policy.Duration(r.SlowCall)), SlowRatio: ifSet(r.SlowRatio),
			MinCalls: &r.MinCalls, Window: new(policy.Duration(r.Window)), OpenFor: new(policy.Duration(r.OpenFor)), Probes: &r.Probes,
		}}
	}
	return q
}

func ifSet[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
