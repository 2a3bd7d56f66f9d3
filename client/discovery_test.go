package client_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

// dialOne returns f with a client that is given only the first node, and has had time to hear of the others.
func dialOne(f fixture, query string, options ...client.DialOption) fixture {
	f.Helper()
	options = slices.Concat([]client.DialOption{client.Dialer(f.Cluster.DialContext), client.GiveUpAfter(10 * time.Second)}, options)
	c, err := client.Dial(f.Ctx, f.Cluster.Addrs()[0]+query, options...)
	f.Must(err)
	f.Cleanup(func() { c.Close() })
	f.Client = c
	f.Publish("0")
	return f
}

// redirect has every address but the first node's lead to elsewhere.
func redirect(f fixture, elsewhere func(context.Context) (net.Conn, error)) client.DialOption {
	return client.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == f.Cluster.Addrs()[0] {
			return f.Cluster.DialContext(ctx, network, address)
		}
		return elsewhere(ctx)
	})
}

func TestAClientGivenOneNodeOutlivesIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := dialOne(setUpOnThree(t, "plain"), "")
		f.Cluster.Nodes()[0].Kill()
		f.Publish("1")
		counting(f, 0, f.Take(2))
	})
}

func TestDiscoveryCanBeTurnedOff(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUpOnThree(t, "plain")
		pinned := []fixture{dialOne(f, "?discover=false"), dialOne(f, "", client.NoDiscovery())}
		f.Cluster.Nodes()[0].Kill()
		for _, f := range pinned {
			if _, err := f.Client.TryAcquire(f.Ctx, "smtp", 1); !errors.Is(err, client.ErrUnavailable) {
				t.Errorf("got %v, want no node reached", err)
			}
		}
	})
}

func TestLearnedAddressesOutOfReachDelayNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUpOnThree(t, "plain")
		f = dialOne(f, "", redirect(f, func(ctx context.Context) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}))
		f.Cluster.Nodes()[0].Restart()
		began := time.Now()
		f.Publish("1")
		if took := time.Since(began); took > time.Second {
			t.Errorf("the publish took %v of fake time", took)
		}
	})
}

// wiretap keeps what a client writes.
type wiretap struct {
	net.Conn
	heard chan<- string
}

func (w wiretap) Write(p []byte) (int, error) {
	w.heard <- string(p)
	return w.Conn.Write(p)
}

func TestAnotherClusterAtALearnedAddressGetsNoLogin(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, other := setUpOnThree(t, "plain"), sluicetest.New(t, sluicetest.InMemory(), sluicetest.Nodes(1))
		heard := make(chan string, 10_000)
		f = dialOne(f, "", redirect(f, func(ctx context.Context) (net.Conn, error) {
			conn, err := other.DialContext(ctx, "tcp", other.Addr())
			return wiretap{conn, heard}, err
		}))
		f.Cluster.Nodes()[0].Kill()
		_, err := f.Client.TryAcquire(f.Ctx, "smtp", 1)
		if !errors.Is(err, client.ErrUnavailable) || strings.Contains(err.Error(), f.Cluster.Addrs()[1]) {
			t.Errorf("got %v, want only the given node blamed", err)
		}
		if len(heard) == 0 {
			t.Fatal("no learned address was tried")
		}
		for range len(heard) {
			if sent := <-heard; !strings.HasSuffix(sent, "identify") {
				t.Fatalf("the other cluster was sent %q", sent)
			}
		}
	})
}

func TestAnotherClusterAtAGivenAddressIsReported(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, other := setUp(t, "plain"), sluicetest.New(t, sluicetest.InMemory(), sluicetest.Nodes(1))
		var answering atomic.Pointer[sluicetest.Cluster]
		answering.Store(f.Cluster)
		reports := make(chan error, 1)
		f = dialOne(f, "", client.OnError(func(err error) { reports <- err }), client.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return answering.Load().DialContext(ctx, network, answering.Load().Addr())
		}))
		answering.Store(other)
		f.Cluster.Nodes()[0].Kill()
		f.Publish("1")
		if err := testkit.Receive(t, reports); !strings.Contains(err.Error(), "another cluster") {
			t.Errorf("the client reports %v", err)
		}
	})
}
