package http

import (
	"errors"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe"
)

var connectionQuery = []string{"node", "user", "queue", "after", "limit"}

func listConnections(c *call) error {
	q := c.query
	for _, name := range connectionQuery {
		if q.Has(name) && q.Get(name) == "" {
			q.fail(name, errors.New("it is empty; give it a value, or leave it out"))
		}
	}
	limit := q.integer("limit", observe.MaxConnections, 1, observe.MaxConnections)
	if q.err != nil {
		return q.err
	}
	page, err := c.caller.Connections().Find(c.ctx, admin.ConnectionQuery{
		Node: q.Get("node"), User: q.Get("user"), Queue: q.Get("queue"), After: q.Get("after"), Limit: int(limit),
	})
	if page.Next != "" {
		c.linkNext("after", page.Next)
	}
	return c.answer(page, err)
}

func closeConnection(c *call) error {
	return c.answer(c.caller.Connections().Close(c.ctx, c.request.PathValue("id")))
}
