package client

import (
	"bytes"
	"context"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// Tx gathers publishes and acks that take effect together or not at all. Nothing is sent
// before Commit, so to roll back, drop it. It is for one goroutine at a time.
type Tx struct {
	client   *Client
	messages []wire.Message
	dues     []time.Time
	acks     []*Message
	patience wire.Patience
}

// Begin starts a transaction.
func (c *Client) Begin() *Tx { return &Tx{client: c} }

// Publish adds a copy of a message. The options on waiting for room apply to the whole
// transaction.
func (tx *Tx) Publish(queue string, body []byte, options ...PublishOption) {
	f := draft{Publish: wire.Publish{
		Message:  wire.Message{To: destination.Name(queue), Body: bytes.Clone(body), Priority: message.DefaultPriority},
		Patience: tx.patience,
	}}
	for _, option := range options {
		option.applyPublish(&f)
	}
	tx.messages, tx.dues, tx.patience = append(tx.messages, f.Message), append(tx.dues, f.due), f.Patience
}

// Ack adds the ack of a message that this client holds. Once committed, what the
// message's handler returns no longer matters.
func (tx *Tx) Ack(m *Message) { tx.acks = append(tx.acks, m) }

// Commit applies the transaction once, also across a failover, and leaves tx empty.
// Unless the error is [ErrOutcomeUnknown], a failure means that none of it took effect.
// [ErrLeaseExpired] means that an acked message is no longer held and will come again.
func (tx *Tx) Commit(ctx context.Context) (err error) {
	c, acks := tx.client, tx.acks
	for i := range tx.messages {
		if endSpan := c.trace(ctx, &tx.messages[i]); endSpan != nil {
			defer func() { endSpan(err) }()
		}
	}
	o, err := tx.seal()
	*tx = Tx{client: c}
	if o == nil {
		return err
	}
	if _, err := c.exchange(ctx, o); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range acks {
		m.subscription.letGo(m, wire.Done)
		m.subscription.consumer.proceed()
	}
	return nil
}

// seal builds the request. It returns none for an empty transaction.
func (tx *Tx) seal() (*outgoing, error) {
	operations := len(tx.messages) + len(tx.acks)
	if operations == 0 {
		return nil, nil
	}
	o := &outgoing{Confirm: Confirm{client: tx.client}, commit: &wire.Commit{Messages: tx.messages}, dues: tx.dues}
	o.publish.Patience = tx.patience
	values := 0
	for i := range tx.messages {
		m := &tx.messages[i]
		if err := checkMessage(m, tx.dues[i]); err != nil {
			return nil, err
		}
		o.cost += m.Cost()
		values += wire.Values(m)
	}
	if operations > wire.MaxItems || values > wire.MaxValues {
		return nil, refuse(refusal.TooLarge, "the transaction has too many publishes, acks or headers (%d publishes, %d acks); split it",
			len(tx.messages), len(tx.acks))
	}
	o.cost = max(o.cost, message.Overhead)
	if len(tx.messages) > 0 {
		o.publish.To = tx.messages[0].To
	}
	for _, m := range tx.acks {
		s := m.subscription
		if s == nil || s.link.client != tx.client {
			return nil, refuse(refusal.BadRequest, "message %d came through another client; begin the transaction on that one", m.ID)
		}
		o.leases = s.link
		o.commit.Acks = append(o.commit.Acks, wire.Ack{Consumer: s.id, Tag: m.tag})
	}
	return o, nil
}
