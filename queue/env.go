package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// Env is everything outside a queue that its rules need.
type Env struct {
	// Now is log time.
	Now sat.Time
	Budget
	// Level is the one that the cluster has logged.
	Level codec.Level
	// FirstTracked is the id of the first message that was stored with its key, or 0 while there is none.
	FirstTracked uint64

	Lanes    Table[LaneID, Lane]
	RefPages Table[PageID, Page[Ref, *Ref]]
	KeyPages Table[PageID, Page[Key, *Key]]
	Timers   Timeline[Timer]
	Locators Locators
	// These two hold the histories, and have a meter of their own.
	Acks        Timeline[Ack]
	AckLocators Locators

	// LiveKeys lists the next keys of a backlog that have a lane.
	LiveKeys func(from LaneID, limit int) []Key

	// Apply never uses these two. LaneKeys is LiveKeys for readers, and may list keys that have no
	// lane any more. Missed reports that a reader was denied a record that is only on disk; it then
	// takes its step again, once that has been fetched.
	LaneKeys func(from LaneID, limit int) []Key
	Missed   func() bool

	Host
	// Mourn, if it is set, hears the fate of a message of the queue origin. It must change nothing.
	Mourn func(origin destination.Name, key Key, ref *Ref, fate Fate)

	returning returning
}

// Table stores records by key. Only a value from Edit, Put or Insert may be changed.
type Table[K comparable, V any] interface {
	Peek(K) *V
	Edit(K) *V
	Put(K, *V)
	Insert(K, *V)
	Delete(K)
	// Shed frees the memory of new records, which must not be in use.
	Shed()
}

// Timeline stores the timers of many schedules in the order they fall due.
type Timeline[V any] interface {
	Push(schedule uint64, due sat.Time, order uint64, v *V)
	Cancel(schedule uint64, due sat.Time, order uint64, v *V)
	// Get returns a timer for reading, or nil.
	Get(schedule uint64, due sat.Time, order uint64) *V
	// Pop and Next are told a time before which no timer is due.
	Pop(schedule uint64, from sat.Time) *V
	Next(schedule uint64, from sat.Time) sat.Time
	// List is for readers. It visits some of the timers from a due time and an order on, and says where to go on.
	List(schedule uint64, due sat.Time, order uint64, visit func(due sat.Time, order uint64, v *V)) (nextDue sat.Time, nextOrder uint64)
}

// Host is the state that queues share.
type Host interface {
	// NewID returns a number that it never returned before.
	NewID() uint64
	// PolicyOf returns the policy of another queue.
	PolicyOf(queue destination.Name) *Policy
	// ExpireInto notes where a copy of a shared message goes as it expires, and reports whether one went there before.
	ExpireInto(ref Ref, deadLetters destination.Name) (repeated bool)
	// Admit charges a delivery to the quotas and breakers of its queue and of its origin, which may be the
	// same, or says what it must wait for.
	Admit(from, origin Terms, key Key, size sat.Size) ([]Permit, *Wait)
	// Return gives back the permits of a lease that has ended.
	Return([]Permit, limits.Outcome)
	// Deliver announces a new lease.
	Deliver(*Consumer, *Lease)
	// Touch comes before any other change to a consumer that no command has named.
	Touch(*Consumer)
	// Move hands a message to another queue, to be ready at the given time.
	Move(to destination.Name, key Key, ref Ref, at sat.Time)
	// Free drops a reference for good.
	Free(Ref)
	// Keep turns a reference into one of a history, which Forget drops or Revive turns back.
	Keep(Ref)
	Forget(Ref)
	Revive(Ref)
	// Crowded reports whether the histories must give way to live messages.
	Crowded() bool
	// Fallback names the dead-letter queue that a Ref.Fallback stands for; "" for 0.
	Fallback(number uint8) destination.Name
	// Announce says that a message is ready in a queue that has a selective consumer.
	Announce(q *Queue, key Key, ref Ref)
	// Report says that a message of a watched queue has a new position, other than in a lease.
	Report(q *Queue, held Held)
	// Prompt says that a selective consumer has changed, and that its node should look for
	// more, or look at everything afresh.
	Prompt(c *Consumer, afresh bool)
}

// Terms is a queue's name with its policy.
type Terms struct {
	Queue  destination.Name
	Policy *Policy
}

// Permit is a share of a concurrency quota or a breaker that has to be given back.
type Permit struct {
	Quota string
	Key   string
	N     int64
}

// Code lists the stored fields.
func (p *Permit) Code(c *codec.Coder) {
	codec.String(c, &p.Quota)
	codec.String(c, &p.Key)
	codec.Int(c, &p.N)
}

// Wait is why a delivery cannot happen yet.
type Wait struct {
	// Quota is empty when the queue's breaker is the cause.
	Quota string
	// PerKey says that other keys need not wait.
	PerKey bool
	Until  sat.Time
	// Origin is set if the quota or the breaker is that of the queue which a retry came from.
	Origin destination.Name
}

// Code lists the stored fields.
func (w *Wait) Code(c *codec.Coder) {
	codec.String(c, &w.Quota)
	codec.Bool(c, &w.PerKey)
	w.Until.Code(c)
	codec.Added(c, codec.Stepwise, &w.Origin, codec.String)
}

// Stepwise reports whether long work is done in steps. Below that level it is done at once.
func (e *Env) Stepwise() bool { return e.Level >= codec.Stepwise }

// Spend counts work that is done whatever is left. Below the level Stepwise such work was free.
func (e *Env) Spend(steps int) {
	if e.Stepwise() {
		e.Steps -= steps
		e.Spent += steps
	}
}
