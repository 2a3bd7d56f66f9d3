package flow

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
	"github.com/sluicemq/sluice/transport/wire"
)

// upload is how one protocol begins the publish of a body, ends it, and says that it is stored.
type upload struct {
	port    string
	head    func(size int) []byte
	tail    string
	confirm string
}

var uploads = map[string]upload{
	"native": {port: "client", confirm: "message_id", head: func(size int) []byte {
		frames := wire.NewBuffer()
		frames.Add(&wire.Hello{Version: 1, Heartbeat: time.Minute})
		publish := "\x84\xa2op\xa7publish\xa2id\x01\xa2to\xa1q\xa4body\xc6"
		head := binary.BigEndian.AppendUint32(frames.Bytes(), uint32(len(publish)+4+size))
		return binary.BigEndian.AppendUint32(append(head, publish...), uint32(size))
	}},
	"http": {port: "http", confirm: "201 Created", head: func(size int) []byte {
		return fmt.Appendf(nil, "POST /v1/queues/q/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", size)
	}},
	"http in chunks": {port: "http", confirm: "201 Created", tail: "\r\n0\r\n\r\n", head: func(size int) []byte {
		return fmt.Appendf(nil, "POST /v1/queues/q/messages HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n", size)
	}},
	"stomp": {port: "stomp", confirm: "RECEIPT", tail: "\x00", head: func(size int) []byte {
		return fmt.Appendf(nil, "CONNECT\n\n\x00SEND\ndestination:/queue/q\nreceipt:r\ncontent-length:%d\n\n", size)
	}},
	"stomp with no length": {port: "stomp", confirm: "RECEIPT", tail: "\x00", head: func(int) []byte {
		return []byte("CONNECT\n\n\x00SEND\ndestination:/queue/q\nreceipt:r\n\n")
	}},
}

var filler = bytes.Repeat([]byte("x"), 4*mib)

// begin announces a body, and sends so much of it in the background.
func (u upload) begin(f fixture, size, sent int) net.Conn {
	f.Helper()
	conn, err := f.Cluster.DialContext(f.Ctx, "tcp", f.Cluster.Nodes()[0].AddrOf(u.port))
	f.Must(err)
	peerOn(f, conn)
	parts := net.Buffers{u.head(size), filler[:sent]}
	if sent == size {
		parts = append(parts, []byte(u.tail))
	}
	go func() { _, _ = parts.WriteTo(conn) }() // what the node answers tells how that went
	return conn
}

// hears reads until the node has said the words, or has closed the connection.
func hears(conn net.Conn, words string) error {
	var heard bytes.Buffer
	for part := make([]byte, kib); !strings.Contains(heard.String(), words); {
		n, err := conn.Read(part)
		if heard.Write(part[:n]); n == 0 {
			return fmt.Errorf("heard %.500q and then %w; want %q", heard.String(), err, words)
		}
	}
	return nil
}

func eachUpload(t *testing.T, test func(fixture, upload), options ...sluicetest.Option) {
	for name, u := range uploads {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) { test(clustertest.OneNode(t, options...), u) })
		})
	}
}

// expectPrompt fails the test if anything that do waits for takes time.
func expectPrompt(f fixture, what string, do func()) {
	f.Helper()
	began := time.Now()
	if do(); time.Since(began) > 20*tick {
		f.Errorf("%s took %v", what, time.Since(began))
	}
}

func TestConnectionsThatAnnounceLargeMessagesAndStallHoldUpNobody(t *testing.T) {
	eachUpload(t, func(f fixture, u upload) {
		for range clustertest.Size(12, 120, 1200) {
			u.begin(f, 4*mib, 1000)
		}
		synctest.Wait()
		testkit.Equal(f, "the memory that they hold", f.Usage().Memory.Used, 0)
		for _, size := range []int{200 * kib, 4 * mib} {
			expectPrompt(f, "a publish", func() { f.Must(try(f, size)) })
			expectPrompt(f, "an upload", func() { f.Must(hears(u.begin(f, size, size), u.confirm)) })
		}
	})
}

func TestSendersWhoStallNearTheEndAreCutOffAndToldWhy(t *testing.T) {
	eachUpload(t, func(f fixture, u upload) {
		first := u.begin(f, 4*mib, 4*mib-1)
		time.Sleep(tick)
		for range clustertest.Size(12, 120, 1200) {
			u.begin(f, 4*mib, 4*mib-1)
		}
		time.Sleep(tick)
		if memory := f.Usage().Memory.Producers; memory.Used < 4*mib || memory.Used > memory.Limit/4 {
			f.Errorf("they hold %d bytes of the producers' %d", memory.Used, memory.Limit)
		}
		expectPrompt(f, "a smaller publish", func() { f.Must(try(f, 200*kib)) })

		began := time.Now()
		f.Must(hears(u.begin(f, 4*mib, 4*mib), u.confirm))
		if took := time.Since(began); took > 2*time.Second {
			f.Errorf("an upload as large as theirs took %v", took)
		}
		f.Must(hears(first, "while others waited for the memory that it held"))
	})
}

func TestManyLargeMessagesAtOnceAreAllStored(t *testing.T) {
	const senders, size = 40, 512 * kib // more than the node's memory
	for _, name := range []string{"stomp", "stomp with no length"} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f, u := clustertest.OneNode(t, sluicetest.MemoryLimit(16*mib), sluicetest.MaxMessage(size)), uploads[name]
				var conns []net.Conn
				for range senders {
					conns = append(conns, u.begin(f, size, size))
				}
				for _, conn := range conns {
					f.Must(hears(conn, u.confirm))
				}
				f.AwaitHolding(holding{Ready: senders})
			})
		})
	}
	t.Run("native", func(t *testing.T) {
		testkit.FakeTime(t, func(t *testing.T) {
			f := clustertest.OneNode(t, sluicetest.MemoryLimit(16*mib))
			var confirms []*client.Confirm
			for range senders {
				confirms = append(confirms, f.Via(0).Begin(filler[:size]))
			}
			for _, confirm := range confirms {
				f.Confirmed(confirm)
			}
			testkit.Equal(f, "the memory in use", f.Usage().Memory.Used, 0)
		})
	})
}

func TestRequestFramesWithLargeBodiesHoldUpNobody(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.MemoryLimit(16*mib))
		f.Set(`quotas: {slow: {rate: 2/m, burst: 1}}`)
		_, err := f.Client.Do(f.Ctx, "POST", "/v1/quotas/slow/acquire", nil)
		f.Must(err)
		dialPeer(f, f.Cluster.Addr()).send(&wire.Request{ID: 1, Method: "POST", Path: "/v1/quotas/slow/acquire?wait=1m", Body: filler})
		synctest.Wait()
		expectPrompt(f, "a request that needs all the memory for frames", func() {
			_, err := f.Client.Do(f.Ctx, "POST", "/v1/queues/q/messages", filler)
			f.Must(err)
		})
	})
}

func TestOneConnectionsBlockedPublishesLeaveRoomForOthersToWait(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.MemoryLimit(4*mib))
		f.Configure(`store_limit: 64KiB`)
		fill(f, 1, 64*kib)
		hog := dialPeer(f, f.Cluster.Addr())
		for i := range uint64(200) {
			hog.send(&wire.Publish{
				ID: 1 + i, Sequence: wire.Sequence{Producer: strconv.FormatUint(i, 10), Seq: 1}, Message: wire.Message{To: "q", Body: filler[:16*kib]},
			})
		}
		synctest.Wait()
		if memory := f.Usage().Memory.Producers; memory.Used > memory.Limit/4+32*kib {
			t.Errorf("it holds %d bytes of the producers' %d", memory.Used, memory.Limit)
		}

		other := dialPeer(f, f.Cluster.Addr())
		other.publish(1, filler[:32*kib])
		other.expect(new(wire.Blocked))
		free := dialPeer(f.At(".free"), f.Cluster.Addr())
		free.publish(1, nil)
		if window := free.reply().Window; window < 128*kib {
			t.Errorf("another's window is only %d", window)
		}
	})
}

// stopReading has a connection ask for all of a queue's messages, and read none.
func stopReading(f fixture, messages, size int) {
	fill(f, messages, size)
	dialPeer(f, f.Cluster.Addr()).send(&wire.Consume{Consumer: 1, From: f.Queue, Paced: true, Idle: messages})
	synctest.Wait()
}

func TestAnUnreadMessageLargerThanTheConsumersShareHoldsUpNobody(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.MemoryLimit(4*mib))
		stopReading(f.At(".unread"), 1, 4*mib)
		fill(f, 1, 200*kib)
		expectPrompt(f, "a delivery", func() { f.Take(1) })
		f.At(".unread").AwaitHolding(holding{Unacked: 1})
	})
}

func TestConnectionsThatDoNotReadAreDroppedWhenOthersWaitForTheirMemory(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.MemoryLimit(4*mib))
		for i := range 4 {
			stopReading(f.At(strconv.Itoa(i)), 1, 300*kib)
		}
		time.Sleep(10 * time.Second)
		f.At("0").AwaitHolding(holding{Unacked: 1})
		fill(f, 1, 300*kib)
		expectPrompt(f, "a delivery", func() { f.Take(1) })
	})
}
