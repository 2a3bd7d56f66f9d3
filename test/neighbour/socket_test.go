package neighbour

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// These rows need what the Go client does not do: to stall in a frame, and to consume a pattern of queues.

const announced = 4_000_000

// open connects to a port of a node, and sends text.
func (r *rig) open(n *proc.Node, port, text string) net.Conn {
	conn, err := net.Dial("tcp", net.JoinHostPort(n.IP, port))
	r.must(err)
	r.b.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	r.must(err)
	return conn
}

// stalledFrames is right if the neighbour, who publishes on that node, does not wait.
func stalledFrames(announce func(*rig, *proc.Node) net.Conn) func(*rig) {
	return func(r *rig) {
		var conns []net.Conn
		for range 12 {
			conns = append(conns, announce(r, r.Nodes[0]))
		}
		time.Sleep(3 * time.Second)
		for _, conn := range conns {
			r.must(conn.SetReadDeadline(time.Now().Add(10 * time.Millisecond)))
			if answer, err := io.ReadAll(conn); !errors.Is(err, os.ErrDeadlineExceeded) {
				r.b.Errorf("a connection was ended, and so stalled nothing: %q (%v)", answer, err)
			}
		}
	}
}

func announceRequest(r *rig, n *proc.Node) net.Conn {
	return r.open(n, "7401", fmt.Sprintf("POST /v1/queues/jobs/messages HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\nx", n.IP, announced))
}

func announceFrame(r *rig, n *proc.Node) net.Conn {
	const hello, publish = "\x82\xa2op\xa5hello\xa7version\x01", "\x84\xa2op\xa7publish\xa2id\x01"
	length := func(bytes int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(bytes))) }
	return r.open(n, "7400", length(len(hello))+hello+length(announced)+publish)
}

// stompConsumer holds one message at a time, until it answers.
type stompConsumer struct {
	conn   net.Conn
	frames *bufio.Reader
}

func (r *rig) subscribeByStomp(pattern string) stompConsumer {
	conn := r.open(r.Nodes[2], "61613", "CONNECT\naccept-version:1.2\nhost:sluice\n\n\x00"+
		"SUBSCRIBE\nid:1\nack:client-individual\nactivemq.prefetchSize:1\ndestination:/queue/"+pattern+"\n\n\x00")
	return stompConsumer{conn, bufio.NewReader(conn)}
}

// next returns the id by which to answer the next message.
func (s stompConsumer) next(within time.Duration) (string, error) {
	if err := s.conn.SetReadDeadline(time.Now().Add(within)); err != nil {
		return "", err
	}
	for {
		frame, err := s.frames.ReadString(0)
		if _, rest, isMessage := strings.Cut(frame, "\nack:"); isMessage || err != nil {
			id, _, _ := strings.Cut(rest, "\n")
			return id, err
		}
	}
}

func wildcardDeadLetters(r *rig) {
	r.set(object{"queues": object{"orders.eu": object{"max_attempts": 1, "dead_letter": "orders.eu.dead"}}})
	r.publish(r.dial(2), 1, to("orders.eu"))
	consumer := r.subscribeByStomp("orders.>")
	id, err := consumer.next(testkit.Patience)
	r.must(err)
	_, err = fmt.Fprintf(consumer.conn, "NACK\nid:%s\n\n\x00", id)
	r.must(err)
	if _, err := consumer.next(2 * time.Second); !errors.Is(err, os.ErrDeadlineExceeded) {
		r.b.Fatalf("the wildcard was fed its own dead letter (%v)", err)
	}
	r.awaitHolding("orders.eu.dead", holding{Ready: 1})
}

func busyWildcard(r *rig) {
	c := r.dial(2)
	r.publish(c, 1, to("w.a"))
	_, err := r.subscribeByStomp("w.*").next(testkit.Patience)
	r.must(err)
	var delivered atomic.Int64
	r.consume(c, "w.b", counting(&delivered))
	began := time.Now()
	r.publish(c, 2, to("w.b"))
	r.awaitCount(&delivered, 2)
	r.report("idle-consumer-ms", time.Since(began).Seconds()*1000, targetLongest.Seconds()*1000)
}
