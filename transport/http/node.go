package http

type statusDocument struct {
	Status string `json:"status"`
}

func health(c *call) error { return c.answer(statusDocument{"alive"}, c.node.Err()) }

func readiness(c *call) error { return c.answer(statusDocument{"ready"}, c.node.Broker().Ready()) }

func clusterStatus(c *call) error { return c.answer(c.caller.ClusterStatus(c.ctx)) }

func removeNode(c *call) error { return c.done(c.caller.RemoveNode(c.ctx, c.name())) }

func transferLeader(c *call) error { return c.done(c.caller.TransferLeader(c.ctx, c.query.Get("to"))) }

func hashReplica(c *call) error { return c.answer(c.caller.Hash(c.ctx)) }

func recountReplica(c *call) error { return c.answer(c.caller.Recount(c.ctx)) }

func usage(c *call) error { return c.answer(c.caller.Usage(c.ctx)) }
