package admin

import (
	"context"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
)

// Publish stores one message. It never waits for room.
func (c *Caller) Publish(ctx context.Context, m message.Message) (broker.Reply, error) {
	return c.broker.Call(ctx, c.identity, func(s *broker.Session, r broker.Request) { s.Publish(r, &broker.Publish{Message: m}) })
}
