package stomp

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/jms"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// handlers carry out the frames of a client that has logged in. Each either refuses its frame or sees
// that done is called.
var handlers = map[string]func(c *connection, f *frame, done request.Done) *refusal.Error{
	"SEND": (*connection).send,
	"ACK":  (*connection).ack, "NACK": (*connection).ack,
	"SUBSCRIBE": (*connection).subscribe, "SUB": (*connection).subscribe,
	"UNSUBSCRIBE": (*connection).unsubscribe, "UNSUB": (*connection).unsubscribe,
	"BEGIN": (*connection).transact, "COMMIT": (*connection).transact, "ABORT": (*connection).transact,
}

// unexpected is the refusal for a frame with no handler. It ends the connection, as the two sides may
// no longer agree on where frames begin.
func unexpected(f *frame) *refusal.Error {
	if f.command == "CONNECT" || f.command == "STOMP" {
		return refusal.New(refusal.BadRequest, "this connection is logged in already; send %s once", f.command)
	}
	return refusal.New(refusal.BadRequest, "%.40q is not a command that a STOMP client sends; check the frame before it too", f.command)
}

func missing(f *frame, name string) *refusal.Error {
	return refusal.New(refusal.BadRequest, "%s has no %s header; add one", f.command, name)
}

func (c *connection) send(f *frame, done request.Done) *refusal.Error {
	m, err := c.toMessage(f)
	switch transaction := f.get("transaction"); {
	case err != nil:
		c.link.Transactions.Doom(transaction, err)
	case transaction != "":
		m.Transaction = jmsmodel.TransactionID{Connection: c.link.ID, Number: c.transactions[transaction]}
		done(c.link.Transactions.Send(transaction, m))
	default:
		c.link.Producer.Send(m, done)
	}
	return err
}

func (c *connection) transact(f *frame, done request.Done) *refusal.Error {
	switch name := f.get("transaction"); {
	case name == "":
		return missing(f, "transaction")
	case f.command == "BEGIN":
		if err := c.link.Transactions.Begin(name); err != nil {
			return err
		}
		c.begun++
		c.transactions[name] = c.begun
		done(nil)
	case f.command == "ABORT":
		delete(c.transactions, name)
		c.link.Transactions.Rollback(name, done)
	default:
		delete(c.transactions, name)
		c.link.Transactions.Commit(name, c.commits.track(done))
	}
	return nil
}

func (c *connection) ack(f *frame, done request.Done) *refusal.Error {
	ack := jms.Ack{Consumer: f.get("subscription"), Last: f.get("message-id"), Transaction: f.get("transaction")}
	if id := f.get("id"); strings.Contains(id, "/") {
		ack.Consumer, ack.Last, _ = strings.Cut(id, "/")
		ack.Consumer, _ = url.QueryUnescape(ack.Consumer) // a damaged id matches nothing below
	} else {
		ack.Last = cmp.Or(ack.Last, id)
	}
	if ack.Last == "" {
		return missing(f, "id or message-id")
	}
	if ack.Consumer == "" {
		if c.version == v11 {
			return missing(f, "subscription")
		}
		ack.Consumer = c.link.Consumers.Holder(ack.Last)
	}
	if f.command == "NACK" {
		if s := c.link.Consumers.Subscription(ack.Consumer); s != nil && s.Browse {
			return refusal.New(refusal.BadRequest, "a browser cannot NACK; subscribe without the browser header")
		}
		ack.Kind, ack.Count, ack.Reason = jms.Rejected, 1, "the consumer sent NACK"
	}
	c.link.Consumers.SpareNacked(&ack)
	if _, wanted := f.lookup("receipt"); !wanted {
		done = nil
	}
	err := c.link.Consumers.Ack(&ack, done)
	if err != nil {
		c.link.Transactions.Doom(ack.Transaction, err)
	}
	return err
}
