package proc

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

// Cluster is a set of node processes that share a secret.
type Cluster struct {
	Nodes      []*Node
	SecretFile string

	t      testing.TB
	expect int
}

// New plans a cluster of the given size, whose nodes all get the flags. It starts nothing.
func New(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, expect: size, SecretFile: filepath.Join(t.TempDir(), "secret")}
	for range size {
		c.Add(flags...)
	}
	return c
}

// Start returns a running cluster whose nodes are all ready.
func Start(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := New(t, size, flags...)
	c.Start()
	return c
}

// Add plans one more node and does not start it.
func (c *Cluster) Add(flags ...string) *Node {
	c.t.Helper()
	n := &Node{
		Name:    fmt.Sprintf("n%d", len(c.Nodes)+1),
		IP:      FreshIP(c.t),
		Dir:     c.t.TempDir(),
		Flags:   slices.Clone(flags),
		cluster: c,
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Start starts the nodes that are not running, and waits until all are ready.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
	for _, n := range c.Nodes {
		n.WaitReady()
	}
}

// Kill is kill -9 of every running node.
func (c *Cluster) Kill() {
	for _, n := range c.Nodes {
		if n.Running() {
			n.Kill()
		}
	}
}

// Leader waits for a running node that takes itself for the leader.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	var leader *Node
	testkit.Eventually(c.t, func() error {
		for _, n := range c.Nodes {
			var status struct{ Leader string }
			if n.Running() && n.Get("/v1/cluster", &status) == nil && status.Leader == n.Name {
				leader = n
				return nil
			}
		}
		return errors.New("no node leads")
	})
	return leader
}

// Others lists every node but one.
func (c *Cluster) Others(except *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == except })
}

// Servers lists every node's address, as --server, --join and client.Dial take them.
func (c *Cluster) Servers() string {
	ips := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		ips[i] = n.IP
	}
	return strings.Join(ips, ",")
}

// Command is the command line, pointed at all nodes.
func (c *Cluster) Command(args ...string) Command {
	return Command{Args: args, Env: []string{"SLUICE_SERVER=" + c.Servers()}}
}

// Sluice runs the command line against all nodes, requires success and returns its output.
func (c *Cluster) Sluice(args ...string) string {
	c.t.Helper()
	return c.Command(args...).Output(c.t)
}
