package jms

import (
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/request"
	"github.com/sluicemq/sluice/transport/internal/transaction"
)

// renewEvery keeps a connected client's messages from timing out: JMS has no ack timeout.
const renewEvery = 250 * time.Millisecond

// These stand for the last message seen: UnknownSerial when a client does not say, and sentAway when it is the
// node that ends the consumer, so that no message is to blame.
const (
	UnknownSerial = -2
	sentAway      = -3
)

// Consumers is a link's consumers, each under a name that the protocol chooses.
type Consumers struct {
	session      *session
	transactions *transaction.Table[uncommitted]
	opened       time.Time
	advisees     *advisees

	// mu is held across calls of the session, so that the broker hears of changes in their order.
	// None of those calls reads the disk or waits.
	mu         sync.Mutex
	byID       map[broker.ConsumerID]*consumer
	byName     map[string]*consumer
	lastID     broker.ConsumerID
	lastSerial int64
	// renewal is nil once it has found that no consumer holds anything.
	renewal *time.Timer
	holds   map[*hold]struct{}
	closing bool
}

func newConsumers(s *session, transactions *transaction.Table[uncommitted]) *Consumers {
	return &Consumers{
		session: s, transactions: transactions, byID: map[broker.ConsumerID]*consumer{}, byName: map[string]*consumer{},
		opened: time.Now(), holds: map[*hold]struct{}{},
		advisees: &advisees{session: s, byName: map[string]*advisee{}},
		// Serials from before a failover are lower than any given after it.
		lastSerial: time.Now().UnixMicro(),
	}
}

// Subscribe starts a consumer under a name that is unique in the link.
func (cs *Consumers) Subscribe(name string, s Subscription, done request.Done) {
	if cs.subscribeSpecial(name, &s, done) {
		return
	}
	terms, err := s.translate(&cs.session.client)
	if err == nil && s.Durable != "" {
		// JMS has it replace a subscription of the same name to another topic.
		_, err = cs.dropDurable(terms.Durable, terms.Source)
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case err != nil:
		done(err)
	case len(name) > MaxName:
		done(nameTooLong(name))
	case cs.byName[name] != nil:
		done(nameInUse(name))
	default:
		cs.start(&consumer{Subscription: s, name: name, terms: terms}, done)
	}
}

func (cs *Consumers) start(c *consumer, done request.Done) {
	cs.lastID++
	c.id, c.session = cs.lastID, cs.session
	// Whatever a policy says, a consumer that does not pull needs one message at a time.
	c.terms.Prefetch, c.terms.Paced, c.terms.Idle = c.Prefetch, c.pulls(), min(c.Prefetch, 1)
	c.terms.Process, c.terms.Polls = c.Process, c.Polls
	if c.ByPolicy && !c.terms.Topic && !c.Browse {
		c.terms.Prefetch = broker.PrefetchByPolicy
	}
	c.terms.Described = c.described()
	cs.byID[c.id], cs.byName[c.name] = c, c
	cs.session.Consume(cs.session.requests.Ask(func(err *refusal.Error) {
		cs.mu.Lock()
		if err != nil {
			cs.forget(c)
		} else {
			cs.awaitFirstCall(c)
		}
		cs.mu.Unlock()
		done(err)
	}), c.id, c.terms)
}

func (cs *Consumers) forget(c *consumer) {
	c.endPull()
	c.takeEarly()
	delete(cs.byID, c.id)
	if cs.byName[c.name] == c {
		delete(cs.byName, c.name)
	}
}

func (cs *Consumers) deliver(d *broker.Delivery) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch c := cs.byID[d.Consumer]; {
	case c == nil || cs.closing || c.pulls() && !c.pulled(d.Tag):
	case c.firstCall != nil:
		c.early = append(c.early, d)
	default:
		cs.send(c, d)
	}
}

func (cs *Consumers) send(c *consumer, d *broker.Delivery) {
	m := jmsmodel.FromBroker(&d.Delivery, d.Queue)
	m.BrokerOut, m.FirstOfGroup = max(time.Now().UnixMilli(), m.BrokerIn), c.terms.Sticky && c.groups.begins(m)
	if d.Retried {
		markRetried(m, d.Backoff)
	}
	c.beforeSending(m)
	cs.lastSerial++
	id := m.ID.String()
	if c.AcksByAlias {
		id = m.JMSMessageID()
	}
	c.held = append(c.held, &held{consumer: c, id: id, tag: d.Tag, serial: cs.lastSerial, redeliveries: m.Redeliveries})
	c.Deliver(m, cs.lastSerial)
	cs.keepRenewing()
}

func (cs *Consumers) keepRenewing() {
	if cs.renewal == nil {
		cs.renewal = time.AfterFunc(renewEvery, cs.renew)
	}
}

func (cs *Consumers) renew() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	holding := false
	for _, c := range cs.byID {
		if len(c.held) > 0 {
			holding = true
			cs.session.Renew(c.id)
		}
	}
	if holding {
		cs.renewal.Reset(renewEvery)
	} else {
		cs.renewal = nil
	}
}

// holding reports whether the client may have a message that it has not acked.
func (cs *Consumers) holding() bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.renewal != nil
}

func (cs *Consumers) stopped(e *broker.Stopped) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch c := cs.byID[e.Consumer]; {
	case c == nil:
	case e.Cause == nil:
		c.Deliver(nil, 0)
	default:
		// Neither protocol can end one consumer. A client that reconnects subscribes afresh.
		cs.session.fail(e.Cause)
	}
}

// Stop ends the consumers whose names match, and reports whether there were any. Their
// messages go back at once, and those up to the serial seen count as delivered.
func (cs *Consumers) Stop(match func(name string) bool, seen int64, done request.Done) bool {
	advised := cs.advisees.stop(match)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	var stopping []*consumer
	for name, c := range cs.byName {
		if match(name) {
			stopping = append(stopping, c)
		}
	}
	for i, c := range stopping {
		if i < len(stopping)-1 {
			cs.stop(c, seen, nil)
		} else {
			cs.stop(c, seen, done)
		}
	}
	if advised && len(stopping) == 0 && done != nil {
		done(nil)
	}
	return advised || len(stopping) > 0
}

// StopAll is Stop for a client that leaves in good order.
func (cs *Consumers) StopAll(seen int64) { cs.Stop(func(string) bool { return true }, seen, nil) }

func (cs *Consumers) stop(c *consumer, seen int64, done request.Done) {
	c.autoAck()
	c.giveBack(seen)
	cs.forget(c)
	// Even with no done the reply is asked for, so that Link.Close waits for it.
	cs.session.Stop(cs.session.requests.Ask(func(*refusal.Error) {
		if done != nil {
			done(nil) // a consumer that the broker had ended already is stopped too
		}
	}), c.id)
}

// stopDelivering drops all later deliveries, which go back when the session ends. No rollback is held any longer.
func (cs *Consumers) stopDelivering() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.closing = true
	for hd := range cs.holds {
		cs.release(hd, true)
	}
}

// close forgets the consumers without a word to the broker, which ends the renewals.
func (cs *Consumers) close() {
	cs.advisees.stop(func(string) bool { return true })
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.byID {
		cs.forget(c)
	}
	clear(cs.holds)
}
