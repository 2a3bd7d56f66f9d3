package tcp_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

const patience = testkit.Patience

// shared is on real sockets. A test that mostly waits has a cluster of its own, on fake time.
var shared *sluicetest.Cluster

func TestMain(m *testing.M) {
	var err error
	shared, err = sluicetest.Start(sluicetest.Nodes(1), sluicetest.Policy(`{queues: {"small.>": {store_limit: 2KiB}}}`))
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

var names atomic.Int64

func unique(prefix string) string { return fmt.Sprintf("%s.n%d", prefix, names.Add(1)) }

// peer is a raw socket that shares no code with the Go client.
type peer struct {
	*testing.T
	net.Conn
}

// request is a frame to send, and reply the fields of a node's frames that tests look at.
type (
	request map[string]any
	reply   struct {
		Op       string `msgpack:"op"`
		ID       uint64 `msgpack:"id"`
		Code     string `msgpack:"code"`
		Message  string `msgpack:"message"`
		Version  int    `msgpack:"version"`
		Tag      uint64 `msgpack:"tag"`
		Status   int    `msgpack:"status"`
		Body     []byte `msgpack:"body"`
		MaxFrame int    `msgpack:"max_frame"`
	}
)

// node is where a test's server listens.
type node interface {
	Addr() string
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

func connect(t *testing.T, n node) peer {
	t.Helper()
	conn, err := n.DialContext(t.Context(), "tcp", n.Addr())
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	testkit.Must(t, conn.SetDeadline(time.Now().Add(patience)))
	return peer{t, conn}
}

func greeted(t *testing.T, n node, heartbeat time.Duration) peer {
	t.Helper()
	p := connect(t, n)
	p.send(request{"op": "hello", "version": 1, "heartbeat_ms": heartbeat.Milliseconds()})
	p.expect("welcome", "")
	return p
}

func prefixed(payload string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

func (p peer) encode(frame any) []byte {
	p.Helper()
	payload, err := msgpack.Marshal(frame)
	testkit.Must(p, err)
	return prefixed(string(payload))
}

func (p peer) write(data []byte) {
	p.Helper()
	_, err := p.Write(data)
	testkit.Must(p, err)
}

func (p peer) send(frame any) {
	p.Helper()
	p.write(p.encode(frame))
}

func (p peer) next() (frame reply) {
	p.Helper()
	var size uint32
	testkit.Must(p, binary.Read(p, binary.BigEndian, &size))
	payload := make([]byte, size)
	_, err := io.ReadFull(p, payload)
	testkit.Must(p, errors.Join(err, msgpack.Unmarshal(payload, &frame)))
	return frame
}

// expect reads the next frame, passing over pongs that were not asked for.
func (p peer) expect(op, code string) reply {
	p.Helper()
	frame := p.next()
	for frame.Op == "pong" && op != "pong" {
		frame = p.next()
	}
	if frame.Op != op || frame.Code != code {
		p.Fatalf("got %+v; want %s %s", frame, op, code)
	}
	return frame
}

func (p peer) expectClose(code string) reply {
	p.Helper()
	frame := p.expect("close", code)
	if rest, err := io.ReadAll(p); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		p.Fatalf("after close: %q, %v", rest, err)
	}
	return frame
}

// works shows that the connection can still publish.
func (p peer) works() {
	p.Helper()
	p.send(request{"op": "publish", "id": 999, "to": unique("plain")})
	if got := p.expect("reply", ""); got.ID != 999 {
		p.Fatalf("got %+v", got)
	}
}
