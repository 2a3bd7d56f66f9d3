package transaction

import (
	"strconv"
	"testing"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/send"
)

const maxBytes = 20 << 20 // one such transaction fits a connection's budget, and two do not

func newTable() *Table[int] { return NewTable[int](send.NewPool().NewBudget(), maxBytes) }

func begin(t *testing.T, table *Table[int], name string) *Buffer[int] {
	t.Helper()
	expect(t, table.Begin(name, 0), "")
	b, err := table.Find(name)
	expect(t, err, "")
	return b
}

func expect(t *testing.T, err *refusal.Error, want refusal.Code) {
	t.Helper()
	if err == nil && want != "" || err != nil && err.Code != want {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func body(size int) []message.Message { return []message.Message{{Body: make([]byte, size)}} }

func TestATransactionThatPassesABoundIsDoomedForThatCause(t *testing.T) {
	for name, messages := range map[string][]message.Message{
		"bytes": body(maxBytes), "messages": make([]message.Message, broker.MaxTransactionOps+1),
	} {
		b := begin(t, newTable(), name)
		expect(t, b.Add(messages), refusal.TooLarge)
		b.Doom(refusal.New(refusal.BadRequest, "a later cause"))
		expect(t, b.Add(body(1)), refusal.TooLarge)
		kept, err := b.Messages()
		expect(t, err, refusal.TooLarge)
		testkit.Equal(t, "messages kept", len(kept), 0)
	}
}

func TestEveryEndOfATransactionRefundsTheBudget(t *testing.T) {
	table, large := newTable(), body(maxBytes-1<<20)
	expect(t, begin(t, table, "first").Add(large), "")
	expect(t, begin(t, table, "doomed").Add(large), refusal.Overloaded)
	_, err := table.End("first")
	expect(t, err, "")
	expect(t, begin(t, table, "after an end").Add(large), "")
	table.Close()
	expect(t, begin(t, table, "after a close").Add(large), "")
}

func TestOpenTransactionsAreBoundedAndNamedOnce(t *testing.T) {
	table := newTable()
	for i := range maxOpen {
		begin(t, table, strconv.Itoa(i))
	}
	expect(t, table.Begin("0", 0), refusal.BadRequest)
	expect(t, table.Begin("one more", 0), refusal.Overloaded)
	_, err := table.End("one more")
	expect(t, err, refusal.BadRequest)
}
