package presence

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
)

// givenUpAfter is how long a node may be silent before its parties count as gone. One that is cut off ends its
// sessions after as long.
const givenUpAfter = 5 * time.Second

// Mirror is a copy of the cluster's parties, for one goroutine.
type Mirror struct {
	directory  *Directory
	nodes      map[string]*mirrored
	byIdentity map[identity]*Party

	consumers, producers Tally
}

// mirrored is one node's part. Its parties include those that have moved to another node since.
type mirrored struct {
	position
	heard   time.Time
	parties map[uint64]*Party
}

// identity stays the same when a client fails over.
type identity struct {
	user               string
	id                 jmsmodel.MemberID
	consumer, producer bool
}

func (p *Party) identity() identity {
	switch {
	case p.Consumer != nil:
		return identity{user: p.User, id: p.Consumer.ID, consumer: true}
	case p.Producer != nil:
		return identity{user: p.User, id: p.Producer.ID, producer: true}
	}
	return identity{user: p.User, id: jmsmodel.MemberID{Connection: p.Client.Connection}}
}

// Mirror returns an empty one.
func (d *Directory) Mirror() *Mirror {
	return &Mirror{directory: d, nodes: map[string]*mirrored{}, byIdentity: map[identity]*Party{}}
}

// Parties lists them all, the oldest first.
func (m *Mirror) Parties() []*Party { return slices.SortedFunc(maps.Values(m.byIdentity), olderFirst) }

func olderFirst(a, b *Party) int {
	return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.Serial, b.Serial))
}

// Peers counts the consumers of a consumer's destination, or the producers of a producer's.
func (m *Mirror) Peers(p *Party) int { return m.tallyOf(p).Of(p.Destination().Targets()...) }

func (m *Mirror) tallyOf(p *Party) *Tally {
	if p.Consumer != nil {
		return &m.consumers
	}
	return &m.producers
}

// nodeChange is a change, and the node that it is of.
type nodeChange struct {
	change
	node *mirrored
}

// Refresh asks the nodes, and calls tell after each arrival and departure, in the order of their clocks.
func (m *Mirror) Refresh(ctx context.Context, tell func(p *Party, left bool)) {
	changes := m.gather(ctx)
	slices.SortStableFunc(changes, func(a, b nodeChange) int { return cmp.Compare(a.At, b.At) })
	for _, c := range changes {
		if c.Party != nil {
			m.arrive(c.node, c.Party, tell)
		} else if p := c.node.parties[c.Left]; p != nil {
			delete(c.node.parties, c.Left)
			m.leave(p, tell)
		}
	}
}

func (m *Mirror) gather(ctx context.Context) (changes []nodeChange) {
	positions := map[string]position{}
	for name, node := range m.nodes {
		positions[name] = node.position
	}
	var lost []string
	for name, u := range ask[update](ctx, m.directory.replica, changesTopic, positions) {
		if node := m.nodes[name]; u.Lost || node == nil {
			lost = append(lost, name)
		} else {
			changes = node.advance(changes, u)
		}
	}
	if len(lost) > 0 {
		for name, list := range m.directory.list(ctx, pageRequest{Follow: true}) {
			if slices.Contains(lost, name) {
				changes = m.relist(changes, name, list)
			}
		}
	}
	for name, node := range m.nodes {
		if time.Since(node.heard) > givenUpAfter {
			changes = node.dropAllBut(changes, nil)
			delete(m.nodes, name)
		}
	}
	return changes
}

// advance keeps a node's changes in their order, even if its clock has gone back.
func (n *mirrored) advance(changes []nodeChange, u update) []nodeChange {
	n.position, n.heard = u.position, time.Now()
	var latest int64
	for _, c := range u.Changes {
		latest = max(latest, c.At)
		c.At = latest
		changes = append(changes, nodeChange{c, n})
	}
	return changes
}

// relist appends the changes that turn what is known of a node into a fresh list.
func (m *Mirror) relist(changes []nodeChange, name string, list page) []nodeChange {
	node := m.nodes[name]
	if node != nil && node.Run != list.Run {
		changes, node = node.dropAllBut(changes, nil), nil
	}
	if node == nil {
		node = &mirrored{parties: map[uint64]*Party{}}
		m.nodes[name] = node
	}
	arrivals, listed := make([]change, len(list.Parties)), map[uint64]bool{}
	for i, p := range list.Parties {
		arrivals[i], listed[p.Serial] = change{Party: p, At: p.Since}, true
	}
	return node.advance(node.dropAllBut(changes, listed), update{position: list.position, Changes: arrivals})
}

// dropAllBut has the latest leave first, so that a connection outlasts its consumers and producers.
func (n *mirrored) dropAllBut(changes []nodeChange, kept map[uint64]bool) []nodeChange {
	for _, serial := range slices.Backward(slices.Sorted(maps.Keys(n.parties))) {
		if !kept[serial] {
			changes = append(changes, nodeChange{change{Left: serial}, n})
		}
	}
	return changes
}

// arrive has a client that fails over leave its old node first. That node may say so much later, or never, and a
// departure after the arrival would look like the end of the client.
func (m *Mirror) arrive(node *mirrored, p *Party, tell func(*Party, bool)) {
	if node.parties[p.Serial] != nil {
		return
	}
	node.parties[p.Serial] = p
	if old := m.byIdentity[p.identity()]; old != nil {
		if old.Since > p.Since+int64(givenUpAfter) { // p is the stale one, by more than clocks differ
			return
		}
		m.leave(old, tell)
	}
	m.byIdentity[p.identity()] = p
	m.tallyOf(p).Add(p.Destination(), 1)
	tell(p, false)
}

func (m *Mirror) leave(p *Party, tell func(*Party, bool)) {
	if m.byIdentity[p.identity()] == p {
		delete(m.byIdentity, p.identity())
		m.tallyOf(p).Add(p.Destination(), -1)
		tell(p, true)
	}
}
