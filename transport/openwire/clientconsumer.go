package openwire

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
)

// Why Consumer.Next has no message.
var (
	ErrIdle      = errors.New("no message came")
	ErrBrowseEnd = errors.New("the browse has ended")
)

// noneSeen has a broker count no delivery of what a consumer gives back.
const noneSeen = -1

// Source is what a Client reads.
type Source struct {
	From   jmsmodel.Destination
	Browse bool
	// Durable names a subscription of ClientID. ActiveMQ empties one that is asked for with another
	// From, Selector or NoLocal than it has, so take them from Remote.Durables.
	ClientID, Durable string
	Selector          string
	NoLocal           bool
}

// Received is a message from a broker.
type Received struct {
	jmsmodel.Message
	// Size is its bytes on the wire, or inflated if that is more.
	Size int
	// Advised is the destination that an advisory message is about.
	Advised jmsmodel.Destination
	// Fault says why only a part of it could be read.
	Fault error
}

// Consumer is one of a Client's consumers or browsers.
type Consumer struct {
	client *Client
	id     id
	source Source
	// inbox has room for all that the broker may send unasked. A nil ends a browse.
	inbox chan *Received
}

// Consume starts a consumer, which is sent up to prefetch messages beyond those that it has acked.
func (c *Client) Consume(ctx context.Context, source Source, prefetch int) (*Consumer, error) {
	k := &Consumer{client: c, id: c.member(kindConsumerID, c.newID()), source: source, inbox: make(chan *Received, 2*prefetch)}
	c.mu.Lock()
	c.consumers[k.id] = k
	c.mu.Unlock()
	if err := c.call(ctx, &consumerRequest{consumer: k.id, Source: source, prefetch: int32(prefetch)}); err != nil {
		k.forget()
		return nil, err
	}
	return k, nil
}

func (c *Client) dispatched(frame []byte, length int) error {
	var d dispatch
	fault := c.decode(frame, &d)
	if length > len(frame) {
		fault = tooLarge(uint32(length), maxReceived)
	}
	var r *Received
	if m := d.message; m != nil {
		if fault == nil {
			fault = m.unpack(maxReceived, make(inflations, 1)).OrNil()
		}
		if r = (&Received{Message: m.Message, Size: max(length, len(m.Body)), Fault: fault}); m.advice != nil {
			r.Advised = m.advice.destination
		}
	} else if fault != nil {
		return fault
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.consumers[d.consumer]
	if k == nil {
		return nil
	}
	select {
	case k.inbox <- r:
		return nil
	default:
		return fmt.Errorf("the broker sent more of %s than was asked for", k.source.From)
	}
}

// Next waits for a message for as long as patience.
func (k *Consumer) Next(ctx context.Context, patience time.Duration) (r *Received, _ error) {
	select {
	case r = <-k.inbox:
	default:
		select {
		case r = <-k.inbox:
		case <-time.After(patience):
			return nil, ErrIdle
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-k.client.alive.Done():
			return nil, context.Cause(k.client.alive)
		}
	}
	if r == nil {
		return nil, ErrBrowseEnd
	}
	return r, nil
}

// Ack returns once the broker has removed the messages and synced its journal. If it fails, any of them may be gone.
func (k *Consumer) Ack(ctx context.Context, messages []*Received) error {
	if len(messages) == 0 {
		return nil
	}
	// ActiveMQ syncs a subscription's acks only in a transaction. For a queue it syncs one that wants an
	// answer, and in a transaction it would widen the prefetch.
	c, commands := k.client, []command{}
	var transaction id
	if k.source.Durable != "" {
		transaction = id{kind: kindLocalTransaction, connection: c.connection.connection, value: c.newID()}
		commands = append(commands, &transactionInfo{connection: c.connection, transaction: transaction, step: begin})
	}
	lastStored := new(header)
	for _, m := range messages {
		a := &ackRequest{consumer: k.id, transaction: transaction, meaning: ackIndividual, of: m, count: 1}
		if commands = append(commands, a); m.Persistent {
			lastStored = a.head()
		}
	}
	if k.source.Durable != "" {
		commands = append(commands, &transactionInfo{connection: c.connection, transaction: transaction, step: commit})
	} else {
		lastStored.wantsAnswer = true
	}
	return c.call(ctx, commands...)
}

// Skip lets a browser, or a consumer of passing messages, be sent one more.
func (k *Consumer) Skip(m *Received) error {
	return k.client.write(&ackRequest{consumer: k.id, meaning: ackStandard, of: m, count: 1})
}

// Close gives back what was not acked, as if it had never been delivered.
func (k *Consumer) Close(ctx context.Context) error {
	k.forget()
	return k.client.call(ctx, &remove{object: k.id, lastSeen: noneSeen})
}

func (k *Consumer) forget() {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	delete(k.client.consumers, k.id)
}

// Durables lists the broker's durable subscriptions. It asks as a network bridge does, which is the only
// way that OpenWire has, and which ActiveMQ knows from 5.14. No messages are bridged.
func (r *Remote) Durables(ctx context.Context) ([]Source, error) {
	c, err := r.dial(ctx, "", new(bridgeRequest))
	if err != nil {
		return nil, err
	}
	defer c.Close()
	select {
	case list := <-c.durables:
		return list, nil
	case <-time.After(time.Second): // it comes before the answer to the login, unless another thread is writing
		return nil, errors.New("the broker does not list its durable subscriptions; ActiveMQ does from 5.14")
	}
}
