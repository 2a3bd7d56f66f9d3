package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	connectionsTopic = "connections"
	disconnectTopic  = "disconnect"
	// MaxConnections is the most in one page.
	MaxConnections = 1000
	// pageBytes ends a page sooner, if its names are long.
	pageBytes = 2 << 20
	// shownSource bounds what is shown of the list that a consumer reads.
	shownSource = 1024
)

// Connection is a client of the native protocol, OpenWire or STOMP, with what it holds.
type Connection struct {
	ID string `json:"id"`
	explain.Client
	Since time.Time `json:"since"`
	// Consumers are those that hold the most, of ConsumerCount.
	ConsumerCount int        `json:"consumer_count"`
	Consumers     []Consumer `json:"consumers"`
	Unacked       int        `json:"unacked"`
	UnackedBytes  int64      `json:"unacked_bytes"`
	Permits       int        `json:"permits"`
	// BlockedPublishes wait for room, on the node.
	BlockedPublishes int   `json:"blocked_publishes"`
	BlockedBytes     int64 `json:"blocked_bytes"`
	// Temporaries are the first of TemporaryCount.
	TemporaryCount int         `json:"temporary_count"`
	Temporaries    []Temporary `json:"temporaries"`
}

// Consumer is one of a connection's.
type Consumer struct {
	// Queue is a queue, a subscription, or a list of patterns.
	Queue        string `json:"queue"`
	Browser      bool   `json:"browser,omitempty"`
	Unacked      int    `json:"unacked"`
	UnackedBytes int64  `json:"unacked_bytes"`
}

// Temporary is a queue or a topic that ends with its connection.
type Temporary struct {
	Name  string `json:"name"`
	Topic bool   `json:"topic,omitempty"`
}

// ConnectionQuery asks for a page of connections. Its zero value asks for the first page of all.
type ConnectionQuery struct {
	Node, User string
	// Queue is one that they consume.
	Queue string
	// After is the Next of the page before.
	After string
	// Limit is at most MaxConnections, which 0 stands for.
	Limit int
}

// ConnectionPage has connections by the name of their node, and then the oldest first.
type ConnectionPage struct {
	Connections []Connection `json:"connections"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
	// Total counts the connections of all the nodes that answered, whatever was asked for.
	Total int `json:"total"`
	// Silent has the nodes whose connections are missing.
	Silent []SilentNode `json:"silent"`
}

// Connections asks every node. It needs no leader.
func (o *Observer) Connections(ctx context.Context, query ConnectionQuery) (ConnectionPage, error) {
	if query.Limit < 0 || query.Limit > MaxConnections {
		return ConnectionPage{}, refusal.New(refusal.BadRequest, "a page cannot have %d connections; ask for 1 to %d, and then for the next", query.Limit, MaxConnections)
	}
	if _, err := broker.ParseConnectionID(query.After); query.After != "" && err != nil {
		return ConnectionPage{}, refusal.Invalid(err)
	}
	if query.Limit == 0 {
		query.Limit = MaxConnections
	}
	request, err := json.Marshal(query)
	if err != nil {
		return ConnectionPage{}, err
	}
	polled := poll[ConnectionPage](ctx, o, connectionsTopic, string(request))
	if query.Node != "" && !polled.includes(query.Node) {
		return ConnectionPage{}, refusal.New(refusal.NotFound, "there is no node %.200q; `sluice cluster status` shows those there are", query.Node)
	}
	page := ConnectionPage{Connections: []Connection{}, Silent: polled.silent}
	page.Silent = slices.DeleteFunc(page.Silent, func(n SilentNode) bool { return query.Node != "" && n.Node != query.Node })
	more := false
	for _, part := range polled.inOrder() {
		if page.Total += part.Total; !more {
			page.Connections = append(page.Connections, part.Connections...)
			more = part.Next != "" || len(page.Connections) > query.Limit
		}
	}
	if page.Connections = page.Connections[:min(len(page.Connections), query.Limit)]; more {
		page.Next = page.Connections[len(page.Connections)-1].ID
	}
	return page, nil
}

// ownConnections is this node's part of a page.
func (o *Observer) ownConnections(_ context.Context, request []byte) ([]byte, error) {
	var query ConnectionQuery
	if err := json.Unmarshal(request, &query); err != nil {
		return nil, err
	}
	page, node := ConnectionPage{Total: o.broker.Stats().Connections}, o.replica.Name()
	after, _ := broker.ParseConnectionID(query.After) // the asker has checked it, and none is the zero id
	if node < after.Node || query.Node != "" && query.Node != node {
		return json.Marshal(page)
	}
	room := pageBytes
	for stats := range o.broker.Connections(after, broker.ConnectionFilter{User: query.User, Queue: destination.Name(query.Queue)}) {
		if n := len(page.Connections); n > 0 && (n >= query.Limit || room <= 0) {
			page.Next = page.Connections[n-1].ID
			break
		}
		c := o.describeConnection(&stats)
		page.Connections, room = append(page.Connections, c), room-c.textBytes()
	}
	return json.Marshal(page)
}

func (o *Observer) describeConnection(s *broker.ConnectionStats) Connection {
	c := Connection{
		ID: s.ID.String(), Client: o.describeClient(s.Login), Since: time.Unix(0, s.Since).UTC(),
		ConsumerCount: s.Consumers, Consumers: []Consumer{}, Unacked: s.Unacked.Messages, UnackedBytes: s.Unacked.Bytes,
		Permits: s.Permits, BlockedPublishes: s.Blocked.Messages, BlockedBytes: s.Blocked.Bytes,
		TemporaryCount: s.TemporaryCount, Temporaries: []Temporary{},
	}
	for _, r := range s.Readings {
		c.Consumers = append(c.Consumers, Consumer{Queue: listOf(r.Sources), Browser: r.Browses, Unacked: r.Unacked.Messages, UnackedBytes: r.Unacked.Bytes})
	}
	for _, d := range s.Temporaries {
		c.Temporaries = append(c.Temporaries, Temporary{string(d.Name), d.Topic})
	}
	return c
}

func listOf(names []destination.Name) (list string) {
	for i, name := range names {
		switch {
		case len(list) > shownSource:
			return fmt.Sprintf("%s and %d more", list, len(names)-i)
		case i > 0:
			list += ","
		}
		list += string(name)
	}
	return list
}

func (c *Connection) textBytes() int {
	n := len(c.Name) + len(c.User)
	for _, consumer := range c.Consumers {
		n += len(consumer.Queue)
	}
	for _, t := range c.Temporaries {
		n += len(t.Name)
	}
	return n
}

// Connection describes one.
func (o *Observer) Connection(ctx context.Context, text string) (Connection, error) {
	id, err := broker.ParseConnectionID(text)
	if err != nil {
		return Connection{}, refusal.Invalid(err)
	}
	id.Serial--
	switch page, err := o.Connections(ctx, ConnectionQuery{Node: id.Node, After: id.String(), Limit: 1}); {
	case err != nil:
		return Connection{}, err
	case len(page.Silent) > 0:
		return Connection{}, refusal.NotNow(fmt.Sprintf("node %s %s; see `sluice cluster status`", id.Node, page.Silent[0].Why))
	case len(page.Connections) > 0 && page.Connections[0].ID == text:
		return page.Connections[0], nil
	}
	return Connection{}, noConnection(text)
}

func noConnection(id string) error {
	return refusal.New(refusal.NotFound, "there is no connection %.200q; `sluice connection list` shows those there are", id)
}

// Disconnect has a connection's node close it, and returns what it held. It needs no leader.
func (o *Observer) Disconnect(ctx context.Context, text string) (Connection, error) {
	id, err := broker.ParseConnectionID(text)
	if err != nil {
		return Connection{}, refusal.Invalid(err)
	}
	polled := poll[*Connection](ctx, o, disconnectTopic, text)
	if closed := polled.answers[id.Node]; closed != nil {
		return *closed, nil
	}
	if i := slices.IndexFunc(polled.silent, func(n SilentNode) bool { return n.Node == id.Node }); i >= 0 {
		return Connection{}, refusal.New(refusal.OutcomeUnknown, "node %s %s; `sluice connection list` shows whether %s is still open", id.Node, polled.silent[i].Why, id)
	}
	return Connection{}, noConnection(text)
}

// disconnectOwn returns nil unless the connection was this node's.
func (o *Observer) disconnectOwn(text string) *Connection {
	id, _ := broker.ParseConnectionID(text) // the zero id names none
	if held, found := o.broker.Disconnect(id); found {
		return new(o.describeConnection(&held))
	}
	return nil
}
