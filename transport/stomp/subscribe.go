package stomp

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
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

func (c *connection) subscribe(f *frame, done request.Done) *refusal.Error {
	id, mode := f.get("id"), cmp.Or(ackMode(trim(f.get("ack"))), auto)
	t := transformation(trim(f.get(transformationHeader)))
	switch {
	case f.get("destination") == "":
		return missing(f, "destination")
	case id == "" && c.version != v10:
		return missing(f, "id")
	case mode != auto && mode != cumulative && mode != individual:
		return refusal.New(refusal.BadRequest, "ack is %.40q; use auto, client or client-individual", mode)
	case t != "" && !t.known():
		return refusal.New(refusal.BadRequest, "there is no transformation %.40q; use jms-json or jms-xml", t)
	}
	s, err := c.toSubscription(f)
	if err != nil {
		return err
	}
	name, from := id, s.From
	if name == "" {
		name = c.makeUpName(f.get("destination"))
	}
	s.AutoAck, s.AcksSingly, s.AcksByAlias = mode == auto, mode == individual, true
	s.Deliver = func(m *jmsmodel.Message, _ int64) {
		out := &frame{command: "MESSAGE"}
		out.add("subscription", id)
		if m == nil {
			out.headers = append(out.headers, header{"browser", "end"}, header{"destination", c.path(from)}, header{"message-id", "0"})
		} else {
			if c.version == v12 && mode != auto {
				out.add("ack", url.QueryEscape(name)+"/"+m.JMSMessageID())
			}
			c.fromMessage(out, m, t)
		}
		c.queue(out)
	}
	c.link.Consumers.Subscribe(name, s, done)
	return nil
}

// makeUpName names a subscription of 1.0 that has no id. There may be several to one destination.
func (c *connection) makeUpName(path string) string {
	if c.link.Consumers.Subscription(path) == nil {
		return path
	}
	c.unnamed++
	return fmt.Sprintf("%s (%d)", path, c.unnamed)
}

func (c *connection) toSubscription(f *frame) (s jms.Subscription, err *refusal.Error) {
	if s.From, err = c.destination(f.get("destination")); err != nil {
		return s, err
	}
	if text := f.get("selector"); trim(text) != "" {
		s.Selector = selector.ConvertStrings + text
	}
	s.Browse = isTrue(f.get("browser"))
	s.Process, _, _ = net.SplitHostPort(c.socket.RemoteAddr().String()) // the host is all that STOMP shows of it
	// Of two headers with one name the first counts, so it is applied last.
	for _, h := range slices.Backward(f.headers) {
		if err := c.applyOption(&s, h); err != nil {
			return s, err
		}
	}
	if s.ByPolicy = s.Prefetch == 0; s.ByPolicy {
		s.Prefetch = defaultPrefetch(&s)
	}
	return s, nil
}

// applyOption carries out an activemq.* header. ActiveMQ gives no meaning to the others, or takes
// them as hints, as with dispatchAsync.
func (c *connection) applyOption(s *jms.Subscription, h header) (err *refusal.Error) {
	var n int64
	switch h.name {
	case "activemq.subscriptionName":
		s.Durable = h.value
	case "activemq.selector":
		s.Selector = h.value
	case "activemq.browser":
		s.Browse = isTrue(h.value)
	case "activemq.exclusive":
		s.Exclusive = isTrue(h.value)
	case "activemq.retroactive":
		s.Retroactive = isTrue(h.value)
	case "activemq.priority":
		n, err = number(h, 8)
		s.Priority = int(n)
	case "activemq.noLocal":
		if s.NotFrom = ""; isTrue(h.value) {
			s.NotFrom = c.link.ID
		}
	case "activemq.prefetchSize":
		if n, err = number(h, 32); n < 0 {
			err = refusal.New(refusal.BadRequest, "%s is %d; give a number of messages", h.name, n)
		}
		s.Prefetch = max(int(n), 1) // STOMP has no way to pull
	case "activemq.networkSubscription":
		if isTrue(h.value) {
			err = refusal.New(refusal.BadRequest, "%s is for networks of brokers; add nodes to the cluster instead", h.name)
		}
	}
	return err
}

func isTrue(value string) bool { return strings.EqualFold(trim(value), "true") }

func defaultPrefetch(s *jms.Subscription) int {
	switch {
	case s.Browse:
		return browserPrefetch
	case s.Durable != "":
		return durablePrefetch
	case s.From.IsTopic():
		return topicPrefetch
	}
	return jms.QueuePrefetch
}

func (c *connection) unsubscribe(f *frame, done request.Done) *refusal.Error {
	if durable := f.get("activemq.subscriptionName"); durable != "" {
		done(c.link.Consumers.Unsubscribe(durable))
		return nil
	}
	name := f.get("id")
	if path := f.get("destination"); name == "" && path != "" && c.version == v10 {
		from, err := c.destination(path)
		if err != nil {
			return err
		}
		name = cmp.Or(c.link.Consumers.Reader(from), path)
	}
	if name == "" {
		return missing(f, "id")
	}
	c.commits.await()
	if !c.link.Consumers.Stop(func(candidate string) bool { return candidate == name }, jms.UnknownSerial, done) {
		return refusal.New(refusal.NotFound, "there is no subscription %.80q; give the id that SUBSCRIBE had", name)
	}
	return nil
}
