package jms

import (
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Forever is the wait of a pull that never gives up.
const Forever time.Duration = -1

// pull is a request for one message by a consumer with no prefetch.
type pull struct{ timer *time.Timer }

// Pull delivers one message, or nil if there is none within wait.
func (l *Link) Pull(name string, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.named[name]
	if c == nil || !c.pulls() {
		return
	}
	c.endPull()
	p := new(pull)
	c.pull = p
	// The wait starts only once the broker has looked, so even a wait of 0 finds what is there.
	l.offer(c, 1, func(*refusal.Error) {
		if c.pull != p || wait == Forever {
			return
		}
		p.timer = l.after(wait, func() {
			if c.pull == p {
				c.endPull()
				l.offer(c, 0, nil)
				c.Deliver(nil, 0)
			}
		})
	})
}

func (l *Link) offer(c *consumer, idle int, done Done) {
	l.session.Settle(l.ask(done), &broker.Settlement{Consumer: c.id, Progress: &broker.Progress{Taken: c.taken, Idle: idle}})
}

func (c *consumer) endPull() {
	if c.pull != nil && c.pull.timer != nil {
		c.pull.timer.Stop()
	}
	c.pull = nil
}

// pulled reports whether a delivery is still wanted. One that comes too late goes back.
func (l *Link) pulled(c *consumer, tag uint64) bool {
	if c.pull == nil {
		l.session.Settle(0, &broker.Settlement{Consumer: c.id, Verdict: broker.Released, Tags: []uint64{tag}})
		return false
	}
	c.endPull()
	c.taken = tag
	l.offer(c, 0, nil)
	return true
}

// Resume gives a prefetch to a consumer that had none, which is how a client that has
// failed over restarts a busy one.
func (l *Link) Resume(name string, prefetch int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.named[name]
	if old == nil || !old.pulls() || prefetch <= 0 {
		return
	}
	l.stopConsumer(old, UnknownSerial, nil)
	c := &consumer{Subscription: old.Subscription, name: name, request: old.request}
	c.Prefetch, c.ByPolicy = prefetch, prefetch == QueuePrefetch
	l.start(c, func(err *refusal.Error) {
		if err != nil {
			l.fail(err)
		}
	})
}
