package gossip

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sluicemq/sluice/internal/network"
)

const (
	gossipInterval = 100 * time.Millisecond
	joinTimeout    = 2 * time.Second
	keyBytes       = 32
)

// Card is what a node says about itself. Its JSON must fit memberlist.MetaMaxSize.
type Card struct {
	ID       string `json:"id"`
	Boot     uint32 `json:"boot"`
	Name     string `json:"name"`
	PeerPort uint16 `json:"port"`
	Cluster  string `json:"cluster,omitempty"`
	Admitted bool   `json:"admitted,omitempty"`
	Expect   int    `json:"expect,omitempty"`
	// Started is the wall clock at this start, in milliseconds since the Unix epoch.
	Started int64 `json:"started"`
	// Clients is where clients reach it, as host:port. An empty host stands for that of its gossip.
	Clients []string `json:"clients,omitempty"`
}

// checkSize allows for what the card may yet gain, as memberlist panics at one that is too long.
func (c Card) checkSize() error {
	c.Cluster, c.Admitted = c.ID, true
	text, _ := json.Marshal(c) // strings and numbers cannot fail
	if excess := len(text) - memberlist.MetaMaxSize; excess > 0 {
		return fmt.Errorf("the node's name and client addresses are %d bytes too long to gossip; shorten them, or give fewer addresses", excess)
	}
	return nil
}

// Node is a node as last heard of.
type Node struct {
	Card
	Gossip netip.AddrPort
	Alive  bool
}

// Peer is the address of the node's peer link.
func (n Node) Peer() netip.AddrPort { return netip.AddrPortFrom(n.Gossip.Addr(), n.PeerPort) }

// ClientAddresses is Clients with every host filled in.
func (n Node) ClientAddresses() []string {
	addresses := slices.Clone(n.Clients)
	for i, address := range addresses {
		if port, bare := strings.CutPrefix(address, ":"); bare {
			addresses[i] = net.JoinHostPort(n.Gossip.Addr().String(), port)
		}
	}
	return addresses
}

// Config describes this node's part in gossip.
type Config struct {
	// Network is the machine's own if nil.
	Network network.Network
	Card    Card
	Bind    netip.AddrPort
	// Advertise is the host that others should dial. Empty means the bound address or,
	// if that is unspecified, a private address of this machine.
	Advertise string
	Secret    []byte
	// Hidden keeps the card from the others until Reveal.
	Hidden bool
	// Changed is called when the view changes. It must not block or call back.
	Changed func()
	Logger  *slog.Logger
}

// Pool is this node's view of the others.
type Pool struct {
	config  Config
	list    *memberlist.Memberlist
	name    string
	address netip.AddrPort
	joining sync.Map // of visits

	mu     sync.Mutex
	card   Card
	hidden bool
	nodes  map[string]Node // by id; the dead stay, as a partition may heal
	runs   map[string]Node // the living, but for this process, by memberlist's name for them
}

// Start binds the gossip port.
func Start(ctx context.Context, config Config) (*Pool, error) {
	if err := config.Card.checkSize(); err != nil {
		return nil, err
	}
	config.Network = network.OrSystem(config.Network)
	p := &Pool{
		config: config, card: config.Card, hidden: config.Hidden, nodes: map[string]Node{}, runs: map[string]Node{},
		name: fmt.Sprintf("%s.%d.%.6s", config.Card.ID, config.Card.Boot, rand.Text()),
	}
	key, err := hkdf.Key(sha256.New, config.Secret, nil, "sluice gossip", keyBytes)
	if err != nil {
		return nil, err
	}
	ip, err := advertised(ctx, config.Network, config.Advertise, config.Bind.Addr())
	if err != nil {
		return nil, err
	}
	settings := memberlist.DefaultLANConfig()
	settings.Logger = slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug)
	sockets, err := listen(config.Network, config.Bind, config.Logger)
	if err != nil {
		return nil, fmt.Errorf("gossip port: %w", err)
	}
	p.address = netip.AddrPortFrom(ip.Unmap().WithZone(""), sockets.port())
	p.nodes[p.card.ID] = Node{Card: p.card, Gossip: p.address, Alive: true}
	settings.Name = p.name
	settings.Transport = transport{sockets, p}
	settings.BindAddr, settings.BindPort = config.Bind.Addr().String(), int(sockets.port())
	settings.AdvertiseAddr, settings.AdvertisePort = p.address.Addr().String(), settings.BindPort
	settings.Label, settings.SecretKey = "sluice", key
	settings.GossipInterval, settings.TCPTimeout = gossipInterval, joinTimeout
	settings.EnableCompression = false
	settings.Delegate, settings.Events = delegate{p}, delegate{p}
	if p.list, err = memberlist.Create(settings); err != nil {
		sockets.close()
		return nil, fmt.Errorf("gossip: %w; set the advertised address", err)
	}
	return p, nil
}

// Address is where others reach this node's gossip.
func (p *Pool) Address() netip.AddrPort { return p.address }

// Node looks a node up by id.
func (p *Pool) Node(id string) (Node, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	node, known := p.nodes[id]
	return node, known
}

// Alive lists the nodes believed to be running, this one too, in order of id.
func (p *Pool) Alive() []Node {
	p.mu.Lock()
	nodes := slices.Collect(maps.Values(p.nodes))
	p.mu.Unlock()
	nodes = slices.DeleteFunc(nodes, func(n Node) bool { return !n.Alive })
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

// Announce spreads the node's standing in its cluster, if that has changed.
func (p *Pool) Announce(cluster string, admitted bool) {
	p.mu.Lock()
	changed := p.card.Cluster != cluster || p.card.Admitted != admitted
	p.card.Cluster, p.card.Admitted = cluster, admitted
	p.nodes[p.card.ID] = Node{Card: p.card, Gossip: p.address, Alive: true}
	p.mu.Unlock()
	if changed {
		_ = p.list.UpdateNode(time.Nanosecond) // its only error says that we did not wait for the broadcast
	}
}

// Reveal shows a card that was hidden. Gossip may lose it, so the caller joins again.
func (p *Pool) Reveal() {
	p.mu.Lock()
	p.hidden = false
	p.mu.Unlock()
	_ = p.list.UpdateNode(time.Nanosecond) // as in Announce
}

// Twins lists the other processes that are believed to be running under this node's id. Most are
// its own earlier starts, whose death has yet to be noticed.
func (p *Pool) Twins() []Node {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(p.runsOf(p.card.ID), func(run Node) bool { return run.Gossip == p.address })
}

func (p *Pool) runsOf(id string) []Node {
	return slices.DeleteFunc(slices.Collect(maps.Values(p.runs)), func(run Node) bool { return run.ID != id })
}

// Close stops gossiping. The others notice by themselves.
func (p *Pool) Close() error { return p.list.Shutdown() }

// note runs under memberlist's lock, so it copies what it needs and never calls back.
func (p *Pool) note(member *memberlist.Node, alive bool) {
	node := Node{Alive: alive}
	ip, valid := netip.AddrFromSlice(member.Addr)
	if json.Unmarshal(member.Meta, &node.Card) != nil || !valid || member.Name == p.name {
		return
	}
	node.Gossip = netip.AddrPortFrom(ip.Unmap(), member.Port)
	p.mu.Lock()
	if p.runs[member.Name] = node; !alive {
		delete(p.runs, member.Name)
	}
	// A directory put back from a copy counts its starts again, so the dead never outrank the living.
	if living := p.runsOf(node.ID); len(living) > 0 {
		node = slices.MaxFunc(living, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Boot, b.Boot), cmp.Compare(a.Started, b.Started)) })
	} else if old := p.nodes[node.ID]; old.Boot > node.Boot {
		node.Card, node.Gossip = old.Card, old.Gossip
	}
	if node.ID != p.card.ID {
		p.nodes[node.ID] = node
	}
	p.mu.Unlock()
	p.config.Changed()
}

type delegate struct{ pool *Pool }

func (d delegate) NodeMeta(int) []byte {
	d.pool.mu.Lock()
	defer d.pool.mu.Unlock()
	if d.pool.hidden {
		return nil
	}
	text, _ := json.Marshal(d.pool.card) // strings and numbers cannot fail
	return text
}

func (d delegate) NotifyJoin(member *memberlist.Node)   { d.pool.note(member, true) }
func (d delegate) NotifyUpdate(member *memberlist.Node) { d.pool.note(member, true) }
func (d delegate) NotifyLeave(member *memberlist.Node)  { d.pool.note(member, false) }
func (delegate) NotifyMsg([]byte)                       {}
func (delegate) GetBroadcasts(_, _ int) [][]byte        { return nil }
func (delegate) LocalState(bool) []byte                 { return nil }
func (delegate) MergeRemoteState([]byte, bool)          {}
