package broker

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

// browser is a feed that shows ready messages from this node's replica and leases none: queue
// by queue, then by priority, then lane by lane.
type browser struct {
	consumer *consumer
	// sources are the queues still to be shown. In the first, sweeps are those still to be made.
	sources []*source
	sweeps  []*queue.Sweep
	// active is set from when the replica has caught up until the end.
	active bool
}

func (c *consumer) browse(patterns []string) {
	b := c.session.broker
	br := &browser{consumer: c}
	c.feed = br
	c.barrier(proposalFunc(func(a *fsm.Answer) {
		if c.confirm(a.Refusal); a.Refusal != nil || c.removed() {
			c.remove()
			return
		}
		for _, name := range b.queuesMatching(patterns) {
			br.sources = append(br.sources, &source{queue: name})
		}
		br.active = true
		b.scanNow(br)
	}))
}

func (br *browser) scan(budget *int64) (more bool) {
	c := br.consumer
	if !br.active {
		return false
	}
	for len(br.sources) > 0 && c.hasRoom() {
		if *budget <= 0 {
			return true
		}
		br.step(budget)
	}
	if last := len(c.held) - 1; len(br.sources) == 0 && (last < 0 || c.held[last].tag <= c.lastSent) {
		br.active = false
		c.stopped(nil)
	}
	return false
}

func (br *browser) step(budget *int64) {
	c, b, from := br.consumer, br.consumer.session.broker, br.sources[0]
	switch q := b.machine.Queue(from.queue); {
	case q == nil || br.sweeps != nil && len(br.sweeps) == 0:
		br.sources, br.sweeps = br.sources[1:], nil
	case br.sweeps == nil:
		for priority := queue.Priorities - 1; priority >= 0; priority-- {
			br.sweeps = append(br.sweeps, q.Sweep(uint8(priority), 1))
		}
	case br.sweeps[0].Done():
		br.sweeps = br.sweeps[1:]
	default:
		held, found := b.step(br.sweeps[0], q, budget)
		if found && b.matches(c.filter, from.queue, &held, budget) && (held.Ref.Expires == 0 || held.Ref.Expires > b.now) {
			c.pass(from, fsm.Delivery{Key: held.Key, Ref: held.Ref})
		}
	}
}

func (br *browser) settle(_ *fsm.Settle, _ []holding, p proposal) {
	if p == nil {
		br.refill()
		return
	}
	br.consumer.session.broker.scanNow(br)
	p.answered(new(fsm.Answer))
}

func (br *browser) refill() { br.consumer.session.broker.wake(br) }

func (br *browser) backlogged() bool { return len(br.sources) > 0 }

func (br *browser) end(bool, uint64) { br.active = false }
