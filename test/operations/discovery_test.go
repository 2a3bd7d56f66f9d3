package operations

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/transport/wire"
)

// listen connects as a client that asks for the nodes, and returns a function that waits until it is told those.
func listen(t *testing.T, n *proc.Node) (await func(addresses ...string)) {
	conn, err := net.Dial("tcp", n.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	hello, frames := wire.NewBuffer(), wire.NewReader(conn)
	hello.Add(&wire.Hello{Version: wire.Version, Heartbeat: time.Minute, Discover: true})
	if _, err := conn.Write(hello.Bytes()); err != nil {
		t.Fatal(err)
	}
	return func(addresses ...string) {
		t.Helper()
		_ = conn.SetReadDeadline(time.Now().Add(testkit.Patience))
		slices.Sort(addresses)
		for told := new(wire.Nodes); !slices.Equal(slices.Sorted(slices.Values(told.Addresses)), addresses); {
			if _, err := frames.Next(); err != nil {
				t.Fatalf("the client was last told %v, want %v: %v", told.Addresses, addresses, err)
			}
			if op, err := frames.Load(); err != nil || op == wire.OpNodes && frames.Decode(told) != nil {
				t.Fatalf("a %q frame cannot be read: %v", op, err)
			}
		}
	}
}

func TestAClientHearsOfNodesThatJoinOrLeave(t *testing.T) {
	t.Parallel()
	cluster := proc.Start(t, 1)
	first := cluster.Nodes[0]
	await := listen(t, first)
	await(first.Addr())

	second := cluster.Add("--expect", "0")
	third := cluster.Add("--expect", "0", "--client-address", "n3.example.com:7400, [::1]:7420")
	cluster.Start()
	await(first.Addr(), second.Addr(), "n3.example.com:7400", "[::1]:7420")

	awaitMembers(t, first, 3, 0)
	first.Command("cluster", "remove", third.Name, "--force").Output(t)
	await(first.Addr(), second.Addr())
}

func TestAClientAddressThatCannotBeDialledIsRefused(t *testing.T) {
	t.Parallel()
	for address, remedy := range map[string]string{
		"n1": "use HOST:PORT", "0.0.0.0:7400": "use HOST:PORT", "sluice://n1:7400": "use HOST:PORT", "n1:0": "use HOST:PORT",
		strings.Repeat("a-long-name.example.com:7400,", 20) + "n1:7400": "give fewer addresses",
	} {
		result := sluice("serve", "--bind", proc.FreshIP(t), "--client-address", address).Run(t)
		if result.Status == 0 || !strings.Contains(result.Stderr, remedy) {
			t.Errorf("%.40s: exit status %d, and %s", address, result.Status, result.Stderr)
		}
	}
}
