package fsm

import (
	"math"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// maxQueues bounds the queues and subscriptions of a cluster, whose records stay in memory.
// Retry and dead-letter queues are made even beyond it.
const maxQueues = 50_000

// Subscriptions returns the queues that topics feed, in the order of their names, for reading only.
func (m *Machine) Subscriptions() []*queue.Queue { return m.subscriptions }

// editQueue returns a queue for changing, or nil. It is dispatched when the entry ends.
func (m *Machine) editQueue(name string) *queue.Queue {
	q := m.touched[name]
	if q == nil {
		if q = m.queues.Edit(name); q != nil {
			m.touched[name] = q
		}
	}
	return q
}

// needQueue is editQueue for a queue that exists from its first use.
func (m *Machine) needQueue(name string, kind queue.Kind) *queue.Queue {
	if q := m.editQueue(name); q != nil {
		return q
	}
	q := queue.New(&m.env, name, kind, m.policy.Resolve(queue.PolicyName(name)))
	m.queues.Put(name, q)
	m.listQueue(q)
	if kind == queue.Plain {
		m.effects.Created = append(m.effects.Created, name)
	}
	return m.editQueue(name)
}

func (m *Machine) listQueue(q *queue.Queue) {
	m.queueCount++
	if subscribes(q) {
		at, _ := slices.BinarySearchFunc(m.subscriptions, q, func(a, b *queue.Queue) int { return strings.Compare(a.Name, b.Name) })
		m.subscriptions = slices.Insert(m.subscriptions, at, q)
		clear(m.routes)
	}
}

func (m *Machine) checkQueueCount(messages []Message) *refusal.Error {
	if m.queueCount+len(messages) <= maxQueues {
		return nil
	}
	fresh := map[string]bool{}
	for i := range messages {
		if msg := &messages[i]; !msg.Topic && m.queues.Peek(msg.Destination) == nil {
			if fresh[msg.Destination] = true; m.queueCount+len(fresh) > maxQueues {
				return tooManyQueues(msg.Destination)
			}
		}
	}
	return nil
}

func tooManyQueues(name string) *refusal.Error {
	return refusal.New(refusal.TooLarge, "queue %q cannot be created, as the cluster has its limit of %d; "+
		"delete some, or use keys within one queue", name, maxQueues)
}

// NoQueue is the refusal for a queue that does not exist.
func NoQueue(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no queue %q; `sluice queue list` shows those there are", name)
}

func (m *Machine) purge(q *queue.Queue) {
	backlog := q.Purge(&m.env)
	m.purged.Put(backlog.ID(), backlog)
	m.root.purging++
}

func (m *Machine) discardPurged() {
	if m.root.purging == 0 {
		return
	}
	for _, backlog := range m.purged.Select(everything) {
		if !m.purged.Edit(backlog.ID()).Discard(&m.env) {
			return
		}
		m.purged.Delete(backlog.ID())
		m.root.purging--
	}
}

func (m *Machine) deleteQueue(q *queue.Queue) {
	for _, c := range q.Consumers() {
		q.Detach(&m.env, c, false, math.MaxUint64)
		m.consumers.Delete(c.ID)
		m.effects.Stops = append(m.effects.Stops, Stop{c.ID, refusal.New(refusal.NotFound, "queue %q was deleted; consume it again to create it anew", q.Name)})
	}
	m.purge(q)
	m.queues.Delete(q.Name)
	m.queueCount--
	delete(m.touched, q.Name)
	m.queueAgenda.set(CounterID{Name: q.Name}, 0)
	if subscribes(q) {
		m.subscriptions = slices.DeleteFunc(m.subscriptions, func(s *queue.Queue) bool { return s == q })
		clear(m.routes)
	}
}
