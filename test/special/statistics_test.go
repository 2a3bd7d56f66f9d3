package special

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/stomptest"
)

var mapEntry = regexp.MustCompile(`<string>(\w+)</string>\s*<\w+>([^<]*)<`)

// hasFigures checks a reply for entries that are written as name=value.
func hasFigures(f fixture, reply stomptest.Frame, want string) {
	f.Helper()
	got := map[string]string{}
	for _, entry := range mapEntry.FindAllStringSubmatch(reply.Body, -1) {
		got[entry[1]] = entry[2]
	}
	for entry := range strings.FieldsSeq(want) {
		if name, value, _ := strings.Cut(entry, "="); got[name] != value {
			f.Errorf("got %v, want %s", got, entry)
		}
	}
}

func TestStatisticsCoverTheClusterAndStayInNoQueue(t *testing.T) {
	onNodes(t, 3, func(f fixture) {
		c, reader := f.connect(), f.connectTo(f.Cluster.Nodes()[1], "client-id:reader")
		for range 3 {
			c.send("/queue/a.1", "x")
		}
		c.send("/queue/a.2", "x", delay(time.Hour))
		reader.subscribe("/queue/a.1", "ack:client", "activemq.prefetchSize:1")
		reader.do("ACK", "", "message-id:"+reader.next().Headers["message-id"])
		reader.next()
		reader.subscribe("/topic/a.3")

		replies := c.ask("/queue/ActiveMQ.Statistics.Destination.a.*", "correlation-id:7", "ActiveMQ.Statistics.Destination.List.End.With.Null:true")
		testkit.Equal(f, "the replies", len(replies), 3)
		testkit.Equal(f, "the correlation id", replies[2].Headers["correlation-id"], "7")
		hasFigures(f, replies[0], "destinationName=queue://a.1 size=2 enqueueCount=3 dequeueCount=1 consumerCount=1 producerCount=0")
		hasFigures(f, replies[1], "destinationName=queue://a.2 size=0")
		hasFigures(f, replies[2], "size=")
		hasFigures(f, c.ask("/topic/ActiveMQ.Statistics.Destination.a.3")[0], "destinationName=topic://a.3 consumerCount=1 enqueueCount=")
		hasFigures(f, c.ask("/queue/ActiveMQ.Statistics.Broker")[0], "brokerName=sluice size=2 consumerCount=3")
		hasFigures(f, c.ask("/queue/ActiveMQ.Statistics.Subscription")[1], "destinationName=a.1 clientId=reader prefetchSize=1 dispatchedCounter=2 dequeueCounter=1")

		_, err := f.Client.Do(f.Ctx, http.MethodGet, "/v1/queues/ActiveMQ.Statistics.Broker", nil)
		testkit.ErrorIs(f, err, client.ErrNotFound)
	})
}
