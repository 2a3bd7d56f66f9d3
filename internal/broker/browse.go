package broker

import (
	"maps"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// browser is a feed that shows ready messages from this node's replica and leases none: queue
// by queue, then by priority, then lane by lane.
type browser struct {
	consumer *consumer
	// sources are the queues still to be shown. In the first, sweeps are those still to be made.
	sources []*source
	sweeps  []*queue.Sweep
	// found is what the consumer has had no room for yet.
	found []surplus
	// active is set from when the replica has caught up until the end.
	active bool
}

func (c *consumer) browse(patterns []destination.Name) {
	b := c.session.broker
	br := &browser{consumer: c}
	c.feed = br
	c.barrier(replica.OnAnswer(func(a *fsm.Answer) {
		if c.confirm(a.Refusal); a.Refusal != nil || c.removed() {
			c.remove()
			return
		}
		published := map[destination.Name]int64{}
		for _, name := range b.merges.coverage.queuesOf(b.replica.State(), patterns) {
			br.sources = append(br.sources, &source{queue: name})
			if q, exists := b.replica.State().Queue(name); exists && q.Stats().Arriving > 0 {
				published[name] = q.Stats().Counts.Published
			}
		}
		br.beginAfter(published)
	}))
}

// beginAfter waits, an entry at a time, until topics have given each queue as many messages as it had been published.
func (br *browser) beginAfter(published map[destination.Name]int64) {
	c := br.consumer
	maps.DeleteFunc(published, func(name destination.Name, confirmed int64) bool {
		q, exists := c.session.broker.replica.State().Queue(name)
		if !exists {
			return true
		}
		stats := q.Stats()
		return stats.HasReceived(confirmed)
	})
	if br.active = len(published) == 0; br.active {
		br.refill()
		return
	}
	c.barrier(replica.OnAnswer(func(*fsm.Answer) { // one that is refused has ended the session
		if !c.removed() {
			br.beginAfter(published)
		}
	}))
}

func (br *browser) scan(budget *int64) (more bool) {
	c, r := br.consumer, br.consumer.session.broker.replica
	for br.active && c.hasRoom() && br.backlogged() {
		switch {
		case len(br.found) > 0:
			c.pass(br.found[0].from, br.found[0].Delivery)
			br.found = br.found[1:]
		case *budget <= 0:
			return true
		default:
			br.read(r, budget)
		}
	}
	if br.active && !br.backlogged() && (c.len() == 0 || c.newest().tag <= c.lastSent) {
		br.active = false
		c.stopped(nil)
	}
	return false
}

// read goes a little further through the first source.
func (br *browser) read(r *replica.Replica, budget *int64) {
	from, done := br.sources[0], false
	found := candidates{queue: from.queue, filter: br.consumer.filter, budget: budget}
	r.Look(func(state fsm.View) { done = br.gather(state, &found) })
	for _, held := range found.wanted(r) {
		if !held.Ref.Expires.DueBy(sat.At(r.Now())) {
			br.found = append(br.found, surplus{from, fsm.Delivery{Key: held.Key, Ref: held.Ref}})
		}
	}
	if done {
		br.sources, br.sweeps = br.sources[1:], nil
	}
}

// gather reports whether it came to the end of the queue.
func (br *browser) gather(state fsm.View, found *candidates) (done bool) {
	q, exists := state.Queue(found.queue)
	if !exists {
		return true
	}
	if br.sweeps == nil {
		*found.budget -= stepCost
		for priority := queue.Priorities - 1; priority >= 0; priority-- {
			br.sweeps = append(br.sweeps, q.Sweep(uint8(priority), 1))
		}
	}
	for len(br.sweeps) > 0 {
		switch {
		case br.sweeps[0].Done():
			br.sweeps = br.sweeps[1:]
		case found.wantsMore(q):
			found.step(state, q, br.sweeps[0])
		default:
			return false
		}
	}
	return true
}

// settle answers once the room that it makes has been filled, as far as one piece reaches.
func (br *browser) settle(_ *fsm.Settle, _ []holding, p replica.Proposal) {
	if br.refill(); p != nil {
		br.consumer.session.broker.scans.after(func() { p.Answered(new(fsm.Answer)) })
	}
}

func (br *browser) refill() { br.consumer.session.broker.scans.wake(br) }

func (br *browser) backlogged() bool { return len(br.sources)+len(br.found) > 0 }

func (br *browser) end(bool, uint64) { br.active = false }
