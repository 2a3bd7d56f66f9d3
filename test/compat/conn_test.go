package compat

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// frame follows docs/protocol.md and shares no code with the node, which would hide a change.
type frame map[string]any

const lengthBytes = 4

func (f frame) text(key string) string {
	text, _ := f[key].(string)
	return text
}

func (f frame) number(key string) uint64 { return asNumber(f[key]) }

// asNumber reads an integer of any width, and takes anything else for 0.
func asNumber(value any) uint64 {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	}
	return 0
}

func encode(t *testing.T, f frame) []byte {
	t.Helper()
	payload, err := msgpack.Marshal(f)
	testkit.Must(t, err)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

func decode(t *testing.T, raw []byte) (f frame) {
	t.Helper()
	testkit.Must(t, msgpack.Unmarshal(raw[lengthBytes:], &f))
	return f
}

// readFrame returns one frame with its length.
func readFrame(r io.Reader) ([]byte, error) {
	raw := make([]byte, lengthBytes)
	if _, err := io.ReadFull(r, raw); err != nil {
		return nil, err
	}
	raw = append(raw, make([]byte, binary.BigEndian.Uint32(raw))...)
	_, err := io.ReadFull(r, raw[lengthBytes:])
	return raw, err
}

func connect(t *testing.T, address string) net.Conn {
	t.Helper()
	socket, err := net.DialTimeout("tcp", address, testkit.Patience)
	testkit.Must(t, err)
	t.Cleanup(func() { socket.Close() })
	testkit.Must(t, socket.SetDeadline(time.Now().Add(testkit.Patience)))
	return socket
}

// conn is a connection to the client port.
type conn struct {
	t      *testing.T
	socket net.Conn
	lastID uint64
	// unclaimed came while another frame was awaited.
	unclaimed []frame
}

func dial(t *testing.T, n *proc.Node) *conn { return &conn{t: t, socket: connect(t, n.Addr())} }

// greet dials and says hello.
func greet(t *testing.T, n *proc.Node) *conn {
	c := dial(t, n)
	c.write(encode(t, frame{"op": "hello", "version": 1, "heartbeat_ms": 60_000}))
	c.await("welcome", "id", 0)
	return c
}

func (c *conn) write(raw []byte) {
	c.t.Helper()
	_, err := c.socket.Write(raw)
	testkit.Must(c.t, err)
}

// await returns the first frame of an op that has the given number under key.
func (c *conn) await(op, key string, number uint64) frame {
	c.t.Helper()
	for i := 0; ; i++ {
		if i == len(c.unclaimed) {
			raw, err := readFrame(c.socket)
			if err != nil {
				c.t.Fatalf("awaiting %s with %s %d: %v; other frames: %v", op, key, number, err, c.unclaimed)
			}
			c.unclaimed = append(c.unclaimed, decode(c.t, raw))
		}
		if f := c.unclaimed[i]; f.text("op") == op && f.number(key) == number {
			c.unclaimed = slices.Delete(c.unclaimed, i, i+1)
			return f
		}
	}
}

// send gives a request an id, and does not wait.
func (c *conn) send(op string, f frame) (id uint64) {
	c.t.Helper()
	c.lastID++
	f["op"], f["id"] = op, c.lastID
	c.write(encode(c.t, f))
	return c.lastID
}

// try returns the reply, even if it is a refusal.
func (c *conn) try(op string, f frame) frame {
	c.t.Helper()
	return c.await("reply", "id", c.send(op, f))
}

// call requires success.
func (c *conn) call(op string, f frame) frame {
	c.t.Helper()
	reply := c.try(op, f)
	if reply["code"] != nil {
		c.t.Fatalf("%s was refused: %v", op, reply)
	}
	return reply
}

// consume starts a consumer, and returns its number.
func (c *conn) consume(f frame) uint64 {
	c.t.Helper()
	f["consumer"] = c.lastID + 1
	c.call("consume", f)
	return f.number("consumer")
}

// stomp is a connection to the STOMP port, the way to what only JMS clients store.
type stomp struct {
	t      *testing.T
	socket net.Conn
	reader *bufio.Reader
}

func dialSTOMP(t *testing.T, n *proc.Node, clientID string) *stomp {
	t.Helper()
	s := &stomp{t: t, socket: connect(t, n.IP+":61613")}
	s.reader = bufio.NewReader(s.socket)
	s.send("CONNECT", "", "accept-version:1.2", "client-id:"+clientID)
	s.expect("CONNECTED")
	return s
}

func (s *stomp) send(command, body string, headers ...string) {
	s.t.Helper()
	_, err := io.WriteString(s.socket, command+"\n"+strings.Join(headers, "\n")+"\n\n"+body+"\x00")
	testkit.Must(s.t, err)
}

// call waits for a receipt.
func (s *stomp) call(command, body string, headers ...string) {
	s.t.Helper()
	s.send(command, body, append(headers, "receipt:r")...)
	s.expect("RECEIPT")
}

// expect requires these lines in the next frame.
func (s *stomp) expect(lines ...string) {
	s.t.Helper()
	text, err := s.reader.ReadString(0)
	testkit.Must(s.t, err)
	got := strings.Split(strings.TrimSuffix(text, "\x00"), "\n")
	for _, line := range lines {
		if !slices.Contains(got, line) {
			s.t.Fatalf("no line %q in the STOMP frame:\n%s", line, text)
		}
	}
}
