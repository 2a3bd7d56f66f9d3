package queue

import (
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

// Kind says what feeds a queue and how long it lives.
type Kind uint8

// The kinds. A subscription is a queue that topics feed.
const (
	Plain Kind = iota
	Durable
	// Subscriber is a subscription that ends with its one consumer.
	Subscriber
)

// Queue is one queue or subscription.
type Queue struct {
	Name   destination.Name
	Kind   Kind
	Paused bool
	Counts Counts
	// Waiting is what last held up a delivery, until one goes through.
	Waiting *Wait
	// ServedAt is when it last leased a message.
	ServedAt int64
	// Interruptions counts the times that the queue or one of its keys was told to wait. Nodes
	// then recall what their consumers have not started, so that the wait covers that too.
	Interruptions uint64

	backlog    *Backlog
	lastPlace  uint64
	lastServed uint64
	// retryAt is when Dispatch should run again even if nothing else happens.
	retryAt int64
	// Messages after the place offered may be kept until awaitedUntil for the selective
	// consumer awaited, whose node has yet to look at them.
	offered      uint64
	awaited      ConsumerID
	awaitedUntil int64

	// The rest is not stored: Open and Attach derive it.
	policy    Policy
	consumers map[ConsumerID]*Consumer
	// willing holds the consumers that have room, the next to be served first.
	willing     *btree.BTreeG[*Consumer]
	unacked     int64
	leasedBytes int64
	// busy counts the leases of each key, in an ordered queue.
	busy map[Key]int
	// exclusive is the only consumer to be served, if any.
	exclusive *Consumer
	groups    map[group]*Consumer
	// selective consumers are never among the willing. During a dispatch, unserved holds those
	// that had their turn and nothing to take.
	selective, unserved []*Consumer
}

// Counts are a queue's totals since it was created.
type Counts struct {
	Published, Delivered, Acked, Failed, Dead, Expired, Dropped int64
}

// Code lists the stored fields.
func (q *Queue) Code(c *codec.Coder) {
	codec.String(c, &q.Name)
	codec.Enum(c, &q.Kind, Subscriber)
	codec.Bool(c, &q.Paused)
	n := &q.Counts
	for _, count := range []*int64{&n.Published, &n.Delivered, &n.Acked, &n.Failed, &n.Dead, &n.Expired, &n.Dropped} {
		codec.Int(c, count)
	}
	codec.Optional(c, &q.Waiting)
	codec.Int(c, &q.ServedAt)
	codec.Int(c, &q.Interruptions)
	codec.Optional(c, &q.backlog)
	codec.Int(c, &q.lastPlace)
	codec.Int(c, &q.lastServed)
	codec.Int(c, &q.retryAt)
	codec.Int(c, &q.offered)
	q.awaited.Code(c)
	codec.Int(c, &q.awaitedUntil)
}

// New returns an empty queue.
func New(env *Env, name destination.Name, kind Kind, policy Policy) *Queue {
	q := &Queue{Name: name, Kind: kind, backlog: &Backlog{id: env.NewID()}}
	q.Open(policy)
	return q
}

// Open readies a queue that was read from storage. Its consumers follow, through Attach.
func (q *Queue) Open(policy Policy) {
	q.policy = policy
	q.consumers = map[ConsumerID]*Consumer{}
	q.willing = btree.NewWithFreeListG(8, servedBefore, btree.NewFreeListG[*Consumer](1)) // the usual list outweighs an idle queue's tree
	q.countBusyKeys()
}

// Policy returns the settings in force, for reading only.
func (q *Queue) Policy() *Policy { return &q.policy }

// SetPolicy changes the settings, and has everything that waited under the old ones ask again.
func (q *Queue) SetPolicy(env *Env, policy Policy) {
	q.wakeBusyKeys(env)
	q.policy = policy
	q.countBusyKeys()
	if b := q.backlog; b.throttles.due != 0 {
		b.overdue, b.throttles = append(b.overdue, b.throttles), Schedule[Timer]{}
	}
}

// Ready counts the messages in lanes.
func (q *Queue) Ready() int64 { return q.backlog.ready }

// Delayed counts the messages that await their time, retries included.
func (q *Queue) Delayed() int64 { return q.backlog.delayed }

// Unacked counts the leased messages.
func (q *Queue) Unacked() int64 { return q.unacked }

// Bytes is the size of all the messages that it holds.
func (q *Queue) Bytes() int64 { return q.backlog.bytes + q.leasedBytes }

// Add takes in a message, to be ready at the given time, or at once if that has come.
func (q *Queue) Add(env *Env, key Key, ref Ref, at int64) {
	if at > env.Now {
		q.backlog.delay(env, key, ref, at)
		return
	}
	q.lastPlace++
	ref.Place = q.lastPlace
	q.backlog.append(env, key, ref)
	q.announce(env, key, &ref)
}

// restore returns a leased message to its place.
func (q *Queue) restore(env *Env, key Key, ref Ref) {
	q.backlog.restore(env, key, ref)
	q.announce(env, key, &ref)
}

// TakeNext removes the message that would be delivered next, if there is one.
func (q *Queue) TakeNext(env *Env) (Key, Ref, bool) {
	h, ok := q.backlog.next(env, q.busy)
	if !ok {
		return "", Ref{}, false
	}
	return h.key, q.backlog.take(env, h), true
}

// Purge empties the queue of all but its leased messages. The caller discards the result.
func (q *Queue) Purge(env *Env) *Backlog {
	q.wakeBusyKeys(env)
	purged := q.backlog
	q.backlog, q.Waiting = &Backlog{id: env.NewID()}, nil
	return purged
}

// NextDue is when the queue next has something to do unasked, or 0.
func (q *Queue) NextDue() int64 {
	return Earliest(q.retryAt, Earliest(q.backlog.timers.due, q.backlog.throttles.due))
}

func (q *Queue) countBusyKeys() {
	q.busy = nil
	if !q.policy.Ordered {
		return
	}
	q.busy = map[Key]int{}
	for _, c := range q.consumers {
		for lease := range c.Leases() {
			q.busy[lease.Key]++
		}
	}
}

// wakeBusyKeys returns to the rotation the lanes that only the end of a lease would.
func (q *Queue) wakeBusyKeys(env *Env) {
	for _, key := range slices.Sorted(maps.Keys(q.busy)) {
		q.backlog.wake(env, key)
	}
}
