package admin

import (
	"context"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
)

// Publish stores one message. It never waits for room.
func (c *Caller) Publish(ctx context.Context, m message.Message) (broker.Reply, error) {
	return c.broker.Call(ctx, c.identity, func(s *broker.Session, r broker.Request) { s.Publish(r, &broker.Publish{Message: m}) })
}

// Acquire takes room in quotas. A permit lasts until it is released or its time is up.
func (c *Caller) Acquire(ctx context.Context, ask broker.Acquire) (account.Grant, error) {
	ask.Detached = true
	reply, err := c.broker.Call(ctx, c.identity, func(s *broker.Session, r broker.Request) { s.Acquire(r, &ask) })
	return reply.Grant, err
}

// Release gives back a permit.
func (c *Caller) Release(ctx context.Context, release broker.Release) error {
	_, err := c.broker.Call(ctx, c.identity, func(s *broker.Session, r broker.Request) { s.Release(r, release) })
	return err
}
