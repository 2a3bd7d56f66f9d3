package jms

import (
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
)

// A consumer that holds messages and says nothing may be deep in a long job, or be waiting for the rest of a batch.
// ActiveMQ's Java client can be prompted to tell which: it then sends a pull whenever receive finds its buffer
// empty, and goes on taking what is pushed. A prompt has its costs, so it is on only while the answer matters:
//
//   - Changing it makes a running MessageListener ack early. So only a consumer that has called receive gets one
//     after its first message.
//   - While a failover client is disconnected, a prompted receive with a timeout returns at once.
//   - A prompted receive with no timeout returns null for a message that expires on its way.

const (
	// firstCallWait is how long a new consumer's messages are kept back, so that its first receive finds none.
	firstCallWait = 50 * time.Millisecond
	// restoring is how long after a failover a new consumer may be an old one, whose listener is running.
	restoring = 2 * time.Second
	// impatience is the longest wait that may be too short for a few trips through the log.
	impatience = 100 * time.Millisecond
	// briskness is the longest between two acks of a consumer whose pace shows in those alone.
	briskness = 100 * time.Millisecond
	// expiringSoon allows for a client's clock that is ahead.
	expiringSoon = time.Minute
)

// appetite is what is known of how a consumer with a prefetch takes its messages.
type appetite struct {
	// early is what is kept back until firstCall fires.
	early     []*broker.Delivery
	firstCall *time.Timer
	// receives says that it has called receive, and impatient that it has done so with hardly a wait.
	receives, impatient bool
	// prompted is what the client was last told, and vocal what the broker was.
	prompted, vocal bool
	ackedAt         time.Time
	brisk           bool
}

// awaitFirstCall comes before a new consumer is confirmed.
func (cs *Consumers) awaitFirstCall(c *consumer) {
	restored := cs.session.client.Reconnected && time.Since(cs.opened) < restoring
	if !c.promptable() || restored || cs.byID[c.id] != c {
		return
	}
	c.prompt(true)
	c.firstCall = cs.session.after(firstCallWait, func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.sendEarly(c)
	})
}

func (c *consumer) promptable() bool {
	return c.Prompt != nil && c.Prefetch > 1 && !c.terms.Topic && !c.Browse
}

func (c *consumer) prompt(on bool) {
	if c.prompted != on {
		c.prompted = on
		c.Prompt(on)
	}
}

// takeEarly ends the wait for the first call.
func (a *appetite) takeEarly() (early []*broker.Delivery) {
	if a.firstCall != nil {
		a.firstCall.Stop()
	}
	early, a.early, a.firstCall = a.early, nil, nil
	return early
}

func (cs *Consumers) sendEarly(c *consumer) {
	for _, d := range c.takeEarly() {
		cs.send(c, d)
	}
}

// ranDry is a pull by a consumer that has a prefetch. It gets no answer, as the client keeps its own time.
func (cs *Consumers) ranDry(c *consumer, wait time.Duration) {
	if !c.promptable() {
		return
	}
	c.receives, c.prompted = true, true // perhaps by another node
	switch {
	case wait != Forever && wait <= impatience:
		c.impatient = true
		cs.session.Hint(c.id, broker.Impatient)
	case len(c.held) > 0:
		cs.session.Hint(c.id, broker.Hungry)
	}
	if cs.sendEarly(c); len(c.held) == 0 || c.impatient || !c.vocal {
		c.prompt(false)
	}
	if !c.prompted {
		c.setVocal(false)
	}
}

// beforeSending has the client say when it wants more than m, if that is worth knowing and safe.
func (c *consumer) beforeSending(m *jmsmodel.Message) {
	expiring := m.Expiration != 0 && time.Until(time.UnixMilli(m.Expiration)) < expiringSoon
	c.prompt(c.receives && !c.impatient && !c.brisk && !expiring)
	c.setVocal(c.prompted)
}

func (c *consumer) setVocal(vocal bool) {
	switch {
	case vocal && !c.vocal:
		c.session.Hint(c.id, broker.Vocal)
	case !vocal && c.vocal:
		c.session.Hint(c.id, broker.Silent)
	}
	c.vocal = vocal
}

func (a *appetite) acked() {
	if a.receives {
		now := time.Now()
		a.brisk, a.ackedAt = now.Sub(a.ackedAt) < briskness, now
	}
}
