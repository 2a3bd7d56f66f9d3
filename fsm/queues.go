package fsm

import (
	"cmp"
	"encoding/binary"
	"math"
	"reflect"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/fsm/internal/agenda"
	"github.com/sluicemq/sluice/fsm/route"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// maxQueues bounds the queues and subscriptions of a cluster, whose records stay in memory.
// Retry and dead-letter queues are made even beyond it.
const maxQueues = 50_000

// queues is the queues and subscriptions, with their consumers.
type queues struct {
	table     *store.Table[destination.Name, queue.Queue, *queue.Queue]
	consumers *store.Table[queue.ConsumerID, queue.Consumer, *queue.Consumer]
	purged    *store.Table[uint64, queue.Backlog, *queue.Backlog]
	env       queue.Env
	root      *root
	routes    *route.Table
	effects   *Effects

	// The rest is derived, or lasts for one entry.
	count int
	due   agenda.Agenda[destination.Name]
	// stats has each queue's figures as of the last entry. Readers take a copy in constant time.
	stats   *btree.BTreeG[queue.Stats]
	touched map[destination.Name]*queue.Queue
}

func openQueues(s *store.Store, root *root, routes *route.Table, effects *Effects, host queue.Host) *queues {
	qs := &queues{
		table:     store.Resident(s, store.Queues, store.AppendString, func(q *queue.Queue) destination.Name { return q.Name }),
		consumers: store.Resident(s, store.Consumers, appendConsumerID, func(c *queue.Consumer) queue.ConsumerID { return c.ID }),
		purged:    store.Resident(s, store.PurgedBacklogs, binary.BigEndian.AppendUint64, (*queue.Backlog).ID),
		env:       openEnv(s, root, host),
		root:      root,
		routes:    routes,
		effects:   effects,
		due:       agenda.New(cmp.Compare[destination.Name]),
		stats:     btree.NewG(8, func(a, b queue.Stats) bool { return a.Name < b.Name }),
		touched:   map[destination.Name]*queue.Queue{},
	}
	all := qs.table.Sorted()
	for _, q := range all {
		q.Open(routes.Resolve(q.Name))
		routes.AddQueue(q.Name)
	}
	for c := range qs.consumers.All() {
		qs.peek(c.Queue).Attach(c)
	}
	for _, q := range all {
		qs.index(q)
	}
	qs.count = len(all)
	return qs
}

// index brings what is derived from a queue up to date.
func (qs *queues) index(q *queue.Queue) {
	qs.due.Set(q.Name, q.NextDue())
	qs.stats.ReplaceOrInsert(q.View(&qs.env).Stats())
}

// peek returns a queue for reading, or nil.
func (qs *queues) peek(name destination.Name) *queue.Queue { return qs.table.Peek(name) }

// edit returns a queue for changing, or nil. It is dispatched when the entry ends.
func (qs *queues) edit(name destination.Name) *queue.Queue {
	q := qs.touched[name]
	if q == nil {
		if q = qs.table.Edit(name); q != nil {
			qs.touched[name] = q
		}
	}
	return q
}

// need is edit for a queue that exists from its first use.
func (qs *queues) need(name destination.Name, kind queue.Kind) *queue.Queue {
	if q := qs.edit(name); q != nil {
		return q
	}
	qs.table.Put(name, queue.New(&qs.env, name, kind, qs.routes.Resolve(name)))
	qs.count++
	qs.routes.AddQueue(name)
	if kind == queue.Plain {
		qs.effects.Created = append(qs.effects.Created, name)
	}
	return qs.edit(name)
}

// add puts a message into a queue, to be ready at the given time.
func (qs *queues) add(name destination.Name, key queue.Key, ref queue.Ref, at int64) {
	q := qs.need(name, queue.Plain)
	q.Counts.Published++
	q.Add(&qs.env, key, ref, at)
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

// resolvePolicies gives each queue its part of a new policy.
func (qs *queues) resolvePolicies(changedQuotas bool) {
	for _, q := range qs.table.Sorted() {
		resolved := qs.routes.Resolve(q.Name)
		if changedQuotas && len(resolved.DeliveryQuotas) > 0 || !reflect.DeepEqual(&resolved, q.Policy()) {
			qs.edit(q.Name).SetPolicy(&qs.env, resolved)
		}
	}
}

func (qs *queues) full() bool { return qs.count >= maxQueues }

func (qs *queues) checkCount(messages []Message) *refusal.Error {
	if qs.count+len(messages) <= maxQueues {
		return nil
	}
	fresh := map[destination.Name]bool{}
	for i := range messages {
		if msg := &messages[i]; !msg.Topic && qs.peek(msg.To) == nil {
			if fresh[msg.To] = true; qs.count+len(fresh) > maxQueues {
				return tooManyQueues(msg.To)
			}
		}
	}
	return nil
}

func tooManyQueues(name destination.Name) *refusal.Error {
	return refusal.New(refusal.TooLarge, "queue %q cannot be created, as the cluster has its limit of %d; "+
		"delete some, or use keys within one queue", name, maxQueues)
}

// NoQueue is the refusal for a queue that does not exist.
func NoQueue(name destination.Name) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no queue %q; `sluice queue list` shows those there are", name)
}

func (qs *queues) purge(q *queue.Queue) {
	backlog := q.Purge(&qs.env)
	qs.purged.Put(backlog.ID(), backlog)
	qs.root.purging++
}

func (qs *queues) delete(q *queue.Queue) {
	for _, c := range q.Consumers() {
		q.Detach(&qs.env, c, false, math.MaxUint64)
		qs.consumers.Delete(c.ID)
		qs.effects.Stops = append(qs.effects.Stops, Stop{c.ID, refusal.New(refusal.NotFound, "queue %q was deleted; consume it again to create it anew", q.Name)})
	}
	qs.purge(q)
	qs.table.Delete(q.Name)
	qs.count--
	delete(qs.touched, q.Name)
	qs.due.Set(q.Name, 0)
	qs.stats.Delete(queue.Stats{Name: q.Name})
	qs.routes.RemoveQueue(q.Name)
}
