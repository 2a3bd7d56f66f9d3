package fsm

import (
	"cmp"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/defence"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

const (
	// subscriberBytes is what a non-durable subscriber may hold if no policy says.
	subscriberBytes = 32 << 20
	// subscriberShare keeps one stalled subscriber from filling a small store or temp.
	subscriberShare = 4
	// subscriberMessages is what one may still grow to while the metadata is half full. A body is charged to
	// the store once however many hold it, so it is the metadata that many stalled subscribers would fill.
	subscriberMessages = 1024
)

// refWeight is the memory of a reference that no command's own size accounts for.
const refWeight = 96

// shedEvery is how many references are added at once before their pages are written ahead.
const shedEvery = 1 << 18

// fanOut hands a message to the queues that topics feed.
func (m *Machine) fanOut(audiences []hearing, p parcel) {
	if m.env.Stepwise() && !defence.Without(defence.SteppedFanOut) {
		for _, a := range audiences {
			p.topic, p.pushed = a.topic, m.root.lastID
			m.feeds.push(a.Audience, p)
		}
		return
	}
	// A released log may hold a transaction of millions of references, which must replay in bounded memory.
	topic := audiences[0].topic // it has no routes
	targets := m.caps.targets(m.routes.To(destination.Destination{Name: topic, Topic: true}), topic)
	for _, name := range targets {
		m.env.Spend(1)
		m.give(m.queues.edit(name), &p)
	}
	if m.room.unshed += len(targets); m.room.unshed >= shedEvery {
		m.room.unshed = 0
		m.env.RefPages.Shed()
	}
}

// give adds a topic's message to one queue, or drops it for a subscriber that has no room. It reports
// false if the steps ran out first.
func (m *Machine) give(q *queue.Queue, p *parcel) bool {
	ref := p.ref
	if !m.wants(q, p) {
		m.messages.free(ref, 1)
		return true
	}
	fits := q.Kind != queue.Subscriber || m.makeRoom(q, &ref)
	if !fits && m.env.Steps < 0 && m.env.Stepwise() {
		return false
	}
	if q.Counts.Published++; fits {
		m.store.Retain(refWeight)
		q.Add(m.env, p.key, ref, p.at)
	} else {
		q.Counts.Dropped++
		m.messages.free(ref, 1)
	}
	return true
}

// wants is false for a stand-in if the queue that it stands in for has the message. Its consumers read both.
func (m *Machine) wants(q *queue.Queue, p *parcel) bool {
	if q.Interest.Virtual {
		if own := m.queues.peek(q.Name.StoodInFor(p.topic)); own != nil && own.Born <= p.pushed {
			return false
		}
	}
	return q.Wants(&p.verdicts)
}

// makeRoom drops a slow subscriber's oldest unsent messages until ref fits, if it can.
func (m *Machine) makeRoom(q *queue.Queue, ref *queue.Ref) bool {
	limit := cmp.Or(q.Policy().MemoryLimit, q.Policy().StoreLimit, subscriberBytes)
	if shared := m.accounts.Meters.Read(account.UsageID(ref.Is(queue.NonPersistent))).Limit; shared > 0 {
		limit = min(limit, shared/subscriberShare)
	}
	if q.Ready()+q.Delayed()+q.Unacked() >= subscriberMessages && !m.accounts.Meters.Roomy(account.QueueMetadata, sat.Size{}) {
		limit = min(limit, q.Bytes().Int64())
	}
	for q.Bytes().Exceeds(0) && q.Bytes().Plus(ref.Size).Exceeds(limit) {
		_, oldest, ok := q.TakeNext(m.env)
		if !ok {
			return false
		}
		q.Counts.Dropped++
		m.messages.free(oldest, 1)
	}
	return true
}
