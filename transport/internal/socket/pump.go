package socket

import (
	"context"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
)

// disconnectGrace is how long a client that an operator has disconnected may take to read why.
const disconnectGrace = 2 * FarewellTimeout

// Pump passes a session's events to write, a batch at a time. It asks for more only when write
// has returned, so the backlog of a client that reads slowly stays with the broker. Its error is
// write's, ctx's, or the refusal that ended the session.
func (c *Conn) Pump(ctx context.Context, session *broker.Session, write func([]broker.Event) error) error {
	session.OnStarvingOthers(c.failIfStalled)
	session.OnDisconnect(func() { time.AfterFunc(disconnectGrace, c.Abort) })
	var batch []broker.Event
	for {
		var err error
		if batch, err = session.Events(ctx, batch); err != nil {
			return err
		}
		if err := write(batch); err != nil {
			return err
		}
	}
}
