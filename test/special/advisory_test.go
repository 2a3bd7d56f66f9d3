package special

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

const (
	advisories = "/topic/ActiveMQ.Advisory."
	asJSON     = "transformation:jms-advisory-json"
)

// told checks the next advisory's topic and headers, and that its data structure has some words.
func (c stomp) told(topic, words string, headers ...string) {
	c.t.Helper()
	m := c.next(append(headers, "destination:"+advisories+topic)...)
	for word := range strings.FieldsSeq(words) {
		if !strings.Contains(m.Body, word) || strings.Contains(m.Body, password) {
			c.t.Fatalf("got %v, want %q and no password", m, word)
		}
	}
}

func TestConsumersAreToldOfAcrossTheClusterAlsoWhenTheirNodeDies(t *testing.T) {
	onNodes(t, 3, func(f fixture) {
		const topic = "Consumer.Queue.q"
		near, far := f.Cluster.Leader(), f.Cluster.Followers()[0]
		f.connectTo(far, "client-id:first").subscribe("/queue/q", "selector:colour = 'red'").subscribe("/queue/other")
		watcher := f.connectTo(near).subscribe(advisories+topic, asJSON)
		watcher.told(topic, "ConsumerInfo colour", "consumerCount:1", "type:Advisory")

		f.connectTo(far).subscribe("/queue/q").do("DISCONNECT", "")
		watcher.told(topic, "ConsumerInfo", "consumerCount:2")
		watcher.told(topic, "RemoveInfo", "consumerCount:1")

		f.Dial(near.Addr()).Inbox()
		watcher.told(topic, "ConsumerInfo", "consumerCount:2")
		far.Kill()
		watcher.told(topic, "RemoveInfo", "consumerCount:1")
		watcher.expect("")
	})
}

func TestDestinationsAreReplayedAndThenFollowed(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		c := f.connect()
		c.send("/queue/q", "x")
		c.send("/topic/hidden", "x", delay(time.Hour))
		c.subscribe("/topic/old")
		watcher := f.connect().subscribe(advisories+"Queue,"+advisories+"Topic,"+advisories+"TempQueue", asJSON)
		watcher.told("Queue", "DestinationInfo")
		watcher.told("Topic", "old")

		c.send("/topic/new", "x", "reply-to:/temp-queue/r")
		c.send("/topic/new", "x")
		f.Manage(http.MethodDelete, "")
		for _, topic := range []string{"TempQueue", "Topic", "Queue"} {
			watcher.told(topic, "DestinationInfo")
		}
		watcher.expect("")
	})
}

func TestMessagesThatExpireDieOrFindNoConsumerAreToldOf(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		c, watcher := f.connect(), f.connect().subscribe(advisories+"Expired.>,"+advisories+"MessageDLQd.Queue.*,"+advisories+"NoConsumer.Topic.>")
		soon := fmt.Sprint("expires:", time.Now().Add(time.Second).UnixMilli())
		c.do("SEND", "lost", "destination:/topic/t")
		testkit.Equal(f, "its body", watcher.next("destination:"+advisories+"NoConsumer.Topic.t").Body, "lost")
		c.do("SEND", "x", "destination:/queue/dropped", soon)
		c.send("/queue/kept", "x", soon)
		watcher.told("Expired.Queue.dropped", "")
		watcher.told("Expired.Queue.kept", "")
		watcher.told("MessageDLQd.Queue.kept", "")

		c.send("/queue/q", "x")
		c.subscribe("/queue/q", "ack:client").do("NACK", "", "message-id:"+c.next().Headers["message-id"])
		watcher.told("MessageDLQd.Queue.q", "")
		watcher.expect("")
	})
}

func TestAdvisoriesObeyPrefetchAndSelectors(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		watcher := f.connect().subscribe(advisories+"Consumer.>", "ack:client", "activemq.prefetchSize:1", "selector:consumerCount > 1")
		for range 3 {
			f.connect().subscribe("/queue/q")
		}
		first := watcher.next("consumerCount:2")
		watcher.expect("")
		watcher.do("ACK", "", "message-id:"+first.Headers["message-id"])
		watcher.next("consumerCount:3")
	})
}

func TestAdvisoriesAndStatisticsShowOnlyWhatRightsAllow(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		f.addUser("root", `{"admin": [">"]}`)
		f.Fixture = f.Dial(f.Cluster.Addr(), client.Credentials("root", password))
		f.addUser("viewer", `{"view": ["open"], "admin": ["$temp.>"]}`)
		f.connectAs("root").subscribe("/queue/secret").subscribe("/queue/open")
		viewer := f.connectAs("viewer")
		viewer.refused("permission_denied", "SUBSCRIBE", advisories+"Connection")
		viewer.refused("permission_denied", "SUBSCRIBE", advisories+"Consumer.Queue.secret")
		viewer.refused("permission_denied", "SUBSCRIBE", advisories+"MessageDLQd.Queue.open")
		viewer.subscribe(advisories+">", asJSON)
		seen := viewer.rest()
		if all := bodiesOf(seen); len(seen) != 2 || strings.Contains(all, "secret") {
			f.Fatalf("got %v, want the queue open and its consumer", seen)
		}
		viewer = f.connectAs("viewer")
		viewer.refused("permission_denied", "SEND", "/queue/ActiveMQ.Statistics.Destination.secret", "reply-to:/temp-queue/r")
		testkit.Equal(f, "the replies", len(viewer.ask("/queue/ActiveMQ.Statistics.Destination.>")), 1)

		connections := f.connectAs("root").subscribe(advisories+"Connection", asJSON).rest()
		if all := bodiesOf(connections); !strings.Contains(all, "viewer") || strings.Contains(all, password) {
			f.Fatalf("got %v, want the viewer's connection and no password", connections)
		}
	})
}
