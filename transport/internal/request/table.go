package request

import (
	"sync"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Done hears how a request ended: nil if it took effect. It may run on the goroutine that passes
// on the session's events, so it must not wait for the client or for another reply.
type Done func(*refusal.Error)

// Handler hears all that the broker says of one request. It runs under no lock of the table's.
type Handler struct {
	Replied func(*broker.Reply)
	// Blocked is needed only for a publish or a commit.
	Blocked func()
}

// Table holds one session's unanswered requests, which broker.MaxRequests bounds. Any goroutine
// may add to it, and one dispatches.
type Table struct {
	mu      sync.Mutex
	last    broker.Request
	pending map[broker.Request]Handler
	closed  bool
	// changed is signalled when pending shrinks or closed is set.
	changed sync.Cond
}

// NewTable makes an empty table.
func NewTable() *Table {
	t := &Table{pending: map[broker.Request]Handler{}}
	t.changed.L = &t.mu
	return t
}

// Add numbers a request, which the caller must then make.
func (t *Table) Add(h Handler) broker.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last++
	t.pending[t.last] = h
	return t.last
}

// Ask is Add for a request of which only the outcome matters. If done is nil, nobody waits for it.
func (t *Table) Ask(done Done) broker.Request {
	if done == nil {
		return 0
	}
	return t.Add(Handler{Replied: func(r *broker.Reply) { done(r.Err) }})
}

// Call makes a request and waits for its outcome.
func (t *Table) Call(send func(broker.Request)) *refusal.Error {
	outcome := refusal.New(refusal.Unavailable, "the session has ended; connect again")
	r := t.Ask(func(err *refusal.Error) { outcome = err })
	send(r)
	t.await(func() bool {
		_, pending := t.pending[r]
		return !pending
	})
	return outcome
}

// Drain waits until every handler has run, or the table is closed.
func (t *Table) Drain() { t.await(func() bool { return len(t.pending) == 0 }) }

func (t *Table) await(ready func() bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for !ready() && !t.closed {
		t.changed.Wait()
	}
}

// Dispatch passes each event of a batch, in order, to its request's handler or else to other.
// Call and Drain go on only after the whole batch, and so see all that came with their replies.
func (t *Table) Dispatch(batch []broker.Event, other func(broker.Event)) {
	for _, event := range batch {
		switch e := event.(type) {
		case *broker.Reply:
			if replied := t.handler(e.Request).Replied; replied != nil {
				replied(e)
			}
		case *broker.Blocked:
			if blocked := t.handler(e.Request).Blocked; blocked != nil {
				blocked()
			}
		default:
			other(event)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, event := range batch {
		if reply, ok := event.(*broker.Reply); ok {
			delete(t.pending, reply.Request)
		}
	}
	t.changed.Broadcast()
}

func (t *Table) handler(r broker.Request) Handler {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.pending[r]
}

// Close follows the last Dispatch, and ends every wait.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.changed.Broadcast()
}
