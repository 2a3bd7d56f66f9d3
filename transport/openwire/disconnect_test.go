package openwire

import (
	"fmt"
	"testing"

	"github.com/sluicemq/sluice/internal/broker"
	sluicemessage "github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

func TestAClientThatAnOperatorDisconnectsHearsWhy(t *testing.T) {
	t.Parallel()
	for _, failsOver := range []bool{false, true} {
		t.Run(fmt.Sprint("failover=", failsOver), func(t *testing.T) {
			usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
				n.Publish(sluicemessage.Message{To: "jobs"})
				c := connect(t, n, connectionInfo{clientID: "app", failsOver: failsOver})
				c.do(&consumerInfo{consumer: consumerID, from: jobs, prefetch: 10})
				c.receive()
				for listed := range n.Broker.Connections(broker.ConnectionID{}, broker.ConnectionFilter{}) {
					testkit.Equal(t, "the client", listed.Login.Protocol+" "+listed.Login.ClientName, "openwire app")
					n.Broker.Disconnect(listed.ID)
				}
				c.expectError("an operator closed this connection")
				c.expectHangup()
				testkit.AwaitEqual(t, "the ready messages", 1, func() int64 { return n.Queue("jobs").Ready })
				testkit.Equal(t, "the failed attempts", n.Queue("jobs").Failed, 0)
				connect(t, n, connectionInfo{clientID: "app"}) // its id is free
			})
		})
	}
}
