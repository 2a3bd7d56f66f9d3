package fsm

import (
	"iter"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// View is the state for those who only read it. What it returns must not be altered, and is good
// until the next Apply unless it says otherwise.
type View struct{ m *Machine }

// View returns it.
func (m *Machine) View() View { return View{m} }

// Missed reports whether something that was asked of it is only on disk, and must be fetched first.
func (v View) Missed() bool { return v.m.store.Missed() }

// Applied is the last entry that the state reflects.
func (v View) Applied() Position { return v.m.root.Position }

// Erased is the index of the last entry in which an operator's purge or deletion freed messages, or 0.
// No file may go on holding what was freed up to there.
func (v View) Erased() uint64 { return v.m.root.erased }

// Level is the one that the cluster has logged.
func (v View) Level() codec.Level { return v.m.root.level }

// Policy is the cluster's settings. A document never changes, so this one stays good.
func (v View) Policy() *policy.Document { return v.m.policy }

// PolicyAt returns the policy of a queue or a topic, which need not exist.
func (v View) PolicyAt(d destination.Destination) *queue.Policy { return v.m.queues.route(d).Policy }

// PolicyOf is PolicyAt for a queue or a subscription.
func (v View) PolicyOf(name destination.Name) *queue.Policy { return host(v).PolicyOf(name) }

// Accounts is usage and quotas.
func (v View) Accounts() account.View { return v.m.accounts.View() }

// Queue returns a queue or a subscription, if there is one.
func (v View) Queue(name destination.Name) (queue.View, bool) {
	q := v.m.queues.peek(name)
	return q.View(v.m.env).Expecting(v.m.feeds.endFor(name)), q != nil
}

// Arriving returns the first of the messages that a topic has yet to put into a queue.
func (v View) Arriving(name destination.Name, limit int) []queue.Held {
	if q := v.m.queues.peek(name); q != nil {
		return v.m.feeds.firstFor(q, limit)
	}
	return nil
}

// Queues lists them all by name, as they are now. It takes no time for each, and the list stays good.
func (v View) Queues() iter.Seq[queue.Stats] {
	all, ends := v.m.queues.stats.Clone(), v.m.feeds.ends()
	return func(yield func(queue.Stats) bool) {
		all.Ascend(func(q queue.Stats) bool {
			if source, fed := q.Name.FedFrom(); fed {
				q.Expect(ends[source])
			}
			return yield(q)
		})
	}
}

// SubscriptionsOf lists the subscriptions of one subscriber.
func (v View) SubscriptionsOf(subscriber string) []destination.Name {
	return v.m.routes.SubscriptionsOf(subscriber)
}

// Leased reports whether a consumer still holds a delivery.
func (v View) Leased(ack Ack) bool { return v.m.queues.lease(ack) != nil }

// Asking reports whether a lease awaits admission for another run.
func (v View) Asking(ack Ack) bool {
	lease := v.m.queues.lease(ack)
	return lease != nil && lease.Asking()
}

// Locate finds a message's content, for a Reader to read later. An id alone will do, and the Reader then
// gives the key of a message that is tracked.
func (v View) Locate(held queue.Held) Located {
	return Located{held, v.m.messages.bodies.Locate(held.Ref.ID)}
}

// LastID is that of the latest message.
func (v View) LastID() uint64 { return v.m.messages.bodies.NextID() - 1 }

// Tracks reports whether a message was stored with its key.
func (v View) Tracks(id uint64) bool {
	return v.m.root.firstTracked != 0 && id >= v.m.root.firstTracked
}

// Demand appends the room that a publish needs, less what its acks free.
func (v View) Demand(p *Publish, claims []account.Claim) []account.Claim {
	return p.demand(v.m, claims)
}

// Decided returns the outcome that a publish already has, if it has one.
func (v View) Decided(s *Stream) (Outcome, bool) {
	return v.m.producers.table.Peek(s.Producer).decided(s, v.m.root.now())
}

// User returns a user, who stays good, or nil.
func (v View) User(name string) *User { return v.m.users.Peek(name) }

// Users returns them all, in the order of their names.
func (v View) Users() []*User { return v.m.users.Sorted() }

// HasUsers reports whether there is any.
func (v View) HasUsers() bool { return v.m.users.any() }

// HoldsTemporary reports whether the temporaries of a name exist, and are all the user's.
func (v View) HoldsTemporary(user string, name destination.Name) bool {
	q, topic := v.m.ephemerals.of(Ephemeral{TemporaryQueue, string(name)}), v.m.ephemerals.of(Ephemeral{TemporaryTopic, string(name)})
	return (q != nil || topic != nil) && (q == nil || q.user == user) && (topic == nil || topic.user == user)
}

// Temporaries lists the temporary queues and topics.
func (v View) Temporaries() []destination.Destination { return v.m.ephemerals.sortedTemporaries() }
