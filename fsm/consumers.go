package fsm

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/defence"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

func appendConsumerID(buf []byte, id queue.ConsumerID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, id.Owner), id.Number)
}

func consumerBefore(a, b *queue.Consumer) bool {
	return cmp.Or(cmp.Compare(a.Queue, b.Queue), a.ID.Compare(b.ID)) < 0
}

// consumerAfter returns the next consumer of a queue's name, or nil.
func (qs *queues) consumerAfter(name destination.Name, last queue.ConsumerID) (next *queue.Consumer) {
	qs.byQueue.AscendGreaterOrEqual(&queue.Consumer{Queue: name, ID: last}, func(c *queue.Consumer) bool {
		if c.Queue == name && c.ID != last {
			next = c
		}
		return c.ID == last
	})
	return next
}

// home returns a consumer's queue for reading, or nil if that has been deleted.
func (qs *queues) home(c *queue.Consumer) *queue.Queue {
	if q := qs.peek(c.Queue); q != nil && c.JoinedAfter(q.Born) {
		return q
	}
	return nil
}

func (qs *queues) attach(c *queue.Consumer, kind queue.Kind, credit queue.Credit) {
	q := qs.need(c.Queue, kind)
	qs.consumers.Put(c.ID, c)
	qs.byQueue.ReplaceOrInsert(c)
	q.Join(qs.env, c, credit)
}

// editConsumer returns a consumer and its queue for changing, or nils.
func (qs *queues) editConsumer(id queue.ConsumerID) (*queue.Consumer, *queue.Queue) {
	if c := qs.consumers.Edit(id); c != nil && qs.home(c) != nil {
		return c, qs.edit(c.Queue)
	}
	return nil, nil
}

func (qs *queues) lease(ack Ack) *queue.Lease {
	if c := qs.consumers.Peek(ack.Consumer); c != nil && qs.home(c) != nil {
		return c.Lease(ack.Tag)
	}
	return nil
}

// blameless is the departure of a consumer that was taken away, and may have started all that it held.
var blameless = queue.Departure{Seen: math.MaxUint64}

// detach ends a consumer, and with it a subscription that is its own.
func (qs *queues) detach(c *queue.Consumer, d queue.Departure) {
	if q := qs.leave(c, d); q != nil && q.Kind == queue.Subscriber {
		qs.delete(q, false)
	}
}

// leave removes a consumer, and returns its queue unless that has been deleted.
func (qs *queues) leave(c *queue.Consumer, d queue.Departure) *queue.Queue {
	_, q := qs.editConsumer(c.ID)
	if q != nil {
		qs.handBack(refOf(q), q.Detach(qs.env, c, d))
	} else {
		qs.handBack(queueRef{}, c.Abandon())
	}
	qs.consumers.Delete(c.ID)
	qs.byQueue.Delete(c)
	return q
}

func (qs *queues) handBack(to queueRef, leases *queue.Handback) {
	switch h := (&handback{to, leases}); {
	case leases.Len() == 0:
	case defence.Without(defence.SteppedRelease):
		qs.jobs.finish(h)
	default:
		qs.jobs.start(h)
	}
}

// handback deals with leases that have ended.
type handback struct {
	queueRef
	leases *queue.Handback
}

func (*handback) jobKind() jobKind { return kindHandback }

func (h *handback) Code(c *codec.Coder) {
	h.queueRef.Code(c)
	codec.Optional(c, &h.leases)
}

func (h *handback) weight() int { return h.queueRef.weight() + h.leases.Weight() }

func (h *handback) resume(m *Machine, _ *job) {
	if q := h.peek(m); q != nil {
		q.Adopt(h.leases)
	}
}

func (h *handback) run(m *Machine) bool {
	if q := h.edit(m); q != nil {
		return q.Finish(m.env, h.leases)
	}
	return h.leases.Forfeit(m.env)
}
