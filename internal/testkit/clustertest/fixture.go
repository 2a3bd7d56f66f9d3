package clustertest

import (
	"context"
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

// maxBlocks bounds the notices that wait in Fixture.Blocks. Further ones are dropped.
const maxBlocks = 1000

var full = flag.Bool("full", false, "run the scenarios at full size")

// Size picks a scenario's size by the flags -short and -full.
func Size[V any](short, usual, fullSize V) V {
	if *full {
		return fullSize
	}
	return testkit.Size(short, usual)
}

// Fixture is a test with a client of a cluster, and a queue. Its methods end the test if they fail.
// Those that return a Fixture return a copy.
type Fixture struct {
	*testing.T
	// Ctx ends with the test, or when the test has taken too long.
	Ctx     context.Context
	Cluster *sluicetest.Cluster
	Client  *client.Client
	Queue   string
	// Blocks has the causes that Client was told for its publishes' waits.
	Blocks chan *client.Error
}

// OneNode starts a node in memory, for a test inside testkit.FakeTime.
func OneNode(t *testing.T, options ...sluicetest.Option) Fixture {
	t.Helper()
	return ThreeNodes(t, append(options, sluicetest.Nodes(1))...)
}

// ThreeNodes is OneNode for a test of what nodes do together. It costs several times as much.
func ThreeNodes(t *testing.T, options ...sluicetest.Option) Fixture {
	t.Helper()
	return New(t, sluicetest.New(t, append(options, sluicetest.InMemory())...))
}

// OnSockets runs the test beside others, with three nodes on real sockets and disks and the real
// clock. Use it to strike while work is under way: on fake time, all is done before a sleep ends.
func OnSockets(t *testing.T, options ...sluicetest.Option) Fixture {
	t.Helper()
	t.Parallel()
	return New(t, sluicetest.New(t, options...))
}

// New connects to any cluster.
func New(t *testing.T, cluster *sluicetest.Cluster) Fixture {
	t.Helper()
	// A wait that runs out of patience says more than a context that ends.
	ctx, cancel := context.WithTimeout(t.Context(), Size(2*testkit.Patience, 2*testkit.Patience, time.Hour))
	t.Cleanup(cancel)
	return Fixture{T: t, Ctx: ctx, Cluster: cluster, Queue: "q"}.Dial(cluster.Addr())
}

// Dial returns the fixture with a new client, which keeps to the servers and is closed when the test ends.
func (f Fixture) Dial(servers string, options ...client.DialOption) Fixture {
	f.Helper()
	blocks := make(chan *client.Error, maxBlocks)
	c, err := client.Dial(f.Ctx, servers, append([]client.DialOption{
		client.Dialer(f.Cluster.DialContext), client.NoDiscovery(),
		client.OnBlocked(func(_ string, cause *client.Error) { testkit.Offer(blocks, cause) }),
	}, options...)...)
	f.Must(err)
	f.Cleanup(func() { c.Close() })
	f.Client, f.Blocks = c, blocks
	return f
}

// Via is Dial to one node alone. The first is 0, and the numbers wrap round.
func (f Fixture) Via(node int, options ...client.DialOption) Fixture {
	f.Helper()
	addrs := f.Cluster.Addrs()
	return f.Dial(addrs[node%len(addrs)], options...)
}

// On returns the fixture with another queue.
func (f Fixture) On(queue string) Fixture {
	f.Queue = queue
	return f
}

// At is On for a queue whose name continues this one's.
func (f Fixture) At(suffix string) Fixture { return f.On(f.Queue + suffix) }

// Must ends the test if err is not nil.
func (f Fixture) Must(err error) {
	f.Helper()
	testkit.Must(f, err)
}

// Refused ends the test unless err has the given code and names the given limit.
func (f Fixture) Refused(err error, code, limit string) {
	f.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != code || refusal.Limit != limit {
		f.Fatalf("got %#v; want %s with the limit %q", err, code, limit)
	}
}
