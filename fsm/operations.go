package fsm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// operations is all that are remembered.
type operations struct {
	m     *Machine
	table *store.Table[string, Operation, *Operation]
	// running has the names of those under way, in order.
	running []string
}

func openOperations(m *Machine) *operations {
	table := store.Resident(m.store, store.Operations, store.AppendString, func(o *Operation) string { return o.Name })
	return &operations{m: m, table: table.Ordered(strings.Compare).Metered(m.root.usage.MetadataMeter(account.QueueMetadata), weighOperation)}
}

func (ops *operations) resume() {
	for _, o := range ops.table.Sorted() {
		if o.Running() {
			ops.running = append(ops.running, o.Name)
			ops.m.queues.peek(o.Queue).Watchers++
		}
	}
}

func (ops *operations) start(s *StartOperation) *refusal.Error {
	m, earlier := ops.m, ops.table.Peek(s.Name)
	q := m.queues.peek(s.Queue)
	switch {
	case earlier != nil && earlier.StartOperation == *s:
		return nil
	case earlier != nil:
		return refusal.New(refusal.BadRequest, "another operation is named %q; give each its own name", s.Name)
	case q == nil:
		return NoQueue(s.Queue)
	case len(ops.running) == maxRunning:
		return &refusal.Error{Code: refusal.Overloaded, RetryAfter: time.Second, Message: fmt.Sprintf(
			"the cluster has its limit of %d operations under way; wait for one to end, or cancel it with `sluice operation cancel`", maxRunning)}
	}
	if ops.table.Len() >= maxOperations {
		ops.forgetOldest()
	}
	stats := q.View(m.env).Expecting(m.feeds.endFor(q.Name)).Stats()
	ops.table.Put(s.Name, &Operation{
		StartOperation: *s, Number: m.env.NewID(), Started: m.env.Now, record: m.audit.current(),
		LastID: m.messages.bodies.NextID() - 1, Total: stats.Held() + stats.Kept,
	})
	at, _ := slices.BinarySearch(ops.running, s.Name)
	ops.running, m.effects.OperationsChanged = slices.Insert(ops.running, at, s.Name), true
	q.Watchers++
	return nil
}

func (ops *operations) forgetOldest() {
	ended := slices.DeleteFunc(ops.table.Sorted(), (*Operation).Running)
	oldest := ops.table.Edit(slices.MinFunc(ended, func(a, b *Operation) int { return a.Ended.Compare(b.Ended) }).Name)
	ops.expireAt(oldest, sat.Time{})
	ops.table.Delete(oldest.Name)
	ops.m.env.Spend(itemSteps / 2)
}

func (ops *operations) expireAt(o *Operation, due sat.Time) {
	ops.m.chores.move(&o.expiry, due, &chore{kind: expireOperation, id: account.CounterID{Name: o.Name}}, ops.m.root.level)
}

// end is for one that is being edited.
func (ops *operations) end(o *Operation, q *queue.Queue, stopped refusal.Code) {
	o.Ended, o.Stopped = ops.m.env.Now, stopped
	ops.m.audit.end(o.record, Result(stopped), countsOf(o.Done, o.Passed.Held, o.Forgotten)...)
	ops.expireAt(o, o.Ended.Add(operationLife))
	ops.running, ops.m.effects.OperationsChanged = slices.DeleteFunc(ops.running, func(name string) bool { return name == o.Name }), true
	q.Watchers--
}

// endAll is for a queue that is being deleted.
func (ops *operations) endAll(q *queue.Queue) {
	for i := len(ops.running) - 1; i >= 0 && q.Watchers > 0; i-- {
		if name := ops.running[i]; ops.table.Peek(name).Queue == q.Name {
			ops.end(ops.table.Edit(name), q, refusal.NotFound)
		}
	}
}

// Operation returns a copy of one that is remembered.
func (v View) Operation(name string) (Operation, bool) {
	if o := v.m.operations.table.Peek(name); o != nil {
		return *o, true
	}
	return Operation{}, false
}

// Operations lists them all by name.
func (v View) Operations() []*Operation { return v.m.operations.table.Sorted() }

// RunningOperations names those under way.
func (v View) RunningOperations() []string { return v.m.operations.running }
