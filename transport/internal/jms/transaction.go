package jms

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

// maxTransactions bounds a link's open transactions.
const maxTransactions = 4096

// A transaction is collected here and reaches the broker only when it is committed.
type transaction struct {
	first    Destination
	messages []message.Message
	cost     int
	acks     map[*held]AckKind
	// failure dooms it. JMS clients await no answer inside a transaction, so Commit tells.
	failure *refusal.Error
}

func notBegun(name string) *refusal.Error {
	return refusal.New(refusal.BadRequest, "the transaction %.80q is not open; begin it first", name)
}

// Begin opens a transaction.
func (l *Link) Begin(name string) *refusal.Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.transactions[name] != nil:
		return refusal.New(refusal.BadRequest, "the transaction %.80q is open already; use another name", name)
	case len(name) > MaxName:
		return nameTooLong(name)
	case len(l.transactions) == maxTransactions:
		return refusal.New(refusal.Overloaded, "this connection has %d open transactions; end some", maxTransactions)
	}
	l.transactions[name] = &transaction{acks: map[*held]AckKind{}}
	return nil
}

// SendIn adds m to a transaction. If m is refused, the commit will be too.
func (l *Link) SendIn(name string, m *Message) *refusal.Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	tx := l.transactions[name]
	if tx == nil {
		return notBegun(name)
	}
	if tx.failure != nil {
		return tx.failure
	}
	messages, err := m.toBroker(time.Now())
	if len(tx.messages) == 0 {
		tx.first = m.Destination
	}
	n := cost(messages)
	tx.messages, tx.cost = append(tx.messages, messages...), tx.cost+n
	l.charge(n)
	switch limit := l.socket.server.broker.MaxTransaction(); {
	case err != nil:
		l.doom(tx, err)
	case tx.cost > limit || len(tx.messages) > broker.MaxTransactionOps:
		l.doom(tx, refusal.New(refusal.TooLarge, "the transaction has more than %d messages or %d bytes; commit more often",
			broker.MaxTransactionOps, limit))
	case l.overBuffer():
		l.doom(tx, refusal.New(refusal.Overloaded, "the node has no memory for more uncommitted messages; "+
			"try again, or commit more often"))
	}
	return tx.failure
}

// Doom makes a transaction's commit fail, because something meant for it was refused.
func (l *Link) Doom(name string, err *refusal.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if tx := l.transactions[name]; tx != nil {
		l.doom(tx, err)
	}
}

func (l *Link) doom(tx *transaction, err *refusal.Error) {
	l.charge(-tx.cost)
	tx.messages, tx.cost, tx.failure = nil, 0, cmp.Or(tx.failure, err)
}

// Rollback forgets a transaction. What it acked stays with its consumers, as these clients
// redeliver by themselves.
func (l *Link) Rollback(name string) *refusal.Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.end(name)
	return err
}

func (l *Link) end(name string) (*transaction, *refusal.Error) {
	tx := l.transactions[name]
	if tx == nil {
		return nil, notBegun(name)
	}
	delete(l.transactions, name)
	l.charge(-tx.cost)
	return tx, nil
}

// Commit makes a transaction's sends and acks take effect together, or else rolls it back.
func (l *Link) Commit(name string, done Done) {
	l.mu.Lock()
	defer l.mu.Unlock()
	tx, err := l.end(name)
	if err == nil {
		err = tx.failure
	}
	if err != nil {
		done(err)
		return
	}
	p := &publish{messages: tx.messages, done: func(err *refusal.Error) {
		if err == nil {
			l.committed(tx)
		}
		done(err)
	}}
	for _, h := range slices.SortedFunc(maps.Keys(tx.acks), func(a, b *held) int { return cmp.Compare(a.serial, b.serial) }) {
		if tx.acks[h] == Consumed && !h.settled {
			p.acks = append(p.acks, broker.Ack{Consumer: h.consumer.id, Tag: h.tag})
		}
	}
	if len(p.messages) == 0 && len(p.acks) == 0 {
		p.done(nil)
		return
	}
	l.enqueue(l.ownStream(tx.first, len(p.acks) > 0), p)
}

func (l *Link) committed(tx *transaction) {
	consumers := map[*consumer]bool{}
	for h, kind := range tx.acks {
		if kind == Rejected && !h.settled {
			l.settle(h.consumer, []*held{h}, &Ack{Kind: Rejected, Reason: "rejected in a transaction"}, nil)
		}
		h.settled, consumers[h.consumer] = true, true
	}
	for c := range consumers {
		c.held = slices.DeleteFunc(c.held, func(h *held) bool { return h.settled })
	}
}
