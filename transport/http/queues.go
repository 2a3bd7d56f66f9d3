package http

func listQueues(c *call) error { return c.answer(c.caller.Queues().List(c.ctx)) }

func showQueue(c *call) error { return c.answer(c.caller.Queues().Get(c.ctx, c.name())) }

func explainQueue(c *call) error { return c.answer(c.caller.Queues().Explain(c.ctx, c.name())) }

func deleteQueue(c *call) error { return c.done(c.caller.Queues().Delete(c.ctx, c.name())) }

func pause(c *call) error { return setPaused(c, true) }

func resume(c *call) error { return setPaused(c, false) }

func setPaused(c *call, paused bool) error {
	if c.query.Has("key") {
		return c.done(c.caller.Queues().PauseKey(c.ctx, c.name(), c.query.Get("key"), paused))
	}
	return c.done(c.caller.Queues().Pause(c.ctx, c.name(), paused))
}

func showKey(c *call) error {
	return c.answer(c.caller.Messages().Key(c.ctx, c.name(), c.query.Get("key")))
}
