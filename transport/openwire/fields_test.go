package openwire

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	sluicemessage "github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

var roomy = jmstest.Setup{NewServer: NewServer, Policy: "queues: {jobs: {ack_timeout: 1h}}"}

func topic(name string) jmsmodel.Destination {
	return jmsmodel.Destination{Kind: jmsmodel.Topic, Name: name}
}

func sentTo(to jmsmodel.Destination, sequence int64) *message {
	m := text(sequence, "job")
	m.Destination = to
	return m
}

// listen opens a connection with one consumer, whose prefetch is 1,000 unless it says.
func listen(t *testing.T, n *jmstest.Node, info consumerInfo) *client {
	c := connect(t, n, connectionInfo{})
	if info.consumer = (id{kindConsumerID, "ID:listener", 1, 1}); info.prefetch == 0 {
		info.prefetch = 1000
	}
	c.do(&info)
	return c
}

// expectSequences receives messages with these numbers, and returns the last.
func (c *client) expectSequences(want ...int64) (m *message) {
	c.t.Helper()
	for _, sequence := range want {
		if m = c.receive(); m == nil || m.ID.Sequence != sequence {
			c.t.Fatalf("got %+v, want number %d of %v", m, sequence, want)
		}
	}
	return m
}

func upTo(last int64) (sequences []int64) {
	for i := range last {
		sequences = append(sequences, i+1)
	}
	return sequences
}

func TestEveryFieldOfAMessageIsDelivered(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, sent := connect(t, n, connectionInfo{}), sentTo(jmsmodel.Destination{Name: "jobs, ,audit,jobs"}, 1)
		sent.EmptyCorrelationID, sent.EmptyType, sent.User, sent.Alias = true, true, "ann", "ID:AMQP_UUID:1"
		sent.transaction = id{kind: kindLocalTransaction, connection: "ID:c", value: 7}
		c.write(&transactionInfo{transaction: sent.transaction, step: begin})
		c.write(sent)
		began := time.Now().UnixMilli()
		c.do(&transactionInfo{transaction: sent.transaction, step: commit})
		if jobs, audit := n.Queue("jobs").Ready, n.Queue("audit").Ready; jobs != 1 || audit != 1 {
			t.Fatalf("the members have %d and %d, want one each", jobs, audit)
		}
		time.Sleep(time.Second)
		m := listen(t, n, consumerInfo{from: jobs, selector: "JMSCorrelationID = '' AND JMSType = '' AND JMSXUserID = 'ann' AND " +
			"JMSXProducerTXID = 'TX:ID:c:7' AND JMSMessageID = 'ID:AMQP_UUID:1' AND JMSActiveMQBrokerInTime > 0"}).receive()
		if !m.EmptyCorrelationID || !m.EmptyType || m.User != "ann" || m.Alias != sent.Alias || m.transaction != sent.transaction ||
			m.Destination != jobs || m.Origin != sent.Destination || m.BrokerIn < began || m.BrokerOut < m.BrokerIn+1000 {
			t.Errorf("got %+v", m)
		}
	})
}

func TestABodyIsDeliveredAsItWasSent(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, listener, long := connect(t, n, connectionInfo{}), listen(t, n, consumerInfo{from: jobs}), bytes.Repeat([]byte("😀"), 1000)
		for i, sent := range []jmsmodel.Message{
			{Form: jmsmodel.Text, Body: []byte("😀")},
			{Form: jmsmodel.Text, Body: []byte("\xf0\x9f\x98\x80"), Verbatim: true},
			{Form: jmsmodel.Text, Body: long, Deflated: true},
			{Form: jmsmodel.Bytes, Body: long, Deflated: true},
			{Form: jmsmodel.Text, Body: []byte("ftp://files/1"), Blob: &jmsmodel.Blob{MIMEType: "image/png", DeletedByBroker: true}},
		} {
			sent.ID, sent.Destination = text(int64(i+1), "").ID, jobs
			packed := pack(&sent, 0)
			c.do(packed)
			m := listener.receive()
			if m.Form != packed.Form || !bytes.Equal(m.Body, packed.Body) || m.Compressed != sent.Deflated || len(m.Body) > 100 {
				t.Errorf("%+v came as %+v", packed, m)
			}
			if err := m.unpackBody(1<<20, nil); err != nil || !bytes.Equal(m.Body, sent.Body) || fmt.Sprint(m.Blob) != fmt.Sprint(sent.Blob) {
				t.Errorf("%+v came as %+v, %v", sent, m, err)
			}
		}
	})
}

func TestWhatAMessageCannotAskForIsRefused(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, aimed, retained := connect(t, n, connectionInfo{}), text(1, "a"), sentTo(topic("prices"), 2)
		aimed.target, retained.Properties = consumerID, []javaio.Entry{{Name: "ActiveMQ.Retain", Value: javaio.Text("true")}}
		c.refused(aimed, plainException)
		c.refused(retained, plainException)
		c.refused(&connectionInfo{connection: id{kind: kindConnectionID, connection: "ID:another"}}, plainException)
	})
}

func TestAFinalWildcardCoversItsStem(t *testing.T) {
	for _, kind := range []jmsmodel.Kind{jmsmodel.Queue, jmsmodel.Topic} {
		t.Run(fmt.Sprint(kind), func(t *testing.T) {
			roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
				at := func(name string) jmsmodel.Destination { return jmsmodel.Destination{Kind: kind, Name: name} }
				c, prices, doubled := connect(t, n, connectionInfo{}), listen(t, n, consumerInfo{from: at("prices.>")}), listen(t, n, consumerInfo{from: at("a.*.>.>")})
				if made := n.Queue("prices"); made.Name != "" {
					t.Errorf("the consumer made %+v", made)
				}
				for i, name := range []string{"prices", "prices.eu", "prices.*", "prices.to do@eu"} {
					c.do(sentTo(at(name), int64(i+1)))
					if m := prices.receive(); m.Destination != at(name) {
						t.Errorf("a send to %s came from %s", name, m.Destination)
					}
				}
				c.do(sentTo(at("a"), 5))
				c.do(sentTo(at("a.b"), 6))
				doubled.expectSequences(6)
			})
		})
	}
}

func TestABrowserShowsWhatConsumersHold(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n, connectionInfo{})
		listen(t, n, consumerInfo{from: jobs, prefetch: 50})
		listen(t, n, consumerInfo{from: jobs, prefetch: 50})
		for _, sequence := range upTo(110) {
			c.do(text(sequence, "job"))
		}
		testkit.Until(t, "they hold 100", func() bool { return n.Queue("jobs").Unacked == 100 })
		browser := listen(t, n, consumerInfo{from: jobs, browse: true})
		if browser.expectSequences(upTo(110)...); browser.receive() != nil {
			t.Error("the browse went on")
		}
	})
}

func TestSendsOutOfOrderAreStoredOnceAndAsTheyCame(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		old := connect(t, n, connectionInfo{clientID: "app", failsOver: true})
		for _, sequence := range []int64{1, 3, 2, 6} {
			old.do(text(sequence, "job"))
		}
		fresh := connect(t, n, connectionInfo{clientID: "app", failsOver: true, reconnected: true})
		for _, sequence := range []int64{2, 3, 5, 4, 6} {
			fresh.write(text(sequence, "job"))
		}
		fresh.do(text(7, "job"))
		listen(t, n, consumerInfo{from: jobs}).expectSequences(1, 3, 2, 6, 5, 4, 7)
	})
}

func TestASendAfterAFailoverWaitsAsLongAsItMust(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.ChangePolicy("queues: {jobs: {store_limit: 1KiB}}")
		n.Publish(sluicemessage.Message{To: "jobs", Body: make([]byte, 800)})
		var senders []*client
		for i := range int64(2) {
			c, m := connect(t, n, connectionInfo{failsOver: true, reconnected: true}), text(1, strings.Repeat("x", 500))
			m.ID.Producer, m.wantsAnswer = i, true
			c.write(m)
			testkit.Must(t, c.conn.SetDeadline(time.Time{}))
			senders = append(senders, c)
		}
		time.Sleep(11 * time.Minute)
		n.ChangePolicy("queues: {jobs: {store_limit: 1MiB}}")
		for _, c := range senders {
			c.expect(new(response))
		}
		if got := n.Queue("jobs").Ready; got != 3 {
			t.Errorf("%d are stored, want 3", got)
		}
	})
}

func TestAConsumerIsServedOnlyWhenThoseOfHigherPriorityAreFull(t *testing.T) {
	for name, priorities := range map[string][2]byte{"raised": {0, 5}, "lowered": {0xff, 0}} {
		t.Run(name, func(t *testing.T) {
			roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
				c, low := connect(t, n, connectionInfo{}), listen(t, n, consumerInfo{from: jobs, priority: priorities[0]})
				high := listen(t, n, consumerInfo{from: jobs, prefetch: 20, priority: priorities[1]})
				for _, sequence := range upTo(21) {
					m := text(sequence, "job")
					m.Group = fmt.Sprint(sequence)
					c.do(m)
				}
				high.expectSequences(upTo(20)...)
				low.expectSequences(21)
			})
		})
	}
}

func TestAnExclusiveConsumerOfHigherPriorityTakesOver(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n, connectionInfo{})
		for i, priority := range []byte{0, 5, 127, 127} {
			newest := listen(t, n, consumerInfo{from: jobs, exclusive: true, priority: priority})
			listen(t, n, consumerInfo{from: jobs, exclusive: true, priority: min(priority, 5)})
			c.do(text(int64(i+1), "job"))
			newest.expectSequences(int64(i + 1))
		}
	})
}

func TestAClosedGroupBeginsAgainOnAnotherConsumer(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, sequence := connect(t, n, connectionInfo{}), int64(0)
		send := func(to *client, group string, groupSequence int32, wantFirst bool) {
			t.Helper()
			sequence++
			m := text(sequence, "job")
			m.Group, m.GroupSequence = group, groupSequence
			if c.do(m); to.expectSequences(sequence).FirstOfGroup != wantFirst {
				t.Errorf("for message %d, JMSXGroupFirstForConsumer is not %v", sequence, wantFirst)
			}
		}
		old := listen(t, n, consumerInfo{from: jobs})
		send(old, "a", 0, true)
		send(old, "b", 0, true)
		preferred := listen(t, n, consumerInfo{from: jobs, priority: 1})
		send(old, "a", 0, false)
		send(old, "a", -1, false)
		send(preferred, "a", 0, true)
		send(old, "b", 0, false)
	})
}

func TestAKeyFromAPropertyIsNoGroup(t *testing.T) {
	roomy.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		n.ChangePolicy("queues: {jobs: {key_header: merchant}}")
		c := connect(t, n, connectionInfo{})
		for _, sequence := range upTo(2) {
			m, listener := text(sequence, "job"), listen(t, n, consumerInfo{from: jobs, prefetch: 1})
			m.Properties = []javaio.Entry{{Name: "merchant", Value: javaio.Text("acme")}}
			c.do(m)
			if got := listener.expectSequences(sequence); got.Group != "" || got.FirstOfGroup {
				t.Errorf("got %+v", got)
			}
		}
	})
}
