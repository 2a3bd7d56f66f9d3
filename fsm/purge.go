package fsm

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// purge empties a queue, and counts the messages that it loses. Their room comes back in steps.
// Erase says that an operator asked for it, so that their bytes are to leave the files too.
func (qs *queues) purge(q *queue.Queue, erase bool) (lost int64) {
	lost = q.Ready() + q.Delayed() + q.Returning() + qs.feeds.cancelFor(q)
	backlog := q.Purge(qs.env)
	qs.purged.Put(backlog.ID(), backlog)
	if qs.root.purging++; qs.env.Stepwise() {
		qs.jobs.start(&discard{backlog.ID(), q.History, erase})
	}
	q.History = queue.History{}
	return lost
}

// delete frees the name at once. The consumers that the queue had are then nobody's until they are evicted.
func (qs *queues) delete(q *queue.Queue, erase bool) {
	if q.View(qs.env).Stats().Consumers > 0 {
		qs.jobs.start(&eviction{queueRef: refOf(q), erase: erase})
	}
	qs.purge(q, erase)
	qs.operations.endAll(q)
	qs.upkeep.remove(q.Name)
	qs.table.Delete(q.Name)
	delete(qs.touched, q.Name)
	qs.due.Set(q.Name, sat.Time{})
	qs.edit(qs.lines.move(q.Name, queue.Ticket{}))
	qs.stats.Delete(queue.Stats{Name: q.Name})
	qs.heldBack.Delete(q.Name)
	qs.routes.RemoveQueue(q.Name)
	qs.caps.left(q.Name)
	qs.effects.report(QueueGone, destination.Destination{Name: q.Name})
}

// discard frees the messages of a purged backlog, and the history that its queue had.
type discard struct {
	backlog uint64
	history queue.History
	erase   bool
}

func (*discard) jobKind() jobKind { return kindDiscard }

func (d *discard) Code(c *codec.Coder) {
	codec.Int(c, &d.backlog)
	d.history.Code(c)
	codec.Bool(c, &d.erase)
}

func (*discard) resume(*Machine, *job) {}

func (d *discard) run(m *Machine) bool {
	if d.erase {
		m.root.erased = m.root.Index
	}
	return d.history.Discard(m.env) && m.queues.discard(d.backlog)
}

func (qs *queues) discard(backlog uint64) (done bool) {
	if done = qs.purged.Edit(backlog).Discard(qs.env); done {
		qs.purged.Delete(backlog)
		qs.root.purging--
	}
	return done
}

// discardPurged stands for those jobs below the level Stepwise.
func (qs *queues) discardPurged() {
	for b := qs.purged.From(0); b != nil && qs.discard(b.ID()); b = qs.purged.From(0) {
	}
}

// eviction stops the consumers of a deleted queue.
type eviction struct {
	queueRef
	last  queue.ConsumerID
	erase bool
}

func (*eviction) jobKind() jobKind { return kindEviction }

func (e *eviction) Code(c *codec.Coder) {
	e.queueRef.Code(c)
	e.last.Code(c)
	codec.Bool(c, &e.erase)
}

func (*eviction) resume(*Machine, *job) {}

func (e *eviction) run(m *Machine) bool {
	qs := m.queues
	if e.erase && m.env.Stepwise() {
		m.root.erased = m.root.Index
	}
	for c := qs.consumerAfter(e.name, e.last); c != nil; c = qs.consumerAfter(e.name, e.last) {
		if !m.env.Step() {
			return false
		}
		if q := qs.home(c); q == nil || q.Born == e.born {
			qs.leave(c, blameless)
			m.effects.Stops = append(m.effects.Stops,
				Stop{c.ID, refusal.New(refusal.NotFound, "queue %q was deleted; consume it again to create it anew", e.name)})
		}
		e.last = c.ID
	}
	return true
}
