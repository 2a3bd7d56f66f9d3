package stomp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

const policy = `
queues:
  small: {store_limit: 8KiB}
  refusing: {store_limit: 8KiB, when_full: fail}
  hasty: {ack_timeout: 1s}
  pulled: {prefetch: 0}
  own: {dead_letter: own.failed}
`

var (
	usual     = jmstest.Setup{NewServer: NewServer, Policy: policy}
	impatient = jmstest.Setup{NewServer: NewServer, Policy: policy, Timeout: time.Second}
)

type client struct {
	t    *testing.T
	conn net.Conn
	reader
}

func dial(t *testing.T, n *jmstest.Node) *client {
	conn := n.Dial()
	return &client{t, conn, reader{bufio.NewReader(conn), v12, jmstest.MaxMessage, plenty{}}}
}

func connect(t *testing.T, n *jmstest.Node, headers ...string) *client {
	c := dial(t, n)
	c.write("CONNECT", "", append(headers, "accept-version:1.0,1.2")...)
	c.expect("CONNECTED")
	return c
}

func (c *client) write(command, body string, headers ...string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, strings.Join(append([]string{command}, headers...), "\n")+"\n\n"+body+"\x00")
	testkit.Must(c.t, err)
}

func (c *client) do(command, body string, headers ...string) {
	c.t.Helper()
	c.write(command, body, append(headers, "receipt:r")...)
	c.expect("RECEIPT")
}

func (c *client) expect(command string) *frame {
	c.t.Helper()
	f, err := c.read()
	if err != nil || f.command != command {
		c.t.Fatalf("got %.200q, %v; want %s", f, err, command)
	}
	if next, err := c.in.ReadByte(); next != '\n' {
		c.t.Fatalf("%q, %v follows the NUL of %s; want a line feed", next, err, command)
	}
	return f
}

func (c *client) expectError(code string) {
	c.t.Helper()
	if message := c.expect("ERROR").get("message"); !strings.HasPrefix(message, code) {
		c.t.Fatalf("got %q, want %s", message, code)
	}
}

func (c *client) expectHangup() {
	c.t.Helper()
	if _, err := io.Copy(io.Discard, c.in); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the connection stayed open")
	}
}

func TestABlockedSenderKeepsItsOrderAndCanStillConsume(t *testing.T) {
	c := connect(t, usual.OnSockets(t))
	padding := strings.Repeat(" ", 2000)
	for i := range 1000 {
		c.write("SEND", strconv.Itoa(i)+padding, "destination:/queue/small")
	}
	c.do("SEND", "elsewhere", "destination:/queue/other")
	c.do("SUBSCRIBE", "", "destination:/queue/small", "id:s", "ack:client")
	for i := range 1000 {
		f := c.expect("MESSAGE")
		if got := strings.TrimSpace(string(f.body)); got != strconv.Itoa(i) {
			t.Fatalf("got message %s, want %d", got, i)
		}
		c.write("ACK", "", "id:"+f.get("ack"))
	}
}

func TestSendsThatOutrunTheNodesMemoryAreKeptAndSentAgain(t *testing.T) {
	setup := jmstest.Setup{NewServer: NewServer, Policy: `queues: {"q.*": {store_limit: 300KiB}}`}
	setup.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		const queues, size = 80, 200 << 10 // blocked, these are more than the producers' share
		c := connect(t, n)
		for i := range 2 * queues {
			c.write("SEND", strings.Repeat("x", size), fmt.Sprintf("destination:/queue/q.%d", i%queues))
		}
		consumer := connect(t, n)
		for i := range queues {
			consumer.write("SUBSCRIBE", "", fmt.Sprintf("destination:/queue/q.%d", i), fmt.Sprint("id:", i))
		}
		for range 2 * queues {
			consumer.expect("MESSAGE")
		}
	})
}

func TestSendsSurviveAClientThatLeavesWithoutAWord(t *testing.T) {
	n := usual.OnSockets(t)
	c := connect(t, n)
	for range 500 {
		c.write("SEND", strings.Repeat("x", 1000), "destination:/queue/q")
	}
	c.conn.Close()
	testkit.Until(t, "all are stored", func() bool { return n.Queue("q").Ready == 500 })
}

func TestARefusedTransactionStoresNothing(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		c.do("SEND", strings.Repeat("x", 5000), "destination:/queue/refusing")
		c.do("BEGIN", "", "transaction:t")
		c.do("SEND", "fits", "destination:/queue/q", "transaction:t")
		c.do("SEND", strings.Repeat("x", 5000), "destination:/queue/refusing", "transaction:t")
		c.write("COMMIT", "", "transaction:t")
		c.expectError("queue_full")
		if got := n.Queue("q").Ready; got != 0 {
			t.Fatalf("%d were stored", got)
		}
	})
}

func TestAPublishQuotaRefusesOrHoldsBackASender(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.ChangePolicy(`{quotas: {ingest: {rate: 2/h}}, queues: {refusing: {publish_quota: ingest}, q: {publish_quota: ingest}}}`)
		c := connect(t, n)
		c.do("SEND", "", "destination:/queue/refusing")
		c.do("SEND", "", "destination:/queue/q")
		c.write("SEND", "", "destination:/queue/refusing")
		c.expectError("quota_exceeded")

		c.write("SEND", "", "destination:/queue/q", "receipt:held")
		testkit.Until(t, "the sender is blocked", func() bool { return len(n.Explain("q").Blocked) == 1 })
		if stored := n.Queue("refusing").Ready + n.Queue("q").Ready; stored != 2 {
			t.Fatalf("%d are stored under a quota of 2", stored)
		}
		n.ChangePolicy(`quotas: {ingest: {rate: 100/s}}`)
		if got := c.expect("RECEIPT").get("receipt-id"); got != "held" || n.Queue("q").Ready != 2 {
			t.Fatalf("got the receipt %q, with %d stored", got, n.Queue("q").Ready)
		}
	})
}

func TestNackFollowsThePolicysDeadLetterQueueOrElseActiveMQs(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		for queue, dead := range map[string]string{"own": "own.failed", "plain": string(jmsmodel.DeadLetterQueue)} {
			n.Publish(message.Message{To: destination.Name(queue)})
			c := connect(t, n)
			c.do("SUBSCRIBE", "", "destination:/queue/"+queue, "id:s", "ack:client")
			c.do("NACK", "", "id:"+c.expect("MESSAGE").get("ack"))
			if got := n.Queue(dead).Ready; got != 1 {
				t.Errorf("%s holds %d", dead, got)
			}
		}
	})
}

func TestAConnectedConsumerOutlastsTheAckTimeout(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.Publish(message.Message{To: "hasty"})
		c := connect(t, n)
		c.do("SUBSCRIBE", "", "destination:/queue/hasty", "id:s", "ack:client")
		f := c.expect("MESSAGE")
		time.Sleep(2 * time.Second)
		c.do("ACK", "", "id:"+f.get("ack"))
	})
}

func TestAPolicysPrefetchOfZeroSendsOneAtATime(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		for range 3 {
			n.Publish(message.Message{To: "pulled"})
		}
		c := connect(t, n)
		c.do("SUBSCRIBE", "", "destination:/queue/pulled", "id:s", "ack:client")
		first := c.expect("MESSAGE")
		time.Sleep(500 * time.Millisecond)
		if got := n.Queue("pulled").Ready; got != 2 {
			t.Fatalf("%d are left, want 2", got)
		}
		c.write("ACK", "", "id:"+first.get("ack"))
		c.expect("MESSAGE")
	})
}

// Spring's listeners ack this way.
func TestASlowConsumerThatAcksOnReceiptHoldsLittle(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		const backlog = 200
		producer, c := connect(t, n), connect(t, n)
		for range backlog - 1 {
			producer.write("SEND", "", "destination:/queue/q")
		}
		producer.do("SEND", "", "destination:/queue/q")
		c.write("SUBSCRIBE", "", "destination:/queue/q", "id:s", "ack:client")
		for range 15 {
			c.write("ACK", "", "id:"+c.expect("MESSAGE").get("ack"))
			time.Sleep(150 * time.Millisecond)
		}
		if held := n.Queue("q").Unacked; held > backlog/4 {
			t.Fatalf("it holds %d", held)
		}
	})
}

func TestANativeHeaderCannotPoseAsOneOfOurs(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.Publish(message.Message{To: "q", Body: []byte("a\x00b"), Headers: []message.Header{
			{Name: "content-length", Value: "1"}, {Name: "destination", Value: "/queue/elsewhere"}, {Name: "trace", Value: "7"},
		}})
		c := connect(t, n)
		c.do("SUBSCRIBE", "", "destination:/queue/q", "id:s")
		if f := c.expect("MESSAGE"); string(f.body) != "a\x00b" || f.get("trace") != "7" || strings.Contains(fmt.Sprint(f), "elsewhere") {
			t.Fatalf("got %q", f)
		}
	})
}

func TestALoginIsRefusedWithItsReason(t *testing.T) {
	n := usual.OnSockets(t)
	connect(t, n, "client-id:taken")
	for first, code := range map[string]string{
		"SEND": "unauthenticated", "CONNECT\naccept-version:2.0": "bad_request",
		"CONNECT\nheart-beat:often": "bad_request", "CONNECT\nclient-id:taken": "in_use",
	} {
		c := dial(t, n)
		c.write(first, "")
		c.expectError(code)
		c.expectHangup()
	}
}

func TestAnOversizedFrameIsRefusedBeforeItsBody(t *testing.T) {
	c := connect(t, usual.OnSockets(t))
	c.write("SEND", "", "destination:/queue/q", "content-length:2000000000")
	c.expectError("too_large")
	c.expectHangup()
}

func TestSilentAndSlowClientsAreDropped(t *testing.T) {
	impatient.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		mute, stuck, beatless := dial(t, n), connect(t, n), connect(t, n, "heart-beat:100,0")
		go func() {
			for err := error(nil); err == nil; time.Sleep(50 * time.Millisecond) {
				_, err = io.WriteString(stuck.conn, "S")
			}
		}()
		for _, c := range []*client{mute, stuck, beatless} {
			c.expectHangup()
		}
	})
}

func TestAClientThatNeverReadsIsDroppedAndItsMessagesReturn(t *testing.T) {
	impatient.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		c.do("SUBSCRIBE", "", "destination:/queue/q", "id:s", "ack:client")
		for range 100 {
			n.Publish(message.Message{To: "q", Body: make([]byte, jmstest.MaxMessage)})
		}
		testkit.Until(t, "it is dropped", func() bool {
			q := n.Queue("q")
			return q.Consumers == 0 && q.Ready+q.Delayed == 100
		})
	})
}

func TestAStoppingNodeSendsItsClientsAway(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		n.Broker.Drain(t.Context())
		c.expectError("unavailable")
		c.expectHangup()
	})
}

func TestAListIsSentABatchThoughOnlyOneOfItsQueuesHasMessages(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		c.do("SUBSCRIBE", "", "destination:/queue/busy,/queue/empty", "id:s", "ack:client")
		for range 20 {
			n.Publish(message.Message{To: "busy"})
		}
		for range 20 {
			c.expect("MESSAGE")
		}
	})
}

func TestAWildcardIsNotFedWhatItNacked(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		c.do("SUBSCRIBE", "", "destination:/queue/>", "id:s", "ack:client")
		for queue, dead := range map[string]string{"own": "own.failed", "plain": "ActiveMQ.DLQ"} {
			n.Publish(message.Message{To: destination.Name(queue)})
			c.do("NACK", "", "id:"+c.expect("MESSAGE").get("ack"))
			time.Sleep(time.Second)
			if q := n.Queue(dead); q.Ready != 1 || q.Consumers != 0 {
				t.Errorf("%s is %+v", dead, q)
			}
		}
	})
}

func TestTheDeadLettersOfTheLongestNameCanBeConsumed(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, long := connect(t, n), strings.Repeat("n", destination.MaxLength)
		c.do("SUBSCRIBE", "", "destination:/queue/"+long+".dead", "id:s")
		n.Publish(message.Message{To: destination.Name(long), TTL: time.Millisecond})
		testkit.Equal(t, "the destination", c.expect("MESSAGE").get("destination"), "/queue/"+long+".dead")
	})
}

func TestASendThatTheMetadataHasNoRoomForIsRefusedByName(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.ChangePolicy(`{usage: {metadata: 16KiB}, queues: {q: {when_full: fail}}}`)
		c := connect(t, n)
		for i := range 20 {
			c.write("SEND", "", "destination:/queue/q", fmt.Sprintf("JMSXGroupID:%01000d", i))
		}
		c.expectError("metadata_full")
	})
}
