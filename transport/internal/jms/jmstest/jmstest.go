// Package jmstest serves a protocol from a real broker, for that protocol's own tests. They
// cannot use sluicetest, which imports them.
package jmstest

import (
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/transport/internal/jms"
)

// patience bounds every wait. It is long because a busy machine must not fail a test.
const patience = time.Minute

// MaxMessage is the broker's bound on a body.
const MaxMessage = 256 << 10

// Node is a cluster of one.
type Node struct {
	Broker *broker.Broker
	Server *jms.Server
	t      testing.TB
	caller *admin.Caller
	addr   string
}

// Start opens a broker with a policy, and serves it with the timeout.
func Start(t testing.TB, newServer func(*broker.Broker, *slog.Logger) *jms.Server, yaml string, timeout time.Duration) *Node {
	logger := slog.New(slog.DiscardHandler)
	parts, err := core.Open(core.Config{Broker: broker.Config{MaxMessage: MaxMessage, MemoryLimit: 16 << 20}, Cluster: cluster.Config{
		Name: "n1", Dir: t.TempDir(), Bind: netip.MustParseAddr("127.0.0.1"), Expect: 1,
		Secret: []byte(strings.Repeat("s", 32)), Logger: logger,
	}})
	Must(t, err)
	t.Cleanup(parts.Kill)
	b := parts.Broker
	n := &Node{Broker: b, Server: newServer(b, logger), t: t}
	Eventually(t, "the broker is ready", func() bool { return b.Ready() == nil })

	n.caller, err = parts.Admin.As(t.Context(), auth.Login{})
	Must(t, err)
	n.ChangePolicy(yaml)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	n.addr, n.Server.Timeout = listener.Addr().String(), timeout
	served := make(chan error)
	go func() { served <- n.Server.Serve(listener) }()
	t.Cleanup(func() {
		Must(t, n.Server.Close())
		Must(t, <-served)
	})
	return n
}

// Dial connects to the server.
func (n *Node) Dial() net.Conn {
	conn, err := net.Dial("tcp", n.addr)
	Must(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	Must(n.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// Publish sends a message as a native client would.
func (n *Node) Publish(m message.Message) {
	_, err := n.caller.Publish(n.t.Context(), m)
	Must(n.t, err)
}

// Queue describes a queue, which is empty if it does not exist.
func (n *Node) Queue(name string) admin.QueueInfo {
	info, _ := n.caller.Queue(n.t.Context(), name)
	return info
}

// Explain says how a queue is doing.
func (n *Node) Explain(name string) explain.Report {
	report, err := n.caller.Explain(n.t.Context(), name)
	Must(n.t, err)
	return report
}

// ChangePolicy lays a policy over the one that the node has.
func (n *Node) ChangePolicy(yaml string) {
	document, err := policy.Parse([]byte(yaml))
	Must(n.t, err)
	_, err = n.caller.ChangePolicy(n.t.Context(), policy.Change{Set: *document}, false)
	Must(n.t, err)
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
