package transaction

import (
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/send"
)

// maxOpen bounds a connection's open transactions.
const maxOpen = 4096

// Table is one connection's open transactions. S is what its protocol keeps with each. A table and
// its open buffers are for the connection's reader alone.
type Table[S any] struct {
	budget   *send.Budget
	maxBytes int
	open     map[string]*Buffer[S]
}

// NewTable makes a table whose transactions count against budget, and hold maxBytes each at most.
func NewTable[S any](budget *send.Budget, maxBytes int) *Table[S] {
	return &Table[S]{budget: budget, maxBytes: maxBytes, open: map[string]*Buffer[S]{}}
}

// Begin opens a transaction. The caller bounds the length of its name.
func (t *Table[S]) Begin(name string, state S) *refusal.Error {
	switch {
	case t.open[name] != nil:
		return refusal.New(refusal.BadRequest, "the transaction %.80q is open already; use another name", name)
	case len(t.open) == maxOpen:
		return refusal.New(refusal.Overloaded, "this connection has %d open transactions; end some", maxOpen)
	}
	t.open[name] = &Buffer[S]{State: state, table: t}
	return nil
}

// Find returns an open transaction.
func (t *Table[S]) Find(name string) (*Buffer[S], *refusal.Error) {
	if b := t.open[name]; b != nil {
		return b, nil
	}
	return nil, refusal.New(refusal.BadRequest, "the transaction %.80q is not open; begin it first", name)
}

// End takes a transaction out of the table and the budget, for the caller to commit or drop.
func (t *Table[S]) End(name string) (*Buffer[S], *refusal.Error) {
	b, err := t.Find(name)
	if err == nil {
		delete(t.open, name)
		t.budget.Refund(b.cost)
	}
	return b, err
}

// Close drops the transactions that are still open.
func (t *Table[S]) Close() {
	for _, b := range t.open {
		t.budget.Refund(b.cost)
	}
	clear(t.open)
}
