package jms

import (
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// Forever is the wait of a pull that never gives up.
const Forever time.Duration = -1

// pull is a request for one message by a consumer with no prefetch.
type pull struct{ timer *time.Timer }

// Pull delivers one message, or nil if there is none within wait. For a consumer with a prefetch it is only a hint.
func (cs *Consumers) Pull(name string, wait time.Duration) {
	if cs.advisees.pull(name, wait) {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byName[name]
	if c == nil {
		return
	}
	if !c.pulls() {
		cs.ranDry(c, wait)
		return
	}
	c.endPull()
	p := new(pull)
	c.pull = p
	giveUp := func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if c.pull == p {
			c.endPull()
			c.offer(0, nil)
			c.Deliver(nil, 0)
		}
	}
	// The wait starts only once the broker has looked, so even a wait of 0 finds what is there.
	c.offer(1, func(*refusal.Error) {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		if c.pull == p && wait != Forever {
			p.timer = cs.session.after(wait, giveUp)
		}
	})
}

func (c *consumer) pulls() bool { return c.Prefetch == 0 }

// offer tells the broker how many messages a consumer that pulls is waiting for.
func (c *consumer) offer(idle int, done request.Done) {
	c.session.Settle(c.session.requests.Ask(done), &broker.Settlement{Consumer: c.id, Progress: &broker.Progress{Taken: c.taken, Idle: idle}})
}

func (c *consumer) endPull() {
	if c.pull != nil && c.pull.timer != nil {
		c.pull.timer.Stop()
	}
	c.pull = nil
}

// pulled reports whether a delivery is still wanted. One that comes too late goes back.
func (c *consumer) pulled(tag uint64) bool {
	if c.pull == nil {
		c.session.Settle(0, &broker.Settlement{Consumer: c.id, Verdict: broker.Released, Tags: []uint64{tag}})
		return false
	}
	c.endPull()
	c.taken = tag
	c.offer(0, nil)
	return true
}

// Resume gives a prefetch to a consumer that had none, which is how a client that has
// failed over restarts a busy one.
func (cs *Consumers) Resume(name string, prefetch int) {
	if cs.advisees.resume(name, prefetch) {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	old := cs.byName[name]
	if old == nil || !old.pulls() || prefetch <= 0 {
		return
	}
	cs.stop(old, UnknownSerial, nil)
	c := &consumer{Subscription: old.Subscription, name: name, terms: old.terms}
	c.Prefetch, c.ByPolicy = prefetch, prefetch == QueuePrefetch
	cs.start(c, func(err *refusal.Error) {
		if err != nil {
			cs.session.fail(err)
		}
	})
}
