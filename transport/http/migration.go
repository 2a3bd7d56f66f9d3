package http

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/migrate/batch"
)

func showCheckpoint(c *call) error { return c.answer(c.caller.Migration().Checkpoint(c.ctx)) }

func storeBatch(c *call) error {
	if err := c.caller.RequireAdmin(c.ctx); err != nil { // before so large a body is read
		return err
	}
	body, err := c.body("batch", c.node.Broker().MaxTransaction()+fsm.MaxCheckpoint)
	if err != nil {
		return err
	}
	b, err := batch.Decode(body)
	if err != nil {
		return err
	}
	return c.answer(c.caller.Migration().Store(c.ctx, b))
}
