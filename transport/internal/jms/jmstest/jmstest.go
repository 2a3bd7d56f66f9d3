// Package jmstest serves a protocol from a real broker, for that protocol's own tests. They
// cannot use sluicetest, which imports them.
package jmstest

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/network"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/special"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms"
)

// lastTimeout is longer than any timeout that outlives a node. The clock of a bubble stops when
// its test returns, so those would never end.
const lastTimeout = time.Minute

var loopback = netip.MustParseAddr("127.0.0.1")

// MaxMessage is the broker's bound on a body.
const MaxMessage = 256 << 10

// Setup is how a test's node is served.
type Setup struct {
	NewServer func(*broker.Broker, *special.Destinations, *slog.Logger) *jms.Server
	// Policy is in YAML.
	Policy string
	// Timeout, unless 0, replaces the server's.
	Timeout time.Duration
}

// OnFakeTime runs test beside others, with a node whose network and files are in memory.
func (s Setup) OnFakeTime(t *testing.T, test func(*testing.T, *Node)) {
	testkit.FakeTime(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(lastTimeout) })
		test(t, s.start(t, cluster.Config{Dir: "/n1", Files: vfs.NewMem(), Network: new(memnet.Fabric).Host(loopback)}))
	})
}

// OnSockets lets the test run beside others, and starts a node on the machine's own network and files.
func (s Setup) OnSockets(t *testing.T) *Node {
	t.Parallel()
	return s.start(t, cluster.Config{Dir: t.TempDir(), Network: network.System{}})
}

// Node is a cluster of one.
type Node struct {
	Broker *broker.Broker

	t       *testing.T
	parts   *core.Core
	caller  *admin.Caller
	network network.Network
	addr    string
}

func (s Setup) start(t *testing.T, config cluster.Config) *Node {
	config.Name, config.Bind, config.Expect = "n1", loopback, 1
	config.Secret, config.Logger = []byte(strings.Repeat("s", 32)), slog.New(slog.DiscardHandler)
	parts, err := core.Open(core.Config{Broker: broker.Config{MaxMessage: MaxMessage, MemoryLimit: 16 << 20}, Cluster: config})
	testkit.Must(t, err)
	t.Cleanup(parts.Kill)
	n := &Node{Broker: parts.Broker, t: t, parts: parts, network: config.Network}
	testkit.Until(t, "the broker is ready", func() bool { return n.Broker.Ready() == nil })

	n.caller, err = parts.Admin.As(t.Context(), auth.Login{})
	testkit.Must(t, err)
	n.ChangePolicy(s.Policy)

	listener, err := n.network.Listen(netip.AddrPortFrom(loopback, 0))
	testkit.Must(t, err)
	server := s.NewServer(n.Broker, parts.Special, config.Logger)
	n.addr, server.Timeout = listener.Addr().String(), cmp.Or(s.Timeout, server.Timeout)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		testkit.Must(t, server.Close())
		testkit.Must(t, <-served)
	})
	return n
}

// Dial connects to the server.
func (n *Node) Dial() net.Conn {
	conn, err := n.network.DialContext(n.t.Context(), "tcp", n.addr)
	testkit.Must(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	testkit.Must(n.t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return conn
}

// Publish sends a message as a native client would.
func (n *Node) Publish(m message.Message) {
	_, err := n.caller.Publish(n.t.Context(), m)
	testkit.Must(n.t, err)
}

// Password is that of every user.
const Password = "a password for tests"

// Restrict has the node ask for logins from now on, and gives it a user with these rights.
func (n *Node) Restrict(user string, rights access.Rights) {
	testkit.Must(n.t, n.caller.Users().Set(n.t.Context(), admin.UserInfo{Name: "root", Rights: access.All()}, Password))
	var err error
	n.caller, err = n.parts.Admin.As(n.t.Context(), auth.Login{User: "root", Password: Password})
	testkit.Must(n.t, err)
	testkit.Must(n.t, n.caller.Users().Set(n.t.Context(), admin.UserInfo{Name: user, Rights: rights}, Password))
}

// Subscribe makes a durable subscription as a native client would, and leaves it.
func (n *Node) Subscribe(durable string, topics destination.Name) {
	s, err := n.Broker.Connect(n.t.Context(), auth.Login{})
	testkit.Must(n.t, err)
	defer s.Close()
	s.Consume(1, 1, broker.Subscription{Source: topics, Topic: true, Durable: durable})
	_, err = s.Events(n.t.Context(), nil)
	testkit.Must(n.t, err)
}

// Caller makes an operator's requests.
func (n *Node) Caller() *admin.Caller { return n.caller }

// Queue describes a queue, which is empty if it does not exist.
func (n *Node) Queue(name string) admin.QueueInfo {
	info, _ := n.caller.Queues().Get(n.t.Context(), name)
	return info
}

// Explain says how a queue is doing.
func (n *Node) Explain(name string) explain.Report {
	report, err := n.caller.Queues().Explain(n.t.Context(), name)
	testkit.Must(n.t, err)
	return report
}

// ChangePolicy lays a policy over the one that the node has.
func (n *Node) ChangePolicy(yaml string) {
	document, err := policy.Parse([]byte(yaml))
	testkit.Must(n.t, err)
	_, err = n.caller.Policy().Change(n.t.Context(), policy.Change{Set: *document}, false)
	testkit.Must(n.t, err)
}
