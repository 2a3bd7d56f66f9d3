package stomp

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/transport/internal/jms"
	"github.com/sluicemq/sluice/transport/internal/request"
)

type ackMode string

const (
	auto       ackMode = "auto"
	cumulative ackMode = "client"
	individual ackMode = "client-individual"
)

// ActiveMQ's prefetch for the other kinds of subscription.
const (
	browserPrefetch = 500
	durablePrefetch = 100
	topicPrefetch   = 32767
)

// handle carries out a frame. It either refuses it or sees that done is called.
func (c *connection) handle(f *frame, done request.Done) *refusal.Error {
	switch f.command {
	case "SEND":
		return c.send(f, done)
	case "ACK", "NACK":
		return c.ack(f, done)
	case "SUBSCRIBE":
		return c.subscribe(f, done)
	case "UNSUBSCRIBE":
		return c.unsubscribe(f, done)
	case "BEGIN", "COMMIT", "ABORT":
		return c.transact(f, done)
	case "CONNECT", "STOMP":
		return refusal.New(refusal.BadRequest, "this connection is logged in already")
	}
	return refusal.New(refusal.BadRequest, "%.40q is not a STOMP command", f.command)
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
		done(c.link.Transactions.Begin(name))
	case f.command == "ABORT":
		done(c.link.Transactions.Rollback(name))
	default:
		c.link.Transactions.Commit(name, done)
	}
	return nil
}

// subscriptionName is the id of a subscription, for which 1.0 may use its destination.
func (c *connection) subscriptionName(f *frame) string {
	if c.version == v10 {
		return cmp.Or(f.get("id"), f.get("destination"))
	}
	return f.get("id")
}

func (c *connection) subscribe(f *frame, done request.Done) *refusal.Error {
	name, mode := c.subscriptionName(f), cmp.Or(ackMode(f.get("ack")), auto)
	switch {
	case f.get("destination") == "":
		return missing(f, "destination")
	case name == "":
		return missing(f, "id")
	case mode != auto && mode != cumulative && mode != individual:
		return refusal.New(refusal.BadRequest, "ack is %.40q; use auto, client or client-individual", mode)
	case f.get("transformation") != "":
		return noTransformation()
	}
	from, err := c.destination(f.get("destination"))
	if err != nil {
		return err
	}
	s := jms.Subscription{
		From: from, Durable: f.get("activemq.subscriptionName"), Selector: f.get("selector"), Typing: selector.Loose,
		Exclusive: f.get("activemq.exclusive") == "true", Browse: f.get("browser") == "true",
		AutoAck: mode == auto, AcksSingly: mode == individual, ByPolicy: f.get("activemq.prefetchSize") == "",
	}
	if s.Prefetch, err = prefetch(f, &s); err != nil {
		return err
	}
	if f.get("activemq.noLocal") == "true" && from.IsTopic() {
		s.NotFrom = c.link.ID
	}
	id := f.get("id")
	s.Deliver = func(m *jmsmodel.Message, _ int64) {
		out := &frame{command: "MESSAGE"}
		out.add("subscription", id)
		if m == nil {
			out.headers = append(out.headers, header{"browser", "end"}, header{"destination", c.path(from)}, header{"message-id", "0"})
		} else {
			if c.version == v12 && mode != auto {
				out.add("ack", url.QueryEscape(name)+"/"+m.ID.String())
			}
			c.fromMessage(out, m)
		}
		c.queue(out)
	}
	c.link.Consumers.Subscribe(name, s, done)
	return nil
}

func prefetch(f *frame, s *jms.Subscription) (int, *refusal.Error) {
	switch text, given := f.lookup("activemq.prefetchSize"); {
	case given:
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return 0, refusal.New(refusal.BadRequest, "activemq.prefetchSize is %.40q; give a number of messages", text)
		}
		return max(int(n), 1), nil // STOMP has no way to pull
	case s.Browse:
		return browserPrefetch, nil
	case s.Durable != "":
		return durablePrefetch, nil
	case s.From.IsTopic():
		return topicPrefetch, nil
	}
	return jms.QueuePrefetch, nil
}

func (c *connection) unsubscribe(f *frame, done request.Done) *refusal.Error {
	name := c.subscriptionName(f)
	match := func(candidate string) bool { return candidate == name }
	if durable := f.get("activemq.subscriptionName"); durable != "" {
		c.link.Consumers.Stop(match, jms.UnknownSerial, nil)
		done(c.link.Consumers.Unsubscribe(durable))
	} else if !c.link.Consumers.Stop(match, jms.UnknownSerial, done) {
		return refusal.New(refusal.NotFound, "there is no subscription %.80q; give the id that SUBSCRIBE had", name)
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
		ack.Consumer = c.link.Consumers.Holder(ack.Last)
	}
	if f.command == "NACK" {
		ack.Kind, ack.Count, ack.Reason = jms.Rejected, 1, "the consumer sent NACK"
	}
	if _, wanted := f.lookup("receipt"); !wanted {
		done = nil
	}
	err := c.link.Consumers.Ack(&ack, done)
	if err != nil {
		c.link.Transactions.Doom(ack.Transaction, err)
	}
	return err
}
