package http

const (
	defaultPeek = 10
	maxPeek     = 1000
)

func listQueues(c *call) error { return c.answer(c.caller.Queues().List(c.ctx)) }

func showQueue(c *call) error { return c.answer(c.caller.Queues().Get(c.ctx, c.name())) }

func explainQueue(c *call) error { return c.answer(c.caller.Queues().Explain(c.ctx, c.name())) }

func deleteQueue(c *call) error { return c.done(c.caller.Queues().Delete(c.ctx, c.name())) }

func pause(c *call) error { return c.done(c.caller.Queues().Pause(c.ctx, c.name(), true)) }

func resume(c *call) error { return c.done(c.caller.Queues().Pause(c.ctx, c.name(), false)) }

func peek(c *call) error {
	limit := c.query.integer("limit", defaultPeek, 1, maxPeek)
	if c.query.err != nil {
		return c.query.err
	}
	return c.answer(c.caller.Queues().Peek(c.ctx, c.name(), int(limit)))
}

func purge(c *call) error {
	count, err := c.caller.Queues().Purge(c.ctx, c.name())
	return c.answer(map[string]int64{"purged": count}, err)
}

func redrive(c *call) error {
	count, err := c.caller.Queues().Redrive(c.ctx, c.name())
	return c.answer(map[string]int64{"redriven": count}, err)
}
