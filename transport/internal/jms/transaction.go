package jms

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/request"
	"github.com/sluicemq/sluice/transport/internal/send"
	"github.com/sluicemq/sluice/transport/internal/transaction"
)

// Transactions is a link's local transactions. Their acks come through Consumers.Ack.
type Transactions struct {
	open      *transaction.Table[uncommitted]
	producer  *Producer
	consumers *Consumers
}

// uncommitted is what a transaction has besides its messages.
type uncommitted struct {
	// first is where its first message goes, which chooses the stream of its commit.
	first jmsmodel.Destination
	acks  map[*held]AckKind
	// branch is set for an XA transaction, and enlisted once the log has been told of it.
	branch   fsm.Branch
	enlisted bool
}

// Begin opens a transaction.
func (ts *Transactions) Begin(name string) *refusal.Error {
	if len(name) > MaxName {
		return nameTooLong(name)
	}
	return ts.open.Begin(name, uncommitted{acks: map[*held]AckKind{}})
}

// Send adds m to a transaction. If m is refused, the commit will be too.
func (ts *Transactions) Send(name string, m *jmsmodel.Message) *refusal.Error {
	tx, err := ts.open.Find(name)
	if err != nil {
		return err
	}
	messages, err := ts.producer.session.accept(m)
	if err != nil {
		tx.Doom(err)
	}
	if tx.State.first == (jmsmodel.Destination{}) {
		tx.State.first = m.Destination
	}
	return tx.Add(messages)
}

// Doom makes a transaction's commit fail, because something meant for it was refused.
func (ts *Transactions) Doom(name string, cause *refusal.Error) {
	if tx, err := ts.open.Find(name); err == nil {
		tx.Doom(cause)
	}
}

// Rollback forgets a transaction. What it acked stays with its consumers, as these clients
// redeliver by themselves, and done hears when the quotas and breakers let them.
func (ts *Transactions) Rollback(name string, done request.Done) {
	tx, err := ts.open.End(name)
	if err != nil {
		done(err)
		return
	}
	ts.consumers.rolledBack(tx.State.acks, func() { done(nil) })
}

// Commit makes a transaction's sends and acks take effect together, or else rolls it back.
func (ts *Transactions) Commit(name string, done request.Done) {
	tx, err := ts.open.End(name)
	if err != nil {
		done(err)
		return
	}
	messages, err := tx.Messages()
	if err != nil {
		done(err)
		return
	}
	acks := tx.State.acks
	commit := &send.Publish{Messages: messages, Acks: ts.consumers.consumed(acks), Done: func(err *refusal.Error) {
		if err == nil {
			ts.consumers.committed(acks)
		}
		done(err)
	}}
	if len(commit.Messages) == 0 && len(commit.Acks) == 0 {
		commit.Done(nil)
		return
	}
	ts.producer.sendOwn(tx.State.first, commit)
}
