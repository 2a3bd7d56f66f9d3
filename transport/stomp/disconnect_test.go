package stomp

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

func disconnectAll(n *jmstest.Node) {
	for c := range n.Broker.Connections(broker.ConnectionID{}, broker.ConnectionFilter{}) {
		n.Broker.Disconnect(c.ID)
	}
}

func TestAClientThatAnOperatorDisconnectsHearsWhy(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.Publish(message.Message{To: "jobs"})
		c := connect(t, n)
		c.write("SUBSCRIBE", "", "id:1", "destination:/queue/jobs", "ack:client")
		c.expect("MESSAGE")
		disconnectAll(n)
		c.expectError("canceled: an operator closed this connection")
		c.expectHangup()
		testkit.AwaitEqual(t, "the ready messages", 1, func() int64 { return n.Queue("jobs").Ready })
		testkit.Equal(t, "the failed attempts", n.Queue("jobs").Failed, 0)
	})
}

func TestAClientThatReadsNothingIsDisconnectedAllTheSame(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		for range 40 {
			n.Publish(message.Message{To: "jobs", Body: []byte(strings.Repeat("x", jmstest.MaxMessage))})
		}
		c := connect(t, n)
		c.write("SUBSCRIBE", "", "id:1", "destination:/queue/jobs", "ack:client")
		time.Sleep(5 * time.Second) // until the node is stuck in a write
		disconnectAll(n)
		time.Sleep(3 * time.Second)
		if _, err := io.WriteString(c.conn, "\n"); err == nil {
			t.Error("the connection stayed open")
		}
		testkit.Equal(t, "the ready messages", n.Queue("jobs").Ready, 40)
	})
}
