package flow

import (
	"net"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/network"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/wire"
)

// dialPeer is a connection that does only what the test tells it to.
type peer struct {
	f      fixture
	conn   net.Conn
	reader *wire.Reader
	window int
}

// dialPeer connects with a heartbeat too slow to matter.
func dialPeer(f fixture, addr string) *peer { return peerWithHeartbeat(f, addr, time.Minute) }

func peerWithHeartbeat(f fixture, addr string, heartbeat time.Duration) *peer {
	f.Helper()
	conn, err := f.Cluster.DialContext(f.Ctx, "tcp", addr)
	f.Must(err)
	p := peerOn(f, conn)
	p.send(&wire.Hello{Version: 1, Heartbeat: heartbeat})
	var welcome wire.Welcome
	p.expect(&welcome)
	p.window = welcome.Window
	return p
}

// peerOn takes over conn until the test ends.
func peerOn(f fixture, conn net.Conn) *peer {
	f.Helper()
	f.Cleanup(func() { conn.Close() })
	deadline, _ := f.Ctx.Deadline()
	f.Must(conn.SetDeadline(deadline))
	return &peer{f: f, conn: conn, reader: wire.NewReader(conn)}
}

func (p *peer) send(frames ...wire.Frame) {
	p.f.Helper()
	buffer := wire.NewBuffer()
	defer buffer.Free()
	for _, frame := range frames {
		buffer.Add(frame)
	}
	_, err := p.conn.Write(buffer.Bytes())
	p.f.Must(err)
}

// keepPinging goes on until the test ends, however long its other steps take.
func (p *peer) keepPinging(period time.Duration) {
	ping := wire.NewBuffer()
	defer ping.Free()
	ping.Add(new(wire.Ping))
	for testkit.Sleep(p.f.Ctx, period) == nil {
		if _, err := p.conn.Write(ping.Bytes()); err != nil {
			return
		}
	}
}

// expect reads up to the next frame of the given kind. The node must not close before it.
func (p *peer) expect(frame wire.Frame) {
	p.f.Helper()
	for {
		_, err := p.reader.Next()
		p.f.Must(err)
		op, err := p.reader.Load()
		p.f.Must(err)
		switch op {
		case frame.Op():
			p.f.Must(p.reader.Decode(frame))
			return
		case wire.OpClose:
			var closed wire.Close
			p.f.Must(p.reader.Decode(&closed))
			p.f.Fatalf("the node closed the connection: %+v", closed)
		}
	}
}

func (p *peer) reply() (reply wire.Reply) {
	p.f.Helper()
	p.expect(&reply)
	return reply
}

func (p *peer) delivery() (delivery wire.Deliver) {
	p.f.Helper()
	p.expect(&delivery)
	return delivery
}

// publish sends the seq-th message of the peer's one producer, under the same id.
func (p *peer) publish(seq uint64, body []byte) {
	p.f.Helper()
	p.send(&wire.Publish{
		ID:       seq,
		Sequence: wire.Sequence{Producer: p.f.Queue + p.conn.LocalAddr().String(), Seq: seq},
		Message:  wire.Message{To: destination.Name(p.f.Queue), Body: body},
	})
}

// consume starts a consumer that says nothing of its pace, and returns the prefetch in force.
func (p *peer) consume(prefetch int) int {
	p.f.Helper()
	return p.subscribe(wire.Consume{From: p.f.Queue, Prefetch: prefetch})
}

func (p *peer) subscribe(request wire.Consume) (prefetch int) {
	p.f.Helper()
	request.ID, request.Consumer = 1, 1
	p.send(&request)
	reply := p.reply()
	testkit.Equal(p.f, "the refusal of consume", reply.Refusal, wire.Refusal{})
	return reply.Prefetch
}

func (p *peer) ack(tag uint64) {
	p.f.Helper()
	p.send(&wire.Settle{Consumer: 1, Tags: []uint64{tag}, Idle: wire.Unset})
}

// hangUp ends the connection without a word, after all that was sent has arrived.
func (p *peer) hangUp() {
	p.f.Helper()
	p.f.Must(p.conn.(network.Conn).CloseWrite())
}
