package jms

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/selector"
)

// MaxName bounds a client's name for a consumer, a producer or a transaction.
const MaxName = 1024

// renewEvery keeps a connected client's messages from timing out: JMS has no ack timeout.
const renewEvery = 250 * time.Millisecond

// QueuePrefetch is what ActiveMQ's clients ask of a queue unless they are told otherwise.
const QueuePrefetch = 1000

// UnknownSerial stands for the last message seen when a client does not say.
const UnknownSerial = -2

// Subscription is what a consumer wants to read, and how.
type Subscription struct {
	From     Destination
	Durable  string
	Selector string
	Typing   selector.Typing
	// NotFrom is a connection whose messages are left out.
	NotFrom string
	// Prefetch is 0 for a consumer that pulls.
	Prefetch int
	// ByPolicy lets a queue's policy replace Prefetch, which the client left at its default.
	ByPolicy          bool
	Exclusive, Browse bool
	// AutoAck acks each message once it is written to the socket.
	AutoAck bool
	// AcksSingly makes every ack name just its last message.
	AcksSingly bool
	// Deliver sends a message. The serial grows with each one that the link delivers.
	// A nil message ends a browse, or a pull that found nothing.
	Deliver func(m *Message, serial int64)
}

type consumer struct {
	Subscription
	name    string
	id      broker.ConsumerID
	request broker.Subscription
	held    []*held
	taken   uint64
	pull    *pull
}

func (c *consumer) pulls() bool { return c.Prefetch == 0 }

func nameTooLong(name string) *refusal.Error {
	return refusal.New(refusal.TooLarge, "the name %.40q... has %d bytes; use at most %d", name, len(name), MaxName)
}

// Subscribe starts a consumer under a name that is unique in the link.
func (l *Link) Subscribe(name string, s Subscription, done Done) {
	request, err := l.translate(&s)
	if err == nil && s.Durable != "" {
		err = l.prepareDurable(&request)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil:
		done(err)
	case len(name) > MaxName:
		done(nameTooLong(name))
	case l.named[name] != nil:
		done(refusal.New(refusal.BadRequest, "the subscription %.80q exists already; use another id", name))
	default:
		l.start(&consumer{Subscription: s, name: name, request: request}, done)
	}
}

func (l *Link) translate(s *Subscription) (request broker.Subscription, err *refusal.Error) {
	members, err := s.From.members()
	if err != nil {
		return request, err
	}
	request.Topic = members[0].IsTopic()
	names := make([]destination.Name, len(members))
	for i, member := range members {
		switch names[i] = member.brokerName(); {
		case member.IsTopic() != request.Topic:
			return request, refusal.New(BadDestination, "%.80q has both queues and topics; use a consumer for each kind", s.From)
		case request.Topic && strings.HasPrefix(member.Name, "ActiveMQ.Advisory."):
			return request, refusal.New(BadDestination, "there are no advisory topics such as %q; use /metrics or the HTTP API",
				member.Name)
		}
	}
	if s.Durable != "" {
		if !request.Topic {
			return request, refusal.New(BadDestination, "%.80q is a queue; only a topic has durable subscriptions", s.From)
		}
		request.Durable = l.durableName(s.Durable)
	}
	if s.Prefetch = max(s.Prefetch, 0); s.Browse {
		s.Prefetch = max(s.Prefetch, 1)
	}
	request.Source, request.Browse = destination.List(names...), s.Browse
	request.Sticky = !request.Topic && !s.Browse
	// A durable subscription has one consumer in JMS, so what its selector skips can be dropped.
	request.Exclusive = s.Exclusive && request.Sticky || s.Durable != ""
	request.Filter, err = s.filter()
	return request, err
}

func (l *Link) start(c *consumer, done Done) {
	l.lastConsumer++
	c.id = l.lastConsumer
	// Whatever a policy says, a consumer that does not pull needs one message at a time.
	c.request.Prefetch, c.request.Paced, c.request.Idle = c.Prefetch, c.pulls(), min(c.Prefetch, 1)
	if c.ByPolicy && !c.request.Topic && !c.Browse {
		c.request.Prefetch = broker.PrefetchByPolicy
	}
	l.consumers[c.id], l.named[c.name] = c, c
	l.session.Consume(l.ask(func(err *refusal.Error) {
		if err != nil {
			l.forget(c)
		}
		done(err)
	}), c.id, c.request)
}

func (l *Link) forget(c *consumer) {
	c.endPull()
	delete(l.consumers, c.id)
	if l.named[c.name] == c {
		delete(l.named, c.name)
	}
}

func (l *Link) deliver(d *broker.Delivery) {
	c := l.consumers[d.Consumer]
	if c == nil || l.closing || c.pulls() && !l.pulled(c, d.Tag) {
		return
	}
	m := fromBroker(d)
	l.lastSerial++
	c.held = append(c.held, &held{consumer: c, id: m.ID.String(), tag: d.Tag, serial: l.lastSerial})
	c.Deliver(m, l.lastSerial)
	if l.renewal == nil {
		l.renewal = time.AfterFunc(renewEvery, l.renew)
	}
}

func (l *Link) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	holding := false
	for _, c := range l.consumers {
		if len(c.held) > 0 {
			holding = true
			l.session.Renew(c.id)
		}
	}
	if holding {
		l.renewal.Reset(renewEvery)
	} else {
		l.renewal = nil
	}
}

func (l *Link) stopped(e *broker.Stopped) {
	switch c := l.consumers[e.Consumer]; {
	case c == nil:
	case e.Cause == nil:
		c.Deliver(nil, 0)
	default:
		// Neither protocol can end one consumer. A client that reconnects subscribes afresh.
		l.fail(e.Cause)
	}
}

// Stop ends the consumers whose names match, and reports whether there were any. Their
// messages go back at once, and those up to the serial seen count as delivered.
func (l *Link) Stop(match func(name string) bool, seen int64, done Done) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	var stopping []*consumer
	for name, c := range l.named {
		if match(name) {
			stopping = append(stopping, c)
		}
	}
	for i, c := range stopping {
		if i < len(stopping)-1 {
			l.stopConsumer(c, seen, nil)
		} else {
			l.stopConsumer(c, seen, done)
		}
	}
	return len(stopping) > 0
}

func (l *Link) stopConsumer(c *consumer, seen int64, done Done) {
	l.autoAck(c)
	// Left to itself, the broker marks all that it sent as redelivered and charges no attempt.
	if seen != UnknownSerial && !c.Browse {
		if run := slices.DeleteFunc(c.held, func(h *held) bool { return h.serial > seen }); len(run) > 0 {
			l.session.Settle(0, &broker.Settlement{
				Consumer: c.id, Verdict: broker.Returned, Tags: tags(run),
				Reason: "its consumer closed without acking it", DeadLetter: DeadLetterQueue,
			})
		}
		l.session.Settle(0, &broker.Settlement{Consumer: c.id, Verdict: broker.Released, UpTo: math.MaxUint64})
	}
	c.held = nil
	l.forget(c)
	l.session.Stop(l.ask(func(*refusal.Error) {
		if done != nil {
			done(nil) // a consumer that the broker had ended already is stopped too
		}
	}), c.id)
}
