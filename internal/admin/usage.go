package admin

import (
	"context"
	"iter"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Meter is bytes in use against a limit, where 0 means none.
type Meter struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

// Metadata is the meter of what is stored beside messages. The limit of a kind is what the others leave it.
type Metadata struct {
	Meter
	Queues    Meter `json:"queues"`
	DedupIDs  Meter `json:"dedup_ids"`
	QuotaKeys Meter `json:"quota_keys"`
	Producers Meter `json:"producers"`
}

func (m *Metadata) kinds() [account.MetadataKinds]*Meter {
	return [...]*Meter{
		account.QueueMetadata: &m.Queues, account.DedupMetadata: &m.DedupIDs,
		account.QuotaMetadata: &m.QuotaKeys, account.ProducerMetadata: &m.Producers,
	}
}

// Kinds yields the meter of each, under its name.
func (m *Metadata) Kinds() iter.Seq2[string, Meter] {
	return func(yield func(string, Meter) bool) {
		for kind, meter := range m.kinds() {
			if !yield(account.MetadataKind(kind).String(), *meter) {
				return
			}
		}
	}
}

func describeMetadata(reading account.Metadata) Metadata {
	m := Metadata{Meter: Meter(reading.Meter)}
	for kind, meter := range m.kinds() {
		*meter = Meter(reading.Kinds[kind])
	}
	return m
}

// Usage is the cluster's store, temp and metadata, with this node's memory and disk.
type Usage struct {
	Store    Meter    `json:"store"`
	Temp     Meter    `json:"temp"`
	Metadata Metadata `json:"metadata"`
	// Acked is the bytes that keep_acked holds, in the room that the store has to spare.
	Acked int64 `json:"acked"`
	// Erasing says that this node's files may still hold purged messages.
	Erasing bool `json:"erasing"`
	Memory  struct {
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
func (c Cluster) Usage(ctx context.Context) (u Usage, err error) {
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		store, temp := state.Accounts().Usage()
		space := c.replica.Space()
		u.Store, u.Temp, u.Metadata = Meter(store), Meter(temp), describeMetadata(state.Accounts().Metadata())
		u.Acked = state.Accounts().History()
		u.Disk.Free, u.Disk.Reserve, u.Warnings = space.Free, space.Reserve, append([]string{}, space.Warnings...)
		return p.NeedAny(access.View).OrNil()
	})
	if err != nil {
		return Usage{}, err
	}
	stats := c.broker.Stats()
	u.Erasing = c.replica.Erasure().Pending()
	u.Memory.Producers, u.Memory.Consumers = Meter(stats.ProducerMemory), Meter(stats.ConsumerMemory)
	u.Memory.Used = stats.ProducerMemory.Used + stats.ConsumerMemory.Used
	u.Memory.Limit = stats.ProducerMemory.Limit + stats.ConsumerMemory.Limit
	return u, nil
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

// Vitals reads those of this node.
func (c Cluster) Vitals(ctx context.Context) (v Vitals, err error) {
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		v.Applied, v.RoundTrip = state.Applied().Index, explain.Seconds(c.replica.Proposals().RoundTrip().Seconds())
		return p.NeedAny(access.View).OrNil()
	})
	if err != nil {
		return Vitals{}, err
	}
	host, stats, counters := c.replica.Host(), c.broker.Stats(), c.observer.Counters()
	leader, _ := c.replica.Group().Leader()
	v.Node, v.Version, v.Integrity = c.replica.Name(), c.replica.Version(), host.Integrity()
	v.Ready, v.HasLeader, v.Leading = c.broker.Ready() == nil, leader != "", leader == v.Node
	v.Connections, v.Consumers, v.BlockedProducers = stats.Connections, stats.Consumers, stats.BlockedProducers
	v.RefusedPublishes, v.QuotaRefusals = counters.RefusedPublishes(), counters.QuotaRefusals()
	return v, nil
}

// Throughput is the trend of all queues together.
func (c Cluster) Throughput(ctx context.Context) (observe.Trend, error) {
	if err := c.requireView(ctx); err != nil {
		return observe.Trend{}, err
	}
	return c.observer.Throughput(ctx), nil
}
