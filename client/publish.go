package client

import (
	"bytes"
	"context"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/transport/wire"
)

// withdrawTimeout bounds the wait to learn what became of a request whose context ended.
const withdrawTimeout = 500 * time.Millisecond

// Publish stores a message in a queue, or with [Topic] in a topic, and returns its id once
// it is on disk on a majority of the nodes. It waits while a limit or a quota has no
// room, unless the queue's policy or an option says otherwise.
//
// If ctx ends, the publish is withdrawn. The error then matches ctx's, and also the limit
// that held it, or [ErrOutcomeUnknown] if the cluster could not be asked in time.
//
// With [NonPersistent] it returns id 0 as soon as the message is on its way. A refusal
// then goes to [OnError] and to the next Flush.
func (c *Client) Publish(ctx context.Context, queue string, body []byte, options ...PublishOption) (uint64, error) {
	o := c.newOutgoing(ctx, queue, body, options)
	if o.publish.NonPersistent {
		o.unwatched = true
		return 0, c.detach(ctx, o)
	}
	return c.exchange(ctx, o)
}

// PublishAsync is Publish without the wait for the confirm. It copies body, and waits only
// for room in the queue's window, which ctx bounds. Messages for one queue keep their
// order, and those published close together share a write and a commit.
func (c *Client) PublishAsync(ctx context.Context, queue string, body []byte, options ...PublishOption) (*Confirm, error) {
	o := c.newOutgoing(ctx, queue, body, options)
	if err := c.detach(ctx, o); err != nil {
		return nil, err
	}
	return &o.Confirm, nil
}

func (c *Client) newOutgoing(ctx context.Context, queue string, body []byte, options []PublishOption) *outgoing {
	o := &outgoing{Confirm: Confirm{client: c}}
	o.publish.Message = wire.Message{To: destination.Name(queue), Body: body, Priority: message.DefaultPriority}
	for _, option := range options {
		option.applyPublish(&o.publish)
	}
	o.endSpan = c.trace(ctx, &o.publish.Message)
	o.cost = o.publish.Cost()
	return o
}

// submit puts o behind its producer's others. c.mu is held.
func (c *Client) submit(ctx context.Context, o *outgoing) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.down != nil {
		return c.down
	}
	if err := checkMessage(&o.publish.Message, o.publish.due); err != nil {
		return err
	}
	c.producerFor(o).add(o)
	return nil
}

// detach returns once o is on its way. Until then the caller waits, and so is the only
// buffer that a full window needs.
func (c *Client) detach(ctx context.Context, o *outgoing) (err error) {
	if o.endSpan != nil {
		defer func() { go o.endSpanWhenAnswered(err) }()
	}
	o.publish.Body = bytes.Clone(o.publish.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	o.detached = true
	if err := c.submit(ctx, o); err != nil {
		return err
	}
	if o.firstSent.IsZero() && !o.answered.Load() {
		left := make(chan struct{})
		o.left = left
		c.mu.Unlock()
		select {
		case <-left:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	if !o.firstSent.IsZero() {
		return nil
	}
	if !o.answered.Load() {
		o.withdraw(ctx.Err())
	}
	return o.err
}

// endSpanWhenAnswered has a goroutine of its own, as an answer comes under the client's lock.
func (o *outgoing) endSpanWhenAnswered(refused error) {
	if refused != nil {
		o.endSpan(refused)
		return
	}
	<-o.Done()
	o.endSpan(o.err)
}

// exchange sends o and waits for its answer. Nothing reads o's bodies once it returns.
func (c *Client) exchange(ctx context.Context, o *outgoing) (_ uint64, err error) {
	if o.endSpan != nil {
		defer func() { o.endSpan(err) }()
	}
	o.done = make(chan struct{})
	c.mu.Lock()
	err = c.submit(ctx, o)
	c.mu.Unlock()
	if err != nil {
		return 0, err
	}
	select {
	case <-o.done:
		return o.id, o.err
	case <-ctx.Done():
	}

	c.mu.Lock()
	o.withdraw(ctx.Err())
	c.mu.Unlock()
	select {
	case <-o.done:
	case <-time.After(withdrawTimeout):
		c.mu.Lock()
		if !o.answered.Load() {
			o.conclude(o.unknown(ctx.Err()))
		}
		c.mu.Unlock()
	}
	return o.id, o.err
}
