package openwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	sluicemessage "github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

// The tests in test/activemq check the wire against the real client. These cover what that
// client does only by chance, or never.

var usual = jmstest.Setup{NewServer: NewServer, Policy: "queues: {jobs: {store_limit: 8KiB, when_full: fail}}"}

var (
	jobs       = jmsmodel.Destination{Name: "jobs"}
	consumerID = id{kindConsumerID, "ID:c", 1, 1}
	producerID = id{kindProducerID, "ID:c", 1, 1}
)

func text(sequence int64, body string) *message {
	return pack(&jmsmodel.Message{
		ID:   jmsmodel.MessageID{Connection: "ID:c", Session: 1, Producer: 1, Sequence: sequence},
		Form: jmsmodel.Text, Body: []byte(body), Destination: jobs, Persistent: true,
	}, 0)
}

type client struct {
	t    *testing.T
	conn net.Conn
}

func greet(t *testing.T, n *jmstest.Node, greeting *wireFormat) *client {
	c := &client{t, n.Dial()}
	c.write(greeting)
	c.expect(new(wireFormat))
	return c
}

func connect(t *testing.T, n *jmstest.Node, info connectionInfo) *client {
	c := greet(t, n, &wireFormat{version: newestVersion})
	c.expect(new(brokerInfo))
	c.do(&info)
	return c
}

func (c *client) write(cmd command) {
	c.t.Helper()
	frame, err := appendFrame(nil, newestVersion, cmd)
	testkit.Must(c.t, err)
	_, err = c.conn.Write(frame)
	testkit.Must(c.t, err)
}

// expect reads the next frame into cmd.
func (c *client) expect(cmd command) {
	c.t.Helper()
	var length uint32
	testkit.Must(c.t, binary.Read(c.conn, binary.BigEndian, &length))
	frame := make([]byte, length)
	_, err := io.ReadFull(c.conn, frame)
	testkit.Must(c.t, err)
	in := coder{javaio.NewReader(frame[1:]), newestVersion}
	if cmd.code(&in); frame[0] != cmd.kind() || in.Err() != nil {
		c.t.Fatalf("got %.200q, want a %T", frame, cmd)
	}
}

func (c *client) do(cmd command) {
	c.t.Helper()
	cmd.head().wantsAnswer = true
	c.write(cmd)
	c.expect(new(response))
}

func (c *client) refused(cmd command, class string) {
	c.t.Helper()
	cmd.head().wantsAnswer = true
	c.write(cmd)
	answer := response{failure: exception{class: "any"}}
	if c.expect(&answer); answer.failure.class != "javax.jms."+class {
		c.t.Fatalf("got %v, want %s", answer.failure, class)
	}
}

func (c *client) receive() *message {
	c.t.Helper()
	var d dispatch
	c.expect(&d)
	return d.message
}

func (c *client) expectError(words string) {
	c.t.Helper()
	var e connectionError
	if c.expect(&e); !strings.Contains(e.failure.message, words) {
		c.t.Fatalf("got %v, want %q", e.failure, words)
	}
}

func (c *client) expectHangup() {
	c.t.Helper()
	if _, err := io.Copy(io.Discard, c.conn); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the connection stayed open")
	}
}

// beginWith sends m in a new transaction, and leaves that open.
func (c *client) beginWith(m *message) id {
	m.transaction = id{kind: kindLocalTransaction, value: 1}
	c.write(&transactionInfo{transaction: m.transaction, step: begin})
	c.write(m)
	return m.transaction
}

func TestAFailoverEvictsTheOldConnectionAndStoresResendsOnce(t *testing.T) {
	n := usual.OnSockets(t)
	old := connect(t, n, connectionInfo{clientID: "app", failsOver: true})
	for sequence := range int64(3) {
		old.do(text(sequence+1, "job"))
	}
	fresh := connect(t, n, connectionInfo{clientID: "app", failsOver: true, reconnected: true})
	old.expectHangup()
	for sequence := range int64(3) {
		fresh.do(text(sequence+2, "job"))
	}
	if got := n.Queue("jobs").Ready; got != 4 {
		t.Fatalf("%d are stored, want 4", got)
	}
}

func TestAConsumerRestoredWithoutPrefetchResumes(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.Publish(sluicemessage.Message{To: "jobs", Body: []byte("job")})
		c := connect(t, n, connectionInfo{})
		c.do(&consumerInfo{consumer: consumerID, from: jobs})
		c.write(&consumerControl{consumer: consumerID, prefetch: 10})
		if m := c.receive(); m.Redeliveries != 0 || m.Form != jmsmodel.Text {
			t.Fatalf("got %+v", m)
		}
	})
}

func TestAPullIsAnsweredWithOneMessageOrNone(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n, connectionInfo{})
		c.do(&consumerInfo{consumer: consumerID, from: jobs})
		if c.write(&pull{consumer: consumerID, timeout: -1}); c.receive() != nil {
			t.Fatal("an empty queue gave a message")
		}
		c.do(text(1, "a"))
		c.do(text(2, "b"))
		if c.write(&pull{consumer: consumerID, timeout: -1}); c.receive().ID.Sequence != 1 {
			t.Fatal("that was not the first")
		}
		if got := n.Queue("jobs").Ready; got != 1 {
			t.Fatalf("%d are left for others, want 1", got)
		}
	})
}

func TestACommitWithAnAckFromBeforeAFailoverRollsBack(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, m := connect(t, n, connectionInfo{}), text(1, "result")
		tx := c.beginWith(m)
		c.write(&ack{transaction: tx, consumer: consumerID, meaning: ackStandard, last: m.ID, count: 1})
		c.refused(&transactionInfo{transaction: tx, step: commit}, rollbackException)
		if got := n.Queue("jobs").Ready; got != 0 {
			t.Fatalf("%d were stored", got)
		}
	})
}

// One thread of a client may commit while another closes their connection.
func TestACommitAfterTheCloseIsNotBlamedOnTheLogin(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, m := connect(t, n, connectionInfo{}), text(1, "result")
		tx := c.beginWith(m)
		c.do(&remove{object: id{kind: kindConnectionID, connection: "ID:c"}})
		c.refused(&transactionInfo{transaction: tx, step: commit}, plainException)
		c.write(text(2, "late"))
		c.expectError("after the connection was closed")

		c.do(&connectionInfo{})
		c.do(text(3, "kept"))
		if got := n.Queue("jobs").Ready; got != 1 {
			t.Fatalf("%d are stored, want 1", got)
		}
	})
}

func TestARefusedSendFreesItsWindow(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n, connectionInfo{})
		c.do(&producerInfo{producer: producerID, window: 1 << 20})
		c.do(text(1, strings.Repeat("x", 5000)))
		c.write(text(2, strings.Repeat("x", 5000)))
		c.expectError("queue_full")
		var credit producerAck
		if c.expect(&credit); credit.size != messageOverhead+4+5000 {
			t.Fatalf("%d bytes came back", credit.size)
		}
	})
}

func TestAPublishQuotaRefusesOrHoldsBackASender(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.ChangePolicy(`{quotas: {ingest: {rate: 2/h}}, queues: {jobs: {publish_quota: ingest}}}`)
		c := connect(t, n, connectionInfo{})
		c.do(text(1, "a"))
		c.do(text(2, "b"))
		c.refused(text(3, "c"), "ResourceAllocationException")

		n.ChangePolicy(`queues: {jobs: {when_full: block}}`)
		held := text(4, "d")
		held.wantsAnswer = true
		c.write(held)
		testkit.Until(t, "the sender is blocked", func() bool {
			return slices.ContainsFunc(n.Explain("jobs").Blocked, func(b explain.Blocked) bool { return b.Waiting == 1 && b.Limit == "ingest" })
		})
		if stored := n.Queue("jobs").Ready; stored != 2 {
			t.Fatalf("%d are stored under a quota of 2", stored)
		}
		n.ChangePolicy(`quotas: {ingest: {rate: 100/s}}`)
		if c.expect(new(response)); n.Queue("jobs").Ready != 3 {
			t.Fatalf("%d are stored, want 3", n.Queue("jobs").Ready)
		}
	})
}

func TestExplainSeesAConsumerAndWhatItHolds(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.Publish(sluicemessage.Message{To: "jobs"})
		c := connect(t, n, connectionInfo{clientID: "billing"})
		c.do(&consumerInfo{consumer: consumerID, from: jobs, prefetch: 10, selector: "region = 'eu'"})
		testkit.Until(t, "its selector is blamed", func() bool {
			return slices.ContainsFunc(n.Explain("jobs").Findings, func(f explain.Finding) bool { return strings.Contains(f.Evidence, "selector") })
		})

		n.Publish(sluicemessage.Message{To: "jobs", Headers: []sluicemessage.Header{{Name: "region", Value: "eu"}}})
		c.receive()
		seen := n.Explain("jobs").Consumers
		if len(seen) != 1 || seen[0].Protocol != "openwire" || seen[0].Name != "billing" || seen[0].Prefetch != 10 || seen[0].Running != 1 {
			t.Fatalf("got %#v", seen)
		}
	})
}

func TestWhatIsNotSupportedIsRefusedAndTheConnectionLasts(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		stranger := greet(t, n, &wireFormat{version: newestVersion})
		stranger.expect(new(brokerInfo))
		stranger.refused(text(1, "a"), "JMSSecurityException")

		c := connect(t, n, connectionInfo{})
		c.refused(&bare{of: 99}, plainException)
		c.refused(&transactionInfo{transaction: id{kind: kindLocalTransaction}, step: prepare}, plainException)
		c.refused(&consumerInfo{consumer: consumerID, from: jobs, selector: "XPATH '//a'"}, "InvalidSelectorException")
		c.refused(&consumerInfo{consumer: consumerID}, "InvalidDestinationException")
		c.refused(text(1, strings.Repeat("x", 2*jmstest.MaxMessage)), plainException)
		c.do(text(2, "fine"))
	})
}

func TestBadGreetingsAndFramesEndTheConnectionWithAReason(t *testing.T) {
	n := usual.OnSockets(t)
	ancient := greet(t, n, &wireFormat{version: oldestVersion - 1})
	ancient.expectError("too old")
	ancient.expectHangup()
	for wire, words := range map[string]string{
		"\x7f\xff\xff\xff": "too_large", "\x00\x00\x00\x00": "too_large", "\x00\x00\x00\x02\x16\x00": "cannot read",
	} {
		c := connect(t, n, connectionInfo{})
		_, err := io.WriteString(c.conn, wire)
		testkit.Must(t, err)
		c.expectError(words)
		c.expectHangup()
	}
}

func TestASilentClientGetsKeepAlivesAndThenIsDropped(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := greet(t, n, &wireFormat{version: newestVersion, options: []javaio.Entry{long("MaxInactivityDuration", 1000)}})
		c.expect(new(brokerInfo))
		c.expect(&bare{of: kindKeepAlive})
		c.expectHangup()
	})
}

func TestSendersWhoStallInALargeFrameHoldUpNobodyAndAreToldWhy(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		large := text(1, strings.Repeat("x", 200<<10))
		large.Destination.Name = "large"
		frame, err := appendFrame(nil, newestVersion, large)
		testkit.Must(t, err)
		stall := func(sent int) *client {
			c := connect(t, n, connectionInfo{})
			_, err := c.conn.Write(frame[:sent])
			testkit.Must(t, err)
			time.Sleep(time.Millisecond)
			return c
		}
		announcer := stall(100)
		for range 12 {
			stall(100)
		}
		first := stall(len(frame) - 1)
		for range 2 { // with the first, all the memory for frames of this size
			stall(len(frame) - 1)
		}
		time.Sleep(2 * time.Second)

		began := time.Now()
		connect(t, n, connectionInfo{}).do(large)
		if took := time.Since(began); took > 100*time.Millisecond {
			t.Errorf("a send took %v", took)
		}
		first.expectError("while others waited for the memory that it held")
		time.Sleep(jms.DefaultTimeout / 2)
		testkit.Must(t, announcer.conn.SetDeadline(time.Now().Add(jms.DefaultTimeout)))
		announcer.expectError("slow for too long")
	})
}

func TestASendThatTheMetadataHasNoRoomForIsAResourceAllocationException(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.ChangePolicy(`{usage: {metadata: 16KiB}, queues: {jobs: {store_limit: 1MiB}}}`)
		c := connect(t, n, connectionInfo{})
		for i := range int64(20) {
			m := text(1+i, "")
			m.Group = fmt.Sprintf("%01000d", i)
			c.write(m)
		}
		var e connectionError
		if c.expect(&e); e.failure.class != "javax.jms.ResourceAllocationException" || !strings.HasPrefix(e.failure.message, "metadata_full") {
			t.Errorf("got %v", e.failure)
		}
	})
}
