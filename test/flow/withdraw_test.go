package flow

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/transport/wire"
)

// acceptAsNode makes a peer of the other side, for an order of events that a node shows only by chance.
func acceptAsNode(f fixture, listener net.Listener) *peer {
	f.Helper()
	conn, err := listener.Accept()
	f.Must(err)
	node := peerOn(f, conn)
	node.expect(new(wire.Hello))
	const roomy = 1 << 20
	node.send(&wire.Welcome{Version: 1, Heartbeat: time.Minute, Window: roomy, MaxMessage: roomy, MaxFrame: roomy, MaxRequests: roomy})
	return node
}

// A node ignores a cancel while the publish is in the log, from where it may come back blocked.
func TestAClientCancelsAgainWhatIsBlockedAfterItsCancel(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		address := netip.MustParseAddrPort("127.0.0.1:7400")
		host := new(memnet.Fabric).Host(address.Addr())
		listener, err := host.Listen(address)
		f.Must(err)
		defer listener.Close()
		ctx, cancel := context.WithCancel(f.Ctx)
		defer cancel()
		outcome := make(chan error, 1)
		go func() {
			c, err := client.Dial(f.Ctx, address.String(), client.Dialer(host.DialContext))
			if err == nil {
				f.Cleanup(func() { c.Close() })
				_, err = c.Publish(ctx, f.Queue, nil)
			}
			outcome <- err
		}()

		node := acceptAsNode(f, listener)
		var publish wire.Publish
		node.expect(&publish)
		cancel()
		node.expect(new(wire.Cancel))
		node.send(&wire.Blocked{ID: publish.ID, Refusal: wire.Refusal{Code: refusal.QueueFull}})
		var again wire.Cancel
		node.expect(&again)
		testkit.Equal(f, "the request cancelled", again.ID, publish.ID)
		node.send(&wire.Reply{ID: publish.ID, Refusal: wire.Refusal{Code: refusal.Canceled}})
		testkit.Equal(f, "the publish was cancelled", errors.Is(testkit.Receive(f, outcome), context.Canceled), true)
	})
}
