package sluicetest

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/network"
	"github.com/sluicemq/sluice/internal/node"
)

// Node is one member of a cluster. It keeps its data and its addresses across restarts.
type Node struct {
	cluster   *Cluster
	name, dir string
	files     vfs.FS
	network   network.Network
	// addrs has an address for each protocol, by name.
	addrs map[string]netip.AddrPort
	// live is nil while the node is stopped.
	live atomic.Pointer[node.Node]
}

func (c *Cluster) addNode(name string) error {
	on, addrs, err := c.site.place(len(node.Protocols()))
	if err != nil {
		return fmt.Errorf("reserving a port for %s: %w", name, err)
	}
	n := &Node{cluster: c, name: name, dir: filepath.Join(c.dir, name), files: c.options.newFiles(), network: on, addrs: map[string]netip.AddrPort{}}
	for i, p := range node.Protocols() {
		n.addrs[p.Name] = addrs[i]
	}
	c.nodes = append(c.nodes, n)
	return nil
}

func (n *Node) start() error {
	c := n.cluster
	var join []string
	for _, peer := range c.running() {
		join = append(join, peer.GossipAddr())
	}
	numbers := map[string]int{}
	for protocol, addr := range n.addrs {
		numbers[protocol] = int(addr.Port())
	}
	started, err := node.Start(node.Config{
		Ports: numbers,
		Broker: broker.Config{
			MemoryLimit: c.options.memoryLimit,
			MaxMessage:  c.options.maxMessage,
		},
		Cluster: cluster.Config{
			Name:     n.name,
			Dir:      n.dir,
			Files:    n.files,
			Network:  n.network,
			Bind:     n.addrs[node.Client].Addr(),
			Join:     join,
			Expect:   len(c.nodes),
			Secret:   c.secret,
			LogStore: c.options.logStore,
			Logger:   c.options.logger.With("name", n.name),
		},
	})
	if err != nil {
		return err
	}
	n.live.Store(started)
	return nil
}

func (c *Cluster) running() (running []*node.Node) {
	for _, n := range c.nodes {
		if live := n.live.Load(); live != nil {
			running = append(running, live)
		}
	}
	return running
}

func (n *Node) leads() bool {
	live := n.live.Load()
	if live == nil {
		return false
	}
	leader, _ := live.Leader()
	return leader == n.name && live.Ready() == nil
}

// Name is the node's name in the cluster's status.
func (n *Node) Name() string { return n.name }

// Addr is the node's client address.
func (n *Node) Addr() string { return n.AddrOf(node.Client) }

// URL is the base of the node's HTTP API.
func (n *Node) URL() string { return "http://" + n.AddrOf(node.HTTP) }

// AddrOf is the node's address for a protocol, named as in its port flag: "http" for --http-port.
func (n *Node) AddrOf(protocol string) string {
	addr, ok := n.addrs[protocol]
	if !ok {
		n.cluster.must(fmt.Errorf("there is no protocol %q; use the name in its port flag, such as http", protocol))
	}
	return addr.String()
}

// Dial returns a client that knows only this node. It is closed with the cluster.
func (n *Node) Dial(opts ...client.DialOption) *client.Client {
	return n.cluster.dial(n.Addr(), append([]client.DialOption{client.NoDiscovery()}, opts...))
}

// Stop stops the node as SIGTERM would: its clients move on and it hands over leadership.
func (n *Node) Stop() {
	if live := n.live.Swap(nil); live != nil {
		n.cluster.must(live.Close())
	}
}

// Kill stops the node as a crash would.
func (n *Node) Kill() {
	if live := n.live.Swap(nil); live != nil {
		live.Kill()
	}
}

// Restart kills the node if it runs, and starts it again. If a majority then runs, it waits
// until they are all ready.
func (n *Node) Restart() {
	n.Kill()
	n.cluster.must(n.cluster.startNodes([]*Node{n}))
}
