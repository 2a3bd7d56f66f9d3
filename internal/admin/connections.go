package admin

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/observe"
)

// Connections is the clients of all the nodes.
type Connections struct{ *Caller }

// Connections lists and closes them.
func (c *Caller) Connections() Connections { return Connections{c} }

// These are as in package observe.
type (
	Connection      = observe.Connection
	ConnectionQuery = observe.ConnectionQuery
	ConnectionPage  = observe.ConnectionPage
)

// List is the first page of all the connections.
func (c Connections) List(ctx context.Context) (ConnectionPage, error) {
	return c.Find(ctx, ConnectionQuery{})
}

// Find is a page of the connections that match. One may hold anybody's queues, so the caller must be
// able to view them all.
func (c Connections) Find(ctx context.Context, query ConnectionQuery) (ConnectionPage, error) {
	if err := c.require(ctx, access.View, access.Everything); err != nil {
		return ConnectionPage{}, err
	}
	return c.observer.Connections(ctx, query)
}

// Close ends a connection on any node, and returns what it held. Its messages go back with no attempt
// spent, and its client is told why. Nothing keeps that client from connecting again.
func (c Connections) Close(ctx context.Context, id string) (closed Connection, err error) {
	if err := c.RequireAdmin(ctx); err != nil {
		return closed, err
	}
	target, err := c.observer.Connection(ctx, id) // once it is closed, its id says nothing of whose it was
	if err != nil {
		return closed, err
	}
	act := fsm.Act{Verb: "close", Subject: fsm.OnConnection, Target: id, Values: []fsm.Value{
		{Name: "user", Text: target.User}, {Name: "remote", Text: target.Remote}, {Name: "protocol", Text: target.Protocol}, {Name: "client", Text: target.Name},
	}}
	err = c.perform(ctx, act, func(act *fsm.Act) (err error) {
		// The request may have come by the connection that it closes.
		if closed, err = c.observer.Disconnect(context.WithoutCancel(ctx), id); err == nil {
			act.Counts = []fsm.Count{{Name: "unacked", N: int64(closed.Unacked)}, {Name: "blocked", N: int64(closed.BlockedPublishes)}}
		}
		return err
	})
	return closed, err
}
