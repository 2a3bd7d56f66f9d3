package http

type statusDocument struct {
	Status string `json:"status"`
}

func health(c *call) error { return c.answer(statusDocument{"alive"}, c.node.Err()) }

func readiness(c *call) error { return c.answer(statusDocument{"ready"}, c.node.Broker().Ready()) }

func clusterStatus(c *call) error { return c.answer(c.caller.Cluster().Status(c.ctx)) }

func removeNode(c *call) error { return c.done(c.caller.Cluster().RemoveNode(c.ctx, c.name())) }

func transferLeader(c *call) error {
	return c.done(c.caller.Cluster().TransferLeader(c.ctx, c.query.Get("to")))
}

func hashReplica(c *call) error { return c.answer(c.caller.Cluster().Hash(c.ctx)) }

func recountReplica(c *call) error { return c.answer(c.caller.Cluster().Recount(c.ctx)) }

func usage(c *call) error { return c.answer(c.caller.Cluster().Usage(c.ctx)) }
