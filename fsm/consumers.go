package fsm

import (
	"encoding/binary"
	"math"

	"github.com/sluicemq/sluice/queue"
)

func appendConsumerID(buf []byte, id queue.ConsumerID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, id.Owner), id.Number)
}

func (qs *queues) attach(c *queue.Consumer, kind queue.Kind, credit queue.Credit) {
	q := qs.need(c.Queue, kind)
	qs.consumers.Put(c.ID, c)
	q.Join(&qs.env, c, credit)
}

// editConsumer returns a consumer and its queue for changing, or nils.
func (qs *queues) editConsumer(id queue.ConsumerID) (*queue.Consumer, *queue.Queue) {
	if c := qs.consumers.Edit(id); c != nil {
		return c, qs.edit(c.Queue)
	}
	return nil, nil
}

func (qs *queues) lease(ack Ack) *queue.Lease {
	if c := qs.consumers.Peek(ack.Consumer); c != nil {
		return c.Lease(ack.Tag)
	}
	return nil
}

func (qs *queues) detach(c *queue.Consumer, died bool, seen uint64) {
	q := qs.edit(c.Queue)
	q.Detach(&qs.env, c, died, seen)
	qs.consumers.Delete(c.ID)
	if q.Kind == queue.Subscriber {
		qs.delete(q)
	}
}

func (qs *queues) endIncarnation(owner uint64) {
	for _, c := range qs.consumers.Select(func(c *queue.Consumer) bool { return c.ID.Owner == owner }) {
		qs.detach(c, false, math.MaxUint64)
	}
}
