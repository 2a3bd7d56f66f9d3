package conformance

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/sluicemq/sluice/internal/testkit"
)

func listen(s *scene) net.Listener {
	s.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(s, err)
	return listener
}

func relayTo(s *scene, address string) *testkit.Relay {
	s.Helper()
	return testkit.NewRelay(s, listen(s), new(net.Dialer).DialContext, address)
}

// mock stands in for a node, and answers as a script says.
type mock struct {
	listener net.Listener

	mu    sync.Mutex
	peers []*peer
	dead  bool
}

// peer is a client's connection to a mock.
type peer struct {
	net.Conn
	// ended is closed when nothing more can be read.
	ended chan struct{}

	mu    sync.Mutex
	heard bytes.Buffer
}

// startMock runs the script on each connection. After that it only listens, until the client hangs up.
func startMock(s *scene, script func(*peer)) *mock { return startMockOn(s, listen(s), script) }

func startMockOn(s *scene, listener net.Listener, script func(*peer)) *mock {
	m := &mock{listener: listener}
	go func() {
		for {
			conn, err := m.listener.Accept()
			if err != nil {
				return
			}
			p := m.admit(conn)
			go func() {
				defer close(p.ended)
				script(p)
				_, _ = io.Copy(io.Discard, p) // however it ends
			}()
		}
	}()
	s.Cleanup(func() {
		m.listener.Close()
		m.kill()
	})
	return m
}

func (m *mock) admit(conn net.Conn) *peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead {
		conn.Close()
	}
	p := &peer{Conn: conn, ended: make(chan struct{})}
	m.peers = append(m.peers, p)
	return p
}

func (m *mock) addr() string { return m.listener.Addr().String() }

func (m *mock) visitors() []*peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peers
}

// firstVisit waits until a client has come and left.
func (m *mock) firstVisit(s *scene) *peer {
	s.Helper()
	s.eventually(func() error {
		if tries := m.visitors(); len(tries) == 0 || !closed(tries[0].ended) {
			return errors.New("no client has come to the mock and left")
		}
		return nil
	})
	return m.visitors()[0]
}

// kill ends its connections, and hangs up on later ones. It keeps the port, which another test might otherwise get.
func (m *mock) kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dead = true
	for _, p := range m.peers {
		p.Close()
	}
}

func (p *peer) Read(into []byte) (int, error) {
	n, err := p.Conn.Read(into)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard.Write(into[:n])
	return n, err
}

// said is every byte that the client has sent.
func (p *peer) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard.String()
}

// request has the fields of a frame that scripts need.
type request struct {
	Op       string `msgpack:"op"`
	ID       uint64 `msgpack:"id"`
	Consumer uint64 `msgpack:"consumer"`
	Producer string `msgpack:"producer"`
	Seq      uint64 `msgpack:"seq"`
	Body     []byte `msgpack:"body"`
	Discover bool   `msgpack:"discover"`
	Cluster  string `msgpack:"cluster"`
}

// next reads a frame.
func (p *peer) next() (r request, ok bool) {
	var size uint32
	if binary.Read(p, binary.BigEndian, &size) != nil {
		return r, false
	}
	payload, err := io.ReadAll(io.LimitReader(p, int64(size)))
	return r, err == nil && msgpack.Unmarshal(payload, &r) == nil
}

// await reads until a frame has this op, and answers pings meanwhile.
func (p *peer) await(op string) (request, bool) {
	for {
		r, ok := p.next()
		if !ok || r.Op == op {
			return r, ok
		}
		if r.Op == "ping" {
			p.say(frame(fields{"op": "pong"}))
		}
	}
}

func (p *peer) say(frames ...[]byte) {
	_, _ = p.Write(bytes.Join(frames, nil)) // a client may hang up on what it hears
}

// welcome lets the client in, and returns its hello.
func (p *peer) welcome() (request, bool) {
	hello, ok := p.await("hello")
	p.say(frame(welcome))
	return hello, ok
}

var welcome = fields{
	"op": "welcome", "version": 1, "heartbeat_ms": 5000, "window": 16 << 10,
	"max_message": maxMessage, "max_frame": 2 * maxMessage, "max_requests": 1 << 16,
}

// frame encodes a map, in which a msgpack.RawMessage stands for itself.
func frame(f fields) []byte {
	payload, err := msgpack.Marshal(map[string]any(f))
	if err != nil {
		panic(err)
	}
	return framed(payload)
}

func framed(payload []byte) []byte { return append(length(len(payload)), payload...) }

func length(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

// clusterID asks a real node for it.
func clusterID(s *scene, address string) string {
	s.Helper()
	conn, err := net.Dial("tcp", address)
	testkit.Must(s, err)
	defer conn.Close()
	testkit.Must(s, conn.SetDeadline(time.Now().Add(*patience)))
	node := &peer{Conn: conn}
	node.say(frame(fields{"op": "identify"}))
	identity, ok := node.await("identity")
	if !ok {
		s.Fatalf("the node did not identify itself: %q", node.said())
	}
	return identity.Cluster
}
