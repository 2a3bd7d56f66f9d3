package broker

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

// A consumer that finishes its whole prefetch faster than an ack passes through the log would
// idle for most of each trip. So its node may lease beyond the prefetch, and keep those leases
// in reserve, unsent, to answer the next report at once.
const (
	// reserveTimes its prefetch is the most that a consumer has in reserve.
	reserveTimes = 3
	// minReserved is the least prefetch that gets one. Whoever sets a smaller prefetch wants
	// priorities and turns to be decided at the last moment, more than speed.
	minReserved = 100
)

// allowReserve is for a consumer of one queue, with no feed.
func (p *pace) allowReserve() {
	if p.paced && !p.fixed && p.prefetch >= minReserved {
		p.reach += reserveTimes * p.prefetch
	}
}

// prefetchRoom is how many more may be sent.
func (c *consumer) prefetchRoom() int {
	return max(c.idle, c.prefetch) - (len(c.held) - c.takenCount - len(c.reserve))
}

// sendReserve sends as much of the reserve as the prefetch allows.
func (c *consumer) sendReserve() {
	b := c.session.broker
	if len(c.reserve) == 0 || b.draining {
		return
	}
	if q := b.machine.Queue(c.queue); q != nil && q.Interruptions != c.interruptions {
		c.returnReserve() // the queue, or a key among these, has been told to wait
		return
	}
	n := min(max(c.prefetchRoom(), 0), len(c.reserve))
	for _, delivery := range c.reserve[:n] {
		c.session.post(delivery)
	}
	c.reserve = dropFirst(c.reserve, n)
}

// returnReserve puts the reserve back in the queue, newest first so that each is at the head.
func (c *consumer) returnReserve() {
	if len(c.reserve) == 0 || c.session.broker.draining {
		return // a draining node sends nothing, and the consumer's end returns it all
	}
	tags := c.removeLast(len(c.reserve))
	c.reserve, c.credit = nil, c.wantedCredit()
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
