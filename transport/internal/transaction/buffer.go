package transaction

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/send"
)

// Buffer is one transaction.
type Buffer[S any] struct {
	// State is the protocol's own, such as the deliveries that are acked.
	State S

	table    *Table[S]
	messages []message.Message
	cost     int
	failure  *refusal.Error
}

// Add keeps messages for the commit, or dooms the transaction if they pass a bound. Its error is
// why the transaction is doomed, now or since earlier.
func (b *Buffer[S]) Add(messages []message.Message) *refusal.Error {
	if b.failure != nil {
		return b.failure
	}
	cost := send.Cost(messages)
	b.messages, b.cost = append(b.messages, messages...), b.cost+cost
	b.table.budget.Charge(cost)
	switch {
	case b.cost > b.table.maxBytes || len(b.messages) > broker.MaxTransactionOps:
		b.Doom(refusal.New(refusal.TooLarge, "the transaction has more than %d messages or %d bytes; commit more often",
			broker.MaxTransactionOps, b.table.maxBytes))
	case b.table.budget.Spent():
		b.Doom(refusal.New(refusal.Overloaded, "the node has no memory for more uncommitted messages; "+
			"try again, or commit more often"))
	}
	return b.failure
}

// Doom frees the messages, and makes the commit fail for the first cause given. The transaction
// stays open: a client may await no answer until it commits.
func (b *Buffer[S]) Doom(cause *refusal.Error) {
	b.table.budget.Refund(b.cost)
	b.messages, b.cost, b.failure = nil, 0, cmp.Or(b.failure, cause)
}

// Messages returns what has been added, or else why the transaction is doomed.
func (b *Buffer[S]) Messages() ([]message.Message, *refusal.Error) { return b.messages, b.failure }
