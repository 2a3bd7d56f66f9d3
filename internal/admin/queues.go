package admin

import (
	"cmp"
	"context"
	"iter"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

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
	// Kept counts the acked messages that keep_acked holds.
	Kept int64 `json:"kept"`

	Published int64 `json:"published"`
	Delivered int64 `json:"delivered"`
	Acked     int64 `json:"acked"`
	Failed    int64 `json:"failed"`
	Dead      int64 `json:"dead"`
	Expired   int64 `json:"expired"`
	Dropped   int64 `json:"dropped"`

	// A list of queues leaves out these two. Policy is the settings in force.
	PausedKeys []queue.Key   `json:"paused_keys,omitempty"`
	Policy     *policy.Queue `json:"policy,omitempty"`
}

// Held counts its messages in any state.
func (q QueueInfo) Held() int64 { return q.Ready + q.Delayed + q.Unacked }

var kindNames = [...]string{queue.Plain: "queue", queue.Durable: "durable", queue.Subscriber: "subscriber"}

func describeQueue(q *queue.Stats) QueueInfo {
	n := q.Counts
	info := QueueInfo{
		Name: string(q.Name), Kind: kindNames[q.Kind], Paused: q.Paused, Consumers: q.Consumers,
		Ready: q.Ready, Delayed: q.Delayed, Unacked: q.Unacked, Bytes: q.Bytes, Kept: q.Kept,
		Published: n.Published, Delivered: n.Delivered, Acked: n.Acked,
		Failed: n.Failed, Dead: n.Dead, Expired: n.Expired, Dropped: n.Dropped,
	}
	if q.Kind != queue.Plain {
		info.Topic = string(q.Name.Source())
	}
	return info
}

// List lists by name the queues and subscriptions that the caller may view.
func (c Queues) List(ctx context.Context) ([]QueueInfo, error) {
	infos := []QueueInfo{}
	err := c.each(ctx, func(q *queue.Stats) { infos = append(infos, describeQueue(q)) })
	return infos, err
}

// each visits a copy of the list, so Apply does not wait for it. Users see their own durable
// subscriptions without the right to view.
func (c Queues) each(ctx context.Context, visit func(*queue.Stats)) error {
	var all iter.Seq[queue.Stats]
	var may *auth.Permissions
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		all, may = state.Queues(), p
		return nil
	})
	if err != nil {
		return err
	}
	owns := func(name destination.Name) bool {
		return may.Allows(access.Consume, name) && c.replica.Read(func(state fsm.View) error { return may.NeedToRead(state, name).OrNil() }) == nil
	}
	for q := range all {
		if may.Allows(access.View, q.Name) || q.Kind == queue.Durable && owns(q.Name) {
			visit(&q)
		}
	}
	return nil
}

// Get describes one queue. A name that has settings of its own counts as an empty queue.
func (c Queues) Get(ctx context.Context, name string) (info QueueInfo, err error) {
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		stats := queue.Stats{Name: destination.Name(name)}
		if refused := p.Need(access.View, stats.Name); refused != nil {
			return refused
		}
		var pausedKeys []queue.Key
		if q, exists := state.Queue(stats.Name); exists {
			stats, pausedKeys = q.Stats(), q.PausedKeys()
		} else if _, configured := state.Policy().Queues[name]; !configured {
			return fsm.NoQueue(stats.Name)
		}
		resolved := *state.PolicyOf(stats.Name)
		resolved.Prefetch = broker.Prefetch(broker.PrefetchByPolicy, &resolved, stats.Kind)
		resolved.DeadLetter = cmp.Or(resolved.DeadLetter, string(stats.Name.DeadLetter()))
		info = describeQueue(&stats)
		info.Policy, info.PausedKeys = policy.Spell(&resolved), pausedKeys
		return nil
	})
	return info, c.hint(ctx, name, err)
}
