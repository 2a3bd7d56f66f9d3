package broker

import (
	"maps"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/sat"
)

// browser is a feed that shows messages from this node's replica and leases none. It goes queue by queue, and
// through each as a tour does.
type browser struct {
	consumer *consumer
	// sources are the queues still to be shown. It is on a tour of the first.
	sources []*source
	tour    *tour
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
		if !held.Ref.Expires.DueBy(sat.At(r.Now())) && br.tour.isNew(&held) {
			br.found = append(br.found, surplus{from, fsm.Delivery{Key: held.Key, Ref: held.Ref}})
		}
	}
	if done {
		br.sources, br.tour = br.sources[1:], nil
	}
}

// gather reports whether it came to the end of the queue.
func (br *browser) gather(state fsm.View, found *candidates) (done bool) {
	q, exists := state.Queue(found.queue)
	if !exists {
		return true
	}
	if br.tour == nil {
		*found.budget -= stepCost
		br.tour = newTour(q)
	}
	for found.wantsMore(q) {
		if !br.tour.step(state, q, found) {
			return true
		}
	}
	return false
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
