package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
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
	ServedAt sat.Time
	// Interruptions counts the times that the queue or one of its keys was told to wait. Nodes
	// then recall what their consumers have not started, so that the wait covers that too.
	Interruptions uint64

	// These four are kept from the level Stepwise. Born is a number that is above the ages of all
	// the consumers of any earlier queue of this name.
	Born       uint64
	Considered PolicyMark
	Fed        FeedMark
	// Ticket is its place in line for a quota, if it has one.
	Ticket   Ticket
	History  History
	Origins  Origins
	Interest Interest
	// IdleSince is when it became vacant, if it is. UpkeepAt is when Upkeep has something to do.
	IdleSince, UpkeepAt sat.Time

	backlog    *Backlog
	pausedKeys pausedKeys
	lastPlace  uint64
	lastServed uint64
	// retryAt is when Dispatch should run again even if nothing else happens.
	retryAt sat.Time
	// Messages after the place offered may be kept until awaitedUntil for the selective
	// consumer awaited, whose node has yet to look at them.
	offered      uint64
	awaited      ConsumerID
	awaitedUntil sat.Time

	// The rest is not stored: Open, Attach and Adopt derive it. Resolved is the version of the policy.
	Resolved uint64
	// Watchers counts the operations under way, which have to know where its messages move.
	Watchers int
	// Lagging says that a job is running its timers.
	Lagging bool
	policy  Policy
	roster  roster
	leases  ledger
	// debtors are the consumers that have arrears, in their turns.
	debtors []*Consumer
	// During a dispatch, unserved holds the selective consumers that had their turn and nothing to take.
	unserved []*Consumer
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
	q.ServedAt.Code(c)
	codec.Int(c, &q.Interruptions)
	codec.Optional(c, &q.backlog)
	codec.Int(c, &q.lastPlace)
	codec.Int(c, &q.lastServed)
	q.retryAt.Code(c)
	codec.Int(c, &q.offered)
	q.awaited.Code(c)
	q.awaitedUntil.Code(c)
	codec.Added(c, codec.Stepwise, &q.Born, codec.Int)
	codec.AddedRecord(c, codec.Stepwise, &q.Considered)
	codec.AddedRecord(c, codec.Stepwise, &q.Fed)
	codec.AddedRecord(c, codec.Stepwise, &q.Ticket)
	codec.AddedRecord(c, codec.Stepwise, &q.History)
	codec.AddedRecord(c, codec.Stepwise, &q.IdleSince)
	codec.AddedRecord(c, codec.Stepwise, &q.UpkeepAt)
	codec.AddedRecord(c, codec.Stepwise, &q.Origins)
	q.Interest.code(c)
	q.pausedKeys.Code(c)
}

// New returns an empty queue.
func New(env *Env, name destination.Name, kind Kind, policy Policy, version uint64) *Queue {
	q := &Queue{Name: name, Kind: kind, backlog: &Backlog{id: env.NewID()}}
	if q.Open(policy, version); env.Stepwise() {
		q.Born, q.Considered = q.backlog.id, PolicyMark{version, policy.Ordered}
	}
	return q
}

// Open readies a queue that was read from storage. Its consumers follow, through Attach.
func (q *Queue) Open(policy Policy, version uint64) {
	q.policy, q.Resolved = policy, version
	q.roster = newRoster()
	q.leases.recountKeys(&policy, nil)
}

// Policy returns the settings in force, for reading only.
func (q *Queue) Policy() *Policy { return &q.policy }

// Ready counts the messages in lanes.
func (q *Queue) Ready() int64 { return q.backlog.ready }

// Delayed counts the messages that await their time, retries included.
func (q *Queue) Delayed() int64 { return q.backlog.delayed }

// Unacked counts the leased messages.
func (q *Queue) Unacked() int64 { return q.leases.count }

// Bytes is the size of all the messages that it holds.
func (q *Queue) Bytes() sat.Size { return q.backlog.bytes.Plus(q.leases.bytes) }

// Add takes in a message, to be ready at the given time, or at once if that has come.
func (q *Queue) Add(env *Env, key Key, ref Ref, at sat.Time) {
	ref.rank(q.policy.Priorities)
	if q.IdleSince = (sat.Time{}); at.After(env.Now) {
		q.backlog.delay(env, key, ref, at)
		return
	}
	if q.lastPlace++; env.tracks(ref.ID) {
		q.lastPlace = max(q.lastPlace, home(ref.ID))
	}
	ref.Place = q.lastPlace
	q.backlog.append(env, key, ref)
	q.announce(env, key, &ref)
}

// putBack is Add for a message that the queue held already.
func (q *Queue) putBack(env *Env, key Key, ref Ref, at sat.Time) {
	switch {
	case q.Watchers == 0:
		q.Add(env, key, ref, at)
	case at.After(env.Now):
		env.Report(q, q.backlog.delay(env, key, ref, at))
	default:
		q.Add(env, key, ref, at)
		ref.Place = q.lastPlace
		env.Report(q, Held{Key: key, Ref: ref, State: Ready})
	}
}

// restore returns a leased message to its place.
func (q *Queue) restore(env *Env, key Key, ref Ref) {
	q.backlog.restore(env, key, ref)
	if q.announce(env, key, &ref); q.Watchers > 0 {
		env.Report(q, Held{Key: key, Ref: ref, State: Ready})
	}
}

// TakeNext removes the message that would be delivered next, if there is one.
func (q *Queue) TakeNext(env *Env) (Key, Ref, bool) {
	h, ok := q.backlog.next(env, q.bars)
	if !ok {
		return "", Ref{}, false
	}
	return h.key, q.backlog.take(env, h), true
}

// Purge empties the queue of all but its leased messages. The caller discards the result.
func (q *Queue) Purge(env *Env) *Backlog {
	if !env.Stepwise() {
		q.wakeBusyKeys(env)
	}
	purged := q.backlog
	purged.unwoken = ""
	q.backlog, q.Waiting = &Backlog{id: env.NewID()}, nil
	return purged
}

// NextDue is when the queue next has something to do unasked, if ever.
func (q *Queue) NextDue() sat.Time {
	if q.Lagging {
		return q.retryAt
	}
	return sat.Earliest(sat.Earliest(q.retryAt, q.backlog.heldUpUntil()), sat.Earliest(q.backlog.timers.due, q.backlog.throttles.due))
}
