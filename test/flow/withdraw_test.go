package flow

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// acceptAsNode makes a peer of the other side, for an order of events that a node shows only by chance.
func (f fixture) acceptAsNode(listener net.Listener) *peer {
	f.Helper()
	conn, err := listener.Accept()
	f.ok(err)
	node := f.peerOn(conn)
	node.expect(new(wire.Hello))
	const roomy = 1 << 20
	node.send(&wire.Welcome{Version: 1, Heartbeat: time.Minute, Window: roomy, MaxMessage: roomy, MaxFrame: roomy, MaxRequests: roomy})
	return node
}

// A node ignores a cancel while the publish is in the log, from where it may come back blocked.
func TestAClientCancelsAgainWhatIsBlockedAfterItsCancel(t *testing.T) {
	f := onShared(t, "")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.ok(err)
	defer listener.Close()
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	outcome := make(chan error, 1)
	go func() {
		c, err := client.Dial(f.ctx, listener.Addr().String())
		if err == nil {
			f.Cleanup(func() { c.Close() })
			_, err = c.Publish(ctx, f.queue, nil)
		}
		outcome <- err
	}()

	node := f.acceptAsNode(listener)
	var publish wire.Publish
	node.expect(&publish)
	cancel()
	node.expect(new(wire.Cancel))
	node.send(&wire.Blocked{ID: publish.ID, Refusal: wire.Refusal{Code: refusal.QueueFull}})
	var again wire.Cancel
	node.expect(&again)
	equal(f, "the request cancelled", again.ID, publish.ID)
	node.send(&wire.Reply{ID: publish.ID, Refusal: wire.Refusal{Code: refusal.Canceled}})
	equal(f, "the publish was cancelled", errors.Is(receive(f, outcome), context.Canceled), true)
}
