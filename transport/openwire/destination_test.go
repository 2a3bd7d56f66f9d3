package openwire

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	sluicemessage "github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

func TestARetroactiveConsumerBeginsWithWhatItsTopicsKeep(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.ChangePolicy(`topics: {"prices.>": {keep_acked: 20s}}`)
		c := connect(t, n, connectionInfo{})
		for i, name := range []string{"prices.us", "prices.eu", "news", "prices.us"} {
			c.do(sentTo(topic(name), int64(i+1)))
		}
		all := listen(t, n, consumerInfo{from: topic("prices.>,prices.us,news"), retroactive: true})
		durable := listen(t, n, consumerInfo{from: topic("prices.us"), durable: "audit", retroactive: true})
		plain := listen(t, n, consumerInfo{from: topic("prices.us")})
		c.do(sentTo(topic("prices.us"), 5))
		all.expectSequences(1, 2, 4, 5)
		durable.expectSequences(1, 4, 5)
		plain.expectSequences(5)

		time.Sleep(23 * time.Second)
		if archive := n.Queue("*kept@prices.us"); archive.Name != "" {
			t.Errorf("after its time there is still %+v", archive)
		}
	})
}

func TestALongRecoveryIsNotOvertaken(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		const kept = 3000
		n.ChangePolicy(`topics: {prices: {keep_acked: 1h}}`)
		c := connect(t, n, connectionInfo{})
		for _, sequence := range upTo(kept - 1) {
			c.write(sentTo(topic("prices"), sequence))
		}
		c.do(sentTo(topic("prices"), kept))
		c.write(&consumerInfo{consumer: consumerID, from: topic("prices"), prefetch: 2 * kept, retroactive: true})
		c.write(sentTo(topic("prices"), kept+1))
		c.expectSequences(upTo(kept + 1)...)
	})
}

func TestADurableSubscriptionWithoutItsStemKeepsItsBacklog(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.Subscribe("audit", "prices.>")
		n.Publish(sluicemessage.Message{To: "prices.eu", Topic: true, Body: []byte("old")})
		if m := listen(t, n, consumerInfo{from: topic("prices.>"), durable: "audit"}).receive(); string(m.Body[lengthSize:]) != "old" {
			t.Errorf("got %+v", m)
		}
	})
}

func TestRightsHoldForStemsAndForDestroying(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.Restrict("ann", access.Rights{Consume: []string{"prices.>", "jobs"}})
		c := connect(t, n, connectionInfo{user: "ann", password: jmstest.Password})
		c.refused(&destinationInfo{destination: jobs, remove: true}, "JMSSecurityException")
		c.do(&consumerInfo{consumer: consumerID, from: topic("prices.>"), prefetch: 10})
		for _, name := range []destination.Name{"prices", "prices.eu"} {
			n.Publish(sluicemessage.Message{To: name, Topic: true})
		}
		if m := c.receive(); m.Destination != topic("prices.eu") {
			t.Errorf("she got a message of %s", m.Destination)
		}
	})
}

func TestOnlyADestinationThatNobodyReadsIsDestroyed(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.ChangePolicy(`topics: {prices: {keep_acked: 1h}}`)
		c := connect(t, n, connectionInfo{})
		for name, d := range map[string]jmsmodel.Destination{"jobs": jobs, "*kept@prices": topic("prices")} {
			c.do(&destinationInfo{destination: d, remove: true})
			c.do(sentTo(d, 1))
			c.do(&consumerInfo{consumer: consumerID, from: d})
			if c.refused(&destinationInfo{destination: d, remove: true}, plainException); n.Queue(name).Published != 1 {
				t.Errorf("%s is gone", name)
			}
			c.write(&remove{object: consumerID})
			if c.do(&destinationInfo{destination: d, remove: true}); n.Queue(name).Published != 0 {
				t.Errorf("%s is still there", name)
			}
		}
	})
}

func TestAGroupKeepsItsOrderAndIsChargedToItsKeyHeader(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		const groups, each = 40, 2
		n.ChangePolicy(`{quotas: {gateway: {rate: 10/s, burst: 1, per: key}}, queues: {jobs: {key_header: merchant, delivery_quota: gateway}}}`)
		c := connect(t, n, connectionInfo{})
		send := func(sequence int64, group, merchant string) {
			m := text(sequence, "job")
			m.Group, m.Properties = group, []javaio.Entry{{Name: "merchant", Value: javaio.Text(merchant)}}
			c.do(m)
		}
		for _, sequence := range upTo(groups * each) {
			send(sequence, fmt.Sprint("order", sequence%groups), "busy")
		}
		send(0, "other", "quiet")
		listener, began, last := listen(t, n, consumerInfo{from: jobs}), time.Now(), map[string]int64{}
		for range groups*each + 1 {
			m := listener.receive()
			if m.ID.Sequence < last[m.Group] || m.Group == "other" && time.Since(began) > time.Second/2 {
				t.Errorf("message %d of %s came after %v", m.ID.Sequence, m.Group, time.Since(began))
			}
			last[m.Group] = m.ID.Sequence
			listener.write(&ack{consumer: id{kindConsumerID, "ID:listener", 1, 1}, meaning: ackStandard, last: m.ID, count: 1})
		}
		if took := time.Since(began); len(last) != groups+1 || took < 7800*time.Millisecond || took > 9*time.Second {
			t.Errorf("%d groups took %v, at 10 messages a second", len(last), took)
		}
		testkit.Until(t, "all are acked", func() bool { return n.Queue("jobs").Acked == groups*each+1 })
	})
}
