package fsm

import (
	"cmp"
	"encoding/binary"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/internal/agenda"
	"github.com/sluicemq/sluice/fsm/route"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// maxQueues bounds the queues and subscriptions of a cluster, whose records stay in memory.
// Retry and dead-letter queues are made even beyond it.
const maxQueues = 50_000

// queues is the queues and subscriptions, with their consumers.
type queues struct {
	table      *store.Table[destination.Name, queue.Queue, *queue.Queue]
	consumers  *store.Table[queue.ConsumerID, queue.Consumer, *queue.Consumer]
	purged     *store.Table[uint64, queue.Backlog, *queue.Backlog]
	env        *queue.Env
	root       *root
	routes     *route.Table
	effects    *Effects
	jobs       *jobs
	feeds      *feeds
	caps       *caps
	upkeep     *upkeep
	operations *operations

	// The rest is derived, or lasts for one entry.
	due   agenda.Agenda[destination.Name]
	lines lines
	// byQueue has the consumers in the order of their queues' names, also those of deleted queues.
	byQueue *btree.BTreeG[*queue.Consumer]
	// stats has each queue's figures as of the last entry. Readers take a copy in constant time.
	stats *btree.BTreeG[queue.Stats]
	// heldBack names those that had both ready messages and consumers then. A new policy can wake no other.
	heldBack *btree.BTreeG[destination.Name]
	touched  map[destination.Name]*queue.Queue
}

// openQueues leaves indexAll until the jobs have been resumed.
func openQueues(m *Machine) *queues {
	s, meter := m.store, m.root.usage.MetadataMeter(account.QueueMetadata)
	qs := &queues{
		table: store.Resident(s, store.Queues, store.AppendString, func(q *queue.Queue) destination.Name { return q.Name }).
			Ordered(cmp.Compare[destination.Name]).Metered(meter, queue.WeighQueue),
		consumers: store.Resident(s, store.Consumers, appendConsumerID, func(c *queue.Consumer) queue.ConsumerID { return c.ID }).
			Ordered(queue.ConsumerID.Compare).Metered(meter, queue.WeighConsumer),
		purged: store.Resident(s, store.PurgedBacklogs, binary.BigEndian.AppendUint64, (*queue.Backlog).ID).Ordered(cmp.Compare[uint64]),
		env:    m.env, root: m.root, routes: m.routes, effects: &m.effects, jobs: m.jobs, feeds: m.feeds, caps: &m.caps,
		upkeep: m.upkeep, operations: m.operations,

		due:      agenda.New(cmp.Compare[destination.Name]),
		lines:    newLines(),
		byQueue:  btree.NewG(16, consumerBefore),
		stats:    btree.NewG(8, func(a, b queue.Stats) bool { return a.Name < b.Name }),
		heldBack: btree.NewOrderedG[destination.Name](16),
		touched:  map[destination.Name]*queue.Queue{},
	}
	for _, q := range qs.table.Sorted() {
		if q.Interest.Virtual {
			qs.routes.AddStandIn(q.Name)
		}
		q.Open(qs.routes.Resolve(q.Name), qs.root.policyVersion)
		qs.routes.AddQueue(q.Name)
		qs.routes.UseSelectors(q.Name, q.Interest.Selectors)
	}
	for _, c := range qs.consumers.Sorted() {
		qs.byQueue.ReplaceOrInsert(c)
		if q := qs.home(c); q != nil {
			q.Attach(c)
		}
	}
	return qs
}

func (qs *queues) indexAll() {
	for _, q := range qs.table.Sorted() {
		qs.index(q)
	}
}

// index brings what is derived from a queue up to date. It names another queue that is now the
// first to wait for a quota, if there is one.
func (qs *queues) index(q *queue.Queue) (next destination.Name) {
	qs.due.Set(q.Name, q.NextDue())
	qs.upkeep.index(q)
	stats := q.View(qs.env).Stats()
	switch old, _ := qs.stats.ReplaceOrInsert(stats); {
	case isHeldBack(&stats) == isHeldBack(&old):
	case isHeldBack(&stats):
		qs.heldBack.ReplaceOrInsert(q.Name)
	default:
		qs.heldBack.Delete(q.Name)
	}
	return qs.lines.move(q.Name, q.Ticket)
}

func isHeldBack(s *queue.Stats) bool { return s.Ready > s.Arriving && s.Consumers > 0 }

func (qs *queues) heldBackAfter(name destination.Name) (next destination.Name, found bool) {
	qs.heldBack.AscendGreaterOrEqual(name+"\x00", func(first destination.Name) bool {
		next, found = first, true
		return false
	})
	return next, found
}

// peek returns a queue for reading, or nil. Its policy is worked out as it is needed, so that a
// change costs nothing for each queue there is.
func (qs *queues) peek(name destination.Name) *queue.Queue {
	q := qs.table.Peek(name)
	if q != nil && q.Resolved != qs.root.policyVersion {
		q.UsePolicy(qs.routes.Resolve(name), qs.root.policyVersion)
	}
	return q
}

// edit returns a queue for changing, or nil. It is dispatched when the entry ends.
func (qs *queues) edit(name destination.Name) *queue.Queue {
	q := qs.touched[name]
	if q == nil {
		if q = qs.table.Edit(name); q == nil {
			return nil
		}
		qs.touched[name] = q
		qs.env.Spend(visitSteps)
	}
	if q.Considered.Version != qs.root.policyVersion && qs.peek(name).Reconsider() {
		qs.jobs.start(&wakeLanes{refOf(q)})
	}
	return q
}

// need is edit for a queue that exists from its first use.
func (qs *queues) need(name destination.Name, kind queue.Kind) *queue.Queue {
	if q := qs.edit(name); q != nil {
		return q
	}
	q := queue.New(qs.env, name, kind, qs.routes.Resolve(name), qs.root.policyVersion)
	q.Fed = qs.feeds.endFor(name)
	qs.table.Put(name, q)
	qs.routes.AddQueue(name)
	qs.caps.joined(q)
	qs.effects.report(QueueMade, destination.Destination{Name: name})
	if kind == queue.Plain && !name.IsArchive() {
		qs.effects.Created = append(qs.effects.Created, name)
	}
	return qs.edit(name)
}

// add puts a message into a queue, to be ready at the given time.
func (qs *queues) add(name destination.Name, key queue.Key, ref queue.Ref, at sat.Time) {
	q := qs.need(name, queue.Plain)
	q.Counts.Published++
	q.NoteArrival(qs.env, &ref)
	q.Add(qs.env, key, ref, at)
}

// route asks a queue that exists for its own policy, so that many queues do not crowd the cache of routes.
func (qs *queues) route(to destination.Destination) route.Route {
	if !to.Topic {
		if q := qs.peek(to.Name); q != nil {
			return route.Route{Policy: q.Policy()}
		}
	}
	return qs.routes.To(to)
}

// makeRoom reports whether so many more queues fit, once vacant ones have made way.
func (qs *queues) makeRoom(more int) bool {
	for qs.table.Len()+more > maxQueues {
		if !qs.upkeep.makeWay() {
			return false
		}
	}
	return true
}

// makeRoomFor is makeRoom for the queues among some destinations.
func (qs *queues) makeRoomFor(ends []destination.Destination) *refusal.Error {
	fresh, last := map[destination.Name]bool{}, destination.Name("")
	for _, end := range ends {
		switch {
		case end.Topic:
		case qs.peek(end.Name) == nil:
			fresh[end.Name], last = true, end.Name
		default:
			qs.upkeep.spare(end.Name)
		}
	}
	if len(fresh) > 0 && !qs.makeRoom(len(fresh)) {
		return tooManyQueues(last)
	}
	return nil
}

func tooManyQueues(name destination.Name) *refusal.Error {
	return refusal.New(refusal.TooLarge, "queue %q cannot be created, as the cluster has its limit of %d, all in use; "+
		"delete some, or use keys within one queue", name, maxQueues)
}

// NoQueue is the refusal for a queue that does not exist.
func NoQueue(name destination.Name) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no queue %q; `sluice queue list` shows those there are", name)
}
