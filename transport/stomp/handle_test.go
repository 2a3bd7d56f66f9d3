package stomp

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

// connectAs logs in with one version.
func connectAs(t *testing.T, n *jmstest.Node, v version) *client {
	c := connect(t, n, "accept-version:"+string(v))
	c.version = v
	return c
}

func (c *client) expectBodies(bodies ...string) (frames []*frame) {
	c.t.Helper()
	for _, body := range bodies {
		f := c.expect("MESSAGE")
		testkit.Equal(c.t, "the body", string(f.body), body)
		frames = append(frames, f)
	}
	return frames
}

func (c *client) send(path string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.do("SEND", body, "destination:"+path)
	}
}

func TestConnectedAnswersTheRequestAndNamesTheClient(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := dial(t, n)
		c.write("STOMP", "", "accept-version:1.2", "request-id:7", `client-id:host\c1`)
		f := c.expect("CONNECTED")
		testkit.Equal(t, "the ids", f.get("response-id")+f.get("receipt-id")+f.get("session"), "77host:1")
		if !strings.Contains(f.get("server"), "ActiveMQ") {
			t.Errorf("stomp-php would not know the server %q", f.get("server"))
		}
	})
}

func TestWhatActiveMQToleratesIsTolerated(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n, "heart-beat:1000,0")
		for range 10 {
			time.Sleep(time.Second)
			_, err := io.WriteString(c.conn, "\x00")
			testkit.Must(t, err)
		}
		c.do("SEND", "a", "destination: /queue/q?consumer.prefetchSize=1", "no colon", "reply-to:/elsewhere")
		c.do("SUB", "", "destination:/queue/q", "id:s", "ack: client", "activemq.prefetchSize=1", "activemq.dispatchAsync:true")
		f := c.expectBodies("a")[0]
		if _, kept := f.lookup("no colon"); !kept || f.get("reply-to") != "/elsewhere" {
			t.Errorf("got %q", f)
		}
		c.do("ACK", "", "id:"+f.get("ack"), "content-length:99")
		c.do("UNSUB", "", "id:s")
	})
}

func TestAFrameThatNoClientSendsEndsTheConnection(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		connect(t, n).send("/queue/q", "a")
		for _, command := range []string{"SED", "CONNECT", "RECEIPT"} {
			c := connect(t, n)
			c.do("SUBSCRIBE", "", "destination:/queue/q", "id:s", "ack:client")
			c.expectBodies("a")
			c.write(command, "")
			c.expectError("bad_request")
			c.expectHangup()
		}
	})
}

func TestAHeaderThatCannotWorkIsRefused(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		for command, headers := range map[string][]string{
			"SEND": {"amq-msg-type:map", "timestamp:now", "JMSDeliveryMode:maybe", "JMSXDeliveryCount:3", ":nameless"},
			"SUBSCRIBE": {
				"transformation:custom", "activemq.priority:128", "activemq.prefetchSize:-1", "activemq.networkSubscription:true",
				"selector:a = NULL",
			},
		} {
			for _, h := range headers {
				c.write(command, "", "destination:/queue/q", "id:s", h)
				c.expectError("bad_request")
			}
		}
		c.send("/queue/q", "a")
		c.do("SUBSCRIBE", "", "destination:/queue/q", "id:s", "ack:client", "activemq.browser:True")
		c.write("NACK", "", "id:"+c.expectBodies("a", "")[0].get("ack"))
		c.expectError("bad_request: a browser")
	})
}

func TestHeadersWorkUnderTheirJMSNames(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		c.do("SEND", "a", "destination:/queue/q", "JMSCorrelationID:c", "JMSType:t", "JMSPriority:7", "JMSTimestamp:1234",
			"JMSDeliveryMode:persistent", "JMSReplyTo:topic://r")
		c.do("SUBSCRIBE", "", "destination:/queue/q", "id:s")
		f := c.expect("MESSAGE")
		for name, want := range map[string]string{
			"correlation-id": "c", "type": "t", "priority": "7", "timestamp": "1234", "persistent": "true", "reply-to": "/topic/r",
		} {
			testkit.Equal(t, name, f.get(name), want)
		}
	})
}

func TestExpiresIsATimeOnTheNodesClock(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, consumer := connect(t, n), connect(t, n)
		for _, path := range []string{"/queue/q", "/topic/t"} {
			consumer.do("SUBSCRIBE", "", "destination:"+path, "id:"+path)
			c.do("SEND", "late", "destination:"+path, "persistent:true", fmt.Sprint("expires:", time.Now().UnixMilli()-100))
			time.Sleep(time.Second)
			c.send(path, "timely")
			consumer.expectBodies("timely")
		}
		c.do("SEND", "", "destination:/queue/idle", "timestamp:1234", fmt.Sprint("expires:", time.Now().UnixMilli()+500))
		time.Sleep(time.Second)
		testkit.Equal(t, "the messages left", n.Queue("idle").Ready, 0)
		c.do("SUBSCRIBE", "", "destination:/queue/ActiveMQ.DLQ", "id:dead")
		testkit.Equal(t, "the origin", c.expectBodies("late")[0].get("original-destination"), "/queue/q")
	})
}

func TestALaterAckDoesNotConsumeWhatANackCovered(t *testing.T) {
	for name, extra := range map[string][]string{"at once": nil, "in a transaction": {"transaction:t"}} {
		t.Run(name, func(t *testing.T) {
			usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
				c := connect(t, n)
				c.send("/queue/q", "done", "a", "b", "c")
				c.do("SUBSCRIBE", "", "destination:/queue/q", "id:s", "ack:client")
				frames := c.expectBodies("done", "a", "b", "c")
				c.do("BEGIN", "", "transaction:t")
				c.do("ACK", "", append(extra, "id:"+frames[0].get("ack"))...)
				c.do("NACK", "", append(extra, "id:"+frames[2].get("ack"))...)
				c.write("ACK", "", append(extra, "id:"+frames[3].get("ack"))...)
				c.write("COMMIT", "", "transaction:t")
				c.write("DISCONNECT", "")
				c.expectHangup()
				other := connect(t, n)
				other.do("SUBSCRIBE", "", "destination:/queue/q", "id:s")
				testkit.Equal(t, "redelivered", other.expectBodies("a")[0].get("redelivered"), "true")
				time.Sleep(time.Second)
				testkit.Equal(t, "the messages left", n.Queue("q").Ready+n.Queue("q").Delayed+n.Queue("q").Unacked, 0)
			})
		})
	}
}

func TestAMessageBeforeANackCanStillBeAcked(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		c.send("/queue/q", "a", "b", "c")
		c.do("SUBSCRIBE", "", "destination:/queue/q", "id:s", "ack:client")
		frames := c.expectBodies("a", "b", "c")
		c.do("NACK", "", "id:"+frames[1].get("ack"))
		c.do("ACK", "", "id:"+frames[0].get("ack"))
		c.do("ACK", "", "id:"+frames[2].get("ack"))
		testkit.Equal(t, "the messages left", n.Queue("q").Ready+n.Queue("q").Delayed+n.Queue("q").Unacked, 0)
	})
}

func TestACommitTakesEffectThoughItsClientLeavesAtOnce(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		for _, leave := range []string{"UNSUBSCRIBE", "DISCONNECT"} {
			c := connect(t, n)
			c.send("/queue/q", leave)
			c.do("SUBSCRIBE", "", "destination:/queue/q", "id:s", "ack:client")
			id := c.expectBodies(leave)[0].get("ack")
			c.write("BEGIN", "", "transaction:t")
			c.write("SEND", "", "destination:/queue/results", "transaction:t")
			c.write("ACK", "", "id:"+id, "transaction:t")
			c.write("COMMIT", "", "transaction:t")
			c.do(leave, "", "id:s")
		}
		testkit.Equal(t, "the results", n.Queue("results").Ready, 2)
		testkit.Equal(t, "the messages left", n.Queue("q").Ready, 0)
	})
}

func TestADurableSubscriptionInUseIsNotDeleted(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		const durable = "activemq.subscriptionName:audit"
		c, other := connect(t, n), connect(t, n)
		c.do("SUBSCRIBE", "", "destination:/topic/t", "id:s", "ack:client", durable)
		other.send("/topic/t", "kept")
		c.expectBodies("kept")
		for _, remover := range []*client{c, other} {
			remover.write("UNSUBSCRIBE", "", "id:s", durable)
			remover.expectError("in_use")
		}
		c.do("UNSUBSCRIBE", "", "id:s")
		c.do("SUBSCRIBE", "", "destination:/topic/t", "id:s", "ack:client", durable)
		c.expectBodies("kept")

		c.write("UNSUBSCRIBE", "", "id:s")
		c.do("UNSUBSCRIBE", "", "id:s", durable)
		c.write("UNSUBSCRIBE", "", "id:s", durable)
		c.expectError("not_found")
	})
}

func TestAClientIDIsFreeForOneWhoLeftWithoutWaiting(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		for range 5 {
			c := connect(t, n, "client-id:app")
			c.do("SUBSCRIBE", "", "destination:/topic/t", "id:s", "activemq.subscriptionName:audit")
			c.write("DISCONNECT", "")
		}
	})
}

func TestVersion10KnowsASubscriptionByItsDestination(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connectAs(t, n, v10)
		c.do("SUBSCRIBE", "", "destination:/queue/q", "id:named")
		c.do("SUBSCRIBE", "", "destination:/queue/q", "selector:a = 1")
		c.do("SUBSCRIBE", "", "destination:/queue/q", "selector:a = 2")
		for left := range 3 {
			testkit.Equal(t, "the consumers", n.Queue("q").Consumers, 3-left)
			c.do("UNSUBSCRIBE", "", "destination:/queue/q")
		}
		c.write("UNSUBSCRIBE", "", "destination:/queue/q")
		c.expectError("not_found")
	})
}

func TestAMapIsSentAndReceivedAsText(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		const json = `{"map":{"entry":{"string":"a","int":1}}}`
		const xml = "<map>\n  <entry>\n    <string>a</string>\n    <int>1</int>\n  </entry>\n</map>"
		c := connect(t, n)
		for i, test := range []struct{ sent, body, asked, named, want string }{
			{"jms-map-json", json, "jms-xml", "jms-map-xml", xml},
			{"jms-map-xml", xml, "jms-json", "jms-map-json", json},
			{"jms-map-json", json, "", "jms-map-json", ""},
			{"jms-byte", json, "jms-map-xml", "jms-map-xml", json},
			{"their own", json, "", "their own", json},
		} {
			path := fmt.Sprint("destination:/queue/q", i)
			c.do("SEND", test.body, path, "transformation:"+test.sent)
			c.do("SUBSCRIBE", "", path, "id:"+path, "transformation:"+test.asked)
			f := c.expectBodies(test.want)[0]
			testkit.Equal(t, "the transformation and its error", f.get(transformationHeader)+f.get(failureHeader), test.named)
		}
	})
}

func TestABodyThatCannotBeTransformedGoesOnWithTheReason(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, consumer := connect(t, n), connect(t, n)
		consumer.do("SUBSCRIBE", "", "destination:/queue/q", "id:s")
		for name, want := range map[string]string{"jms-map-json": "not with map", "jms-object-json": "Java objects", "jms-json": "for SUBSCRIBE"} {
			c.do("SEND", `{"order":1}`, "destination:/queue/q", "transformation:"+name)
			if got := consumer.expectBodies(`{"order":1}`)[0].get(failureHeader); !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	})
}

func deflatedMap(value string) *jmsmodel.Message {
	c := javaio.NewWriter(nil)
	c.Entries(&[]javaio.Entry{{Name: "a", Value: javaio.Text(value)}})
	var body bytes.Buffer
	deflater := zlib.NewWriter(&body)
	_, _ = deflater.Write(c.Buffer())
	deflater.Close()
	return &jmsmodel.Message{Form: jmsmodel.Map, Body: body.Bytes(), Compressed: true}
}

func TestWhatOnlyJMSOrTheBrokerSendsIsShownOrPassedOnWhole(t *testing.T) {
	bomb := deflatedMap(strings.Repeat("x", 1<<20))
	consumer := &jmsmodel.Consumer{ID: jmsmodel.MemberID{Connection: "ID:c", Session: 1, Value: 2}}
	advisory := func(a jmsmodel.Advice) *jmsmodel.Message {
		return &jmsmodel.Message{Form: jmsmodel.Empty, Type: jmsmodel.AdvisoryType, Advice: a}
	}
	for _, test := range []struct {
		m             *jmsmodel.Message
		asked         transformation
		want, failure string
	}{
		{deflatedMap("b"), jmsJSON, `{"map":{"entry":{"string":["a","b"]}}}`, ""},
		{bomb, jmsJSON, string(bomb.Body), "inflates to more"},
		{&jmsmodel.Message{Form: jmsmodel.Object, Body: []byte("\xac\xed")}, objectJSON, "\xac\xed", "Java objects"},
		{&jmsmodel.Message{Form: jmsmodel.Map, Type: jmsmodel.AdvisoryType}, "", "<map/>", ""},
		{advisory(&jmsmodel.Departure{Of: consumer}), "", `{"RemoveInfo":{"commandId":0,"responseRequired":false,` +
			`"objectId":{"@class":"ConsumerId","connectionId":"ID:c","sessionId":1,"value":2},"lastDeliveredSequenceId":-2}}`, ""},
		{advisory(&jmsmodel.DestinationChange{Destination: jmsmodel.Destination{Name: "q"}, Gone: true}), jmsJSON,
			`{"DestinationInfo":{"commandId":0,"responseRequired":false,` +
				`"destination":{"@class":"ActiveMQQueue","string":"q","null":""},"operationType":1}}`, ""},
	} {
		f := new(frame)
		test.asked.write(f, test.m)
		if got := f.get(failureHeader); string(f.body) != test.want || !strings.Contains(got, test.failure) || (got == "") != (test.failure == "") {
			t.Errorf("got %.300q; want %.300q and the failure %q", f, test.want, test.failure)
		}
	}
}
