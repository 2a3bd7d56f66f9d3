package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
)

// Env is everything outside a queue that its rules need.
type Env struct {
	// Now is log time, in nanoseconds.
	Now int64
	// Steps is what is left of the work allowed in this entry. Work that a backlog could
	// make endless stops when it runs out, and falls due again at once.
	Steps int
	// Level is the one that the cluster has logged.
	Level codec.Level

	Lanes    Table[LaneID, Lane]
	RefPages Table[PageID, Page[Ref, *Ref]]
	KeyPages Table[PageID, Page[Key, *Key]]
	Timers   Timeline[Timer]

	// Apply never uses these two. LaneKeys lists the next keys of a backlog, some of which may have no
	// lane any more. Missed reports that a reader was denied a record that is only on disk; it then
	// takes its step again, once that has been fetched.
	LaneKeys func(from LaneID, limit int) []Key
	Missed   func() bool

	Host
}

// Table stores records by key. Only a value from Edit, Put or Insert may be changed.
type Table[K comparable, V any] interface {
	Peek(K) *V
	Edit(K) *V
	Put(K, *V)
	Insert(K, *V)
	Delete(K)
}

// Timeline stores the timers of many schedules in the order they fall due.
type Timeline[V any] interface {
	Push(schedule uint64, due int64, order uint64, v *V)
	Pop(schedule uint64, from int64) (v *V, next int64)
	// List is for readers. It visits some of the timers from a due time and an order on, and says where to go on.
	List(schedule uint64, due int64, order uint64, visit func(due int64, v *V)) (nextDue int64, nextOrder uint64)
}

// Host is the state that queues share.
type Host interface {
	// NewID returns a number that it never returned before.
	NewID() uint64
	// PolicyOf returns the policy of another queue.
	PolicyOf(queue destination.Name) *Policy
	// Admit charges a delivery to its quotas and breaker, or says what it must wait for.
	Admit(q *Queue, key Key, size int64) ([]Permit, *Wait)
	// Return gives back the permits of a lease that has ended.
	Return([]Permit, limits.Outcome)
	// Deliver announces a new lease.
	Deliver(*Consumer, *Lease)
	// Move hands a message to another queue, to be ready at the given time.
	Move(to destination.Name, key Key, ref Ref, at int64)
	// Free drops a reference for good.
	Free(Ref)
	// Fallback names the dead-letter queue that a Ref.Fallback stands for; "" for 0.
	Fallback(number uint8) destination.Name
	// Announce says that a message is ready in a queue that has a selective consumer.
	Announce(q *Queue, key Key, ref Ref)
	// Prompt says that a selective consumer has changed, and that its node should look for
	// more, or look at everything afresh.
	Prompt(c *Consumer, afresh bool)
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
	Until  int64
}

// Code lists the stored fields.
func (w *Wait) Code(c *codec.Coder) {
	codec.String(c, &w.Quota)
	codec.Bool(c, &w.PerKey)
	codec.Int(c, &w.Until)
}

// step spends one step, if there is one left.
func (e *Env) step() bool {
	e.Steps--
	return e.Steps >= 0
}

// Earliest returns the earlier of two times, where 0 means never.
func Earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
