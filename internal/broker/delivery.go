package broker

import (
	"fmt"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

// unreadableDelay is how long a message waits, after this node could not read it, before it is offered again.
const unreadableDelay = 5 * time.Second

// load turns the notice of a lease into its Delivery. That is nil if the message is gone, or if it
// is unreadable: still leased, and yet without a content here.
func (b *Broker) load(n *notice) (d *Delivery, unreadable bool) {
	if d = describe(b.machine, n.key, &n.ref); d != nil {
		d.Consumer, d.Tag, d.Queue = n.consumer.id, n.tag, n.consumer.queueOf(n.tag)
		return d, false
	}
	lease := n.consumer.loggedAck(n.tag)
	if holder := b.machine.Consumer(lease.Consumer); holder == nil || holder.Lease(lease.Tag) == nil {
		return nil, false
	}
	b.reportUnreadable(&n.ref)
	return nil, true
}

// describeHeld reads a message that a queue holds at this moment, so that only damage makes it nil.
func (b *Broker) describeHeld(held *queue.Held) *Delivery {
	d := describe(b.machine, held.Key, &held.Ref)
	if d == nil {
		b.reportUnreadable(&held.Ref)
	}
	return d
}

func (b *Broker) reportUnreadable(ref *queue.Ref) {
	b.node.ReportDamage(fmt.Errorf("the content of message %d is missing from %s, or cannot be decoded", ref.ID, b.stateDir()))
}

// describe reads a message from the replica, or returns nil if it is gone.
func describe(machine *fsm.Machine, key queue.Key, ref *queue.Ref) *Delivery {
	var content queue.Content
	if !machine.Content(ref.ID, &content) {
		return nil
	}
	d := &Delivery{
		ID:            ref.ID,
		Destination:   content.Destination,
		Topic:         content.Topic,
		Key:           string(key),
		Headers:       content.Headers,
		Attachment:    content.Attachment,
		Body:          content.Body,
		NonPersistent: ref.Is(queue.NonPersistent),
		Priority:      int(ref.Priority),
		Published:     time.Unix(0, ref.Published),
		Attempt:       int(ref.Failures) + 1,
		Redelivered:   ref.Is(queue.Redelivered),
	}
	if ref.Expires != 0 {
		d.Expires = time.Unix(0, ref.Expires)
	}
	if note := ref.Note; note != nil {
		d.Origin, d.Reason, d.Failures = note.Origin, note.Reason, int(note.Failures)
	}
	return d
}
