package broker

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

// A consumer that finishes its whole prefetch faster than an ack passes through the log would
// idle for most of each trip. So its node may lease beyond the prefetch, and keep those leases
// on standby, unsent, to answer the next report at once.
const (
	// standbyTimes its prefetch is the most that a consumer has on standby.
	standbyTimes = 3
	// minStandbyPrefetch is the least prefetch that gets any. Whoever sets a smaller prefetch wants
	// priorities and keys to be decided at the last moment, more than speed.
	minStandbyPrefetch = 100
)

// allowStandby is for a consumer of one queue, with no feed.
func (p *pace) allowStandby() {
	if p.paced && !p.fixed && p.prefetch >= minStandbyPrefetch {
		p.reach += standbyTimes * p.prefetch
	}
}

// prefetchRoom is how many more may be sent.
func (c *consumer) prefetchRoom() int {
	return max(c.idle, c.prefetch) - (c.len() - c.takenCount - len(c.standby))
}

// sendStandby sends as many of those on standby as the prefetch allows.
func (c *consumer) sendStandby() {
	b := c.session.broker
	if len(c.standby) == 0 || b.draining.Load() {
		return
	}
	if q, exists := b.replica.State().Queue(c.queue); exists && q.Interruptions() != c.interruptions {
		c.returnStandby() // the queue, or a key among these, has been told to wait
		return
	}
	n := min(max(c.prefetchRoom(), 0), len(c.standby))
	for _, delivery := range c.standby[:n] {
		c.session.post(delivery)
	}
	c.standby = dropFirst(c.standby, n)
}

// returnStandby puts those on standby back in the queue, newest first so that each is at the head.
func (c *consumer) returnStandby() {
	if len(c.standby) == 0 || c.session.broker.draining.Load() {
		return // a draining node sends nothing, and the consumer's end returns it all
	}
	tags := c.removeLast(len(c.standby))
	c.standby, c.credit = nil, c.wantedCredit()
	c.tell(&fsm.Settle{Consumer: c.number, Tags: tags, Credit: c.credit, Ending: queue.Ending{Verdict: Released}}, nil, nil)
}

// dropFirst keeps the array when it empties, as a busy consumer's does after every entry.
func dropFirst(notices []notice, n int) []notice {
	clear(notices[:n])
	if n == len(notices) && cap(notices) <= batchEvents {
		return notices[:0]
	}
	return notices[n:]
}
