package broker

import (
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// unreadableDelay is how long a message waits, after this node could not read it, before it is offered again.
const unreadableDelay = 5 * time.Second

// loads is the deliveries of one batch of events, which count as sent. Their contents are read and
// filtered with the lock free.
type loads struct {
	each    []load
	located []fsm.Located
}

// spareLoads keeps idle sessions from each holding the arrays of their largest batch.
var spareLoads = sync.Pool{New: func() any { return new(loads) }}

type load struct {
	consumer *consumer
	tag      uint64
	queue    destination.Name
	// event is its index in the batch.
	event   int
	missing bool
	retried bool
	backoff time.Duration
}

func (ls *loads) add(state fsm.View, n *notice, event int) {
	l := load{consumer: n.consumer, tag: n.tag, queue: n.consumer.queueOf(n.tag), event: event}
	l.backoff, l.retried = backoffOf(state, n)
	ls.each = append(ls.each, l)
	ls.located = append(ls.located, state.Locate(queue.Held{Key: n.key, Ref: n.ref}))
}

// fill puts the deliveries into their batch, and leaves out those that the client is not to see.
func (ls *loads) fill(r *replica.Replica, events []Event) []Event {
	if len(ls.each) == 0 {
		return events
	}
	deliveries, filled := make([]Delivery, len(ls.each)), 0
	err := r.Load(ls.located, func(i int, stored *message.Delivery) {
		l, d := &ls.each[i], &deliveries[i]
		if l.missing = stored == nil; l.missing {
			return
		}
		c := l.consumer
		*d = Delivery{Consumer: c.id, Tag: l.tag, Queue: l.queue, Retried: l.retried, Backoff: l.backoff, Delivery: *stored}
		if c.feed != nil { // which reads only queues, and the subscriptions that stand in for some
			d.Queue = d.Queue.AsQueue()
		}
		if c.filter == nil || c.selective || c.filter(d) {
			events[l.event] = d
			filled++
		}
	})
	if nameTopics(r, deliveries); filled == len(ls.each) {
		return events
	}
	if err == nil { // or else the session has ended with the node's incarnation
		ls.discard(r, events)
	}
	return slices.DeleteFunc(events, func(e Event) bool { return e == nil })
}

// discard ends the leases whose message is gone, unreadable or filtered out.
func (ls *loads) discard(r *replica.Replica, events []Event) {
	type group struct {
		consumer   *consumer
		unreadable bool
	}
	tags := map[group][]uint64{}
	var damaged []uint64
	r.Lock()
	for i, l := range ls.each {
		if c := l.consumer; events[l.event] == nil && c.holds(l.tag) {
			// A message that is still leased cannot have been deleted.
			g := group{c, l.missing && r.State().Leased(c.loggedAck(l.tag))}
			if tags[g] = append(tags[g], l.tag); g.unreadable {
				damaged = append(damaged, ls.located[i].Ref.ID)
			}
		}
	}
	for g, tags := range tags {
		g.consumer.discard(tags, g.unreadable)
	}
	r.Unlock()
	for _, id := range damaged {
		r.ReportUnreadable(id)
	}
	ls.each[0].consumer.session.signal() // the batch may be empty, with more to come and memory to repay
}

func (ls *loads) free() {
	clear(ls.each)
	clear(ls.located)
	ls.each, ls.located = ls.each[:0], ls.located[:0]
	spareLoads.Put(ls)
}
