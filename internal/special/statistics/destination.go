package statistics

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// lanesForFirst bounds the keys among which a queue's first message is looked for.
const lanesForFirst = 1024

// totals is the counts of one queue, or of several.
type totals struct{ size, enqueued, dequeued, dispatched, expired, inflight, consumers int64 }

// add leaves delayed messages out of the size, as ActiveMQ has those in its scheduler.
func (t *totals) add(q *queue.Stats) {
	t.size += q.Ready + q.Unacked
	t.enqueued += q.Counts.Published
	t.dequeued += q.Counts.Acked + q.Counts.Dead + q.Counts.Dropped
	t.dispatched += q.Counts.Delivered
	t.expired += q.Counts.Expired
	t.inflight += q.Unacked
	t.consumers += int64(q.Consumers)
}

func (f *figures) totals(t *totals, producers int) {
	f.long("size", t.size)
	f.long("dequeueCount", t.dequeued)
	f.long("dispatchCount", t.dispatched)
	f.long("expiredCount", t.expired)
	f.long("inflightCount", t.inflight)
	f.long("consumerCount", t.consumers)
	f.long("producerCount", int64(producers))
}

func (r *report) queues() iter.Seq[queue.Stats] {
	r.replica.Lock()
	defer r.replica.Unlock()
	return r.replica.State().Queues()
}

// cluster sums what the user may view. The memory is this node's.
func (r *report) cluster(ctx context.Context) error {
	var sum totals
	for q := range r.queues() {
		if q.Name != destination.Jobs && !q.Name.IsArchive() && r.may.Allows(access.View, q.Name) {
			sum.add(&q)
		}
	}
	var producers int
	sum.consumers = 0 // one of a pattern is counted by each of its queues
	for _, party := range r.directory.Census(ctx, false) {
		switch {
		case !r.mayView(party.Destination().Targets()...):
		case party.Consumer != nil:
			sum.consumers++
		default:
			producers++
		}
	}
	r.replica.Lock()
	store, temp := r.replica.State().Accounts().Usage()
	r.replica.Unlock()
	node := r.broker.Stats()

	f := newFigures()
	f.totals(&sum, producers)
	f.long("enqueueCount", sum.enqueued)
	f.meter("memory", limits.Meter{Used: node.ProducerMemory.Used + node.ConsumerMemory.Used, Limit: node.ProducerMemory.Limit + node.ConsumerMemory.Limit})
	f.meter("store", store)
	f.meter("temp", temp)
	return r.send(f)
}

// destinations answers for each that exists and that the rest of the request's name covers.
func (r *report) destinations(ctx context.Context) error {
	named := strings.TrimPrefix(strings.TrimPrefix(r.request.Destination.Name, destinationPrefix), ".")
	query := jmsmodel.Destination{Kind: r.request.Destination.Kind, Name: strings.ReplaceAll(named, endWithNull, "")}
	if _, refused := query.Members(); refused != nil {
		return refused
	}
	patterns := query.Targets()
	for _, d := range patterns {
		if refused := r.may.Need(access.View, d.Name); refused != nil && !d.Name.IsPattern() {
			return refused
		}
	}
	wanted := func(d destination.Destination) bool {
		covers := func(p destination.Destination) bool { return p.Topic == d.Topic && jmsmodel.Covers(p.Name, d.Name) }
		return slices.ContainsFunc(patterns, covers) && d.Name != destination.Jobs && !d.Name.IsTemporary() && r.mayView(d)
	}
	var producers presence.Tally
	for _, party := range r.directory.Census(ctx, false) {
		if party.Producer != nil {
			producers.Add(party.Producer.To, 1)
		}
	}
	err := r.eachQueue(wanted, &producers)
	if err == nil && slices.ContainsFunc(patterns, func(d destination.Destination) bool { return d.Topic }) {
		err = r.eachTopic(wanted, &producers)
	}
	if err == nil && (query.Name != named || r.asks(endWithNull)) {
		err = r.send(nil)
	}
	return err
}

func (r *report) eachQueue(wanted func(destination.Destination) bool, producers *presence.Tally) error {
	for q := range r.queues() {
		d := destination.Destination{Name: q.Name}
		if q.Name.IsSubscription() || !wanted(d) {
			continue
		}
		var own totals
		own.add(&q)
		f := newFigures()
		f.text("destinationName", jmsmodel.DestinationOf(d.Name, false).String())
		f.totals(&own, producers.Of(d))
		f.long("enqueueCount", own.enqueued)
		memory, first := limits.Meter{Used: q.Bytes}, time.Time{}
		err := r.replica.Read(func(state fsm.View) error {
			memory.Limit, _ = state.PolicyOf(q.Name).Cap()
			if view, exists := state.Queue(q.Name); exists && r.asks(includeFirst) {
				first = firstStored(view)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if f.meter("memory", memory); !first.IsZero() {
			f.long("firstMessageTimestamp", first.UnixMilli())
		}
		if err := r.send(f); err != nil {
			return err
		}
	}
	return nil
}

// firstStored is when the oldest message began to wait, or zero if there is none.
func firstStored(q queue.View) time.Time {
	oldest, found := q.OldestUnacked(lanesForFirst)
	for _, key := range q.Keys("", lanesForFirst) {
		if lane := q.Lane(key); lane.Length > 0 && (!found || lane.Oldest.OlderThan(&oldest)) {
			oldest, found = lane.Oldest, true
		}
	}
	if !found {
		return time.Time{}
	}
	return time.Unix(0, oldest.WaitingSince().Nanos())
}

// eachTopic answers for those that a subscription or a producer names. A topic keeps no counts, so its figures are
// those of its subscriptions together.
func (r *report) eachTopic(wanted func(destination.Destination) bool, producers *presence.Tally) error {
	topics, bySource := map[destination.Name]bool{}, map[destination.Name]*totals{}
	for d := range producers.Named() {
		if d.Topic && wanted(d) {
			topics[d.Name] = true
		}
	}
	var sources destination.Trie[[]destination.Name]
	for q := range r.queues() {
		if !q.Name.IsSubscription() || q.Name.IsArchive() {
			continue
		}
		source := q.Name.Source()
		if bySource[source] == nil {
			bySource[source] = new(totals)
			for member := range source.Members() {
				listed, _ := sources.Get(member)
				sources.Put(member, append(listed, source))
				if !member.IsPattern() && wanted(destination.Destination{Name: member, Topic: true}) {
					topics[member] = true
				}
			}
		}
		bySource[source].add(&q)
	}
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		var sum totals
		feeds := slices.Concat(slices.Collect(sources.Matching(topic))...)
		slices.Sort(feeds)
		for _, source := range slices.Compact(feeds) {
			sum.join(bySource[source])
		}
		f := newFigures()
		f.text("destinationName", jmsmodel.DestinationOf(topic, true).String())
		f.totals(&sum, producers.Of(destination.Destination{Name: topic, Topic: true}))
		if err := r.send(f); err != nil {
			return err
		}
	}
	return nil
}

func (t *totals) join(other *totals) {
	*t = totals{
		t.size + other.size, t.enqueued + other.enqueued, t.dequeued + other.dequeued, t.dispatched + other.dispatched,
		t.expired + other.expired, t.inflight + other.inflight, t.consumers + other.consumers,
	}
}
