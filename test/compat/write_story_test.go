package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
)

// story leaves what stored_test.go looks for. Its connections stay open until the node is killed.
type story struct {
	telling
	*conn
}

func tell(s telling) {
	s.request(http.MethodPatch, "/v1/policy", `{"set": `+storedPolicy+`}`)
	st := story{s, greet(s.t, s.node)}
	st.addUsers()
	st.publishMessages()
	st.fillBacklogs()
	st.failMessages()
	st.makeQueuesWait()
	st.actOnMessages()
	st.subscribe()
	st.spendQuotas()
	st.billKeys()
	st.migrate()
	st.speakJMS()
	st.leaveInDoubt()
	st.leaveWorkInHand()
}

func (s story) publish(queue string, f frame) {
	f["to"] = s.own(queue)
	s.call("publish", f)
}

// settleNext gives a queue's next message a verdict, and leaves the rest as they were.
func (s story) settleNext(queue string, verdict frame) {
	consumer := s.consume(frame{"from": s.own(queue), "prefetch": 1})
	verdict["consumer"], verdict["up_to"] = consumer, s.await("deliver", "consumer", consumer)["tag"]
	s.call("settle", verdict)
	s.call("stop", frame{"consumer": consumer})
}

func (s story) addUsers() {
	s.request(http.MethodPut, "/v1/users/~-admin", `{"password": "admin password", "rights": {"admin": [">"]}}`)
	s.request(http.MethodPut, "/v1/users/~-shop", `{"password": "shop password", "rights": `+shopRights+`}`)
	s.request(http.MethodPut, "/v1/users/~-gone", `{"password": "gone password", "rights": {"view": [">"]}}`)
	s.request(http.MethodDelete, "/v1/users/~-gone", "")
}

var hour = time.Hour.Milliseconds()

func (s story) publishMessages() {
	s.publish("~.mail", frame{
		"body": "with everything", "key": "ann", "priority": 7, "headers": frame{"lang": "fr", "näme": "välue"},
		"ttl_ms": hour, "dedup_id": "order-1", "producer": s.word, "seq": 1,
	})
	s.publish("~.delayed", frame{"body": "in an hour", "delay_ms": hour})
	s.publish("~.binary", frame{"body": []byte{0, 0xFF, 0xFE}})
	s.publish("~.ranked", frame{"body": "low", "priority": 0})
	s.publish("~.ranked", frame{"body": "usual", "non_persistent": true})
	s.publish("~.ranked", frame{"body": "high", "priority": 9})
}

func (s story) fillBacklogs() {
	var messages []frame
	for i := range manyMessages {
		messages = append(messages, frame{"to": s.own("~.long"), "body": strconv.Itoa(i)}, frame{"to": s.own("~.wide"), "key": strconv.Itoa(i)})
	}
	s.call("commit", frame{"messages": messages})

	s.publish("~.acked", frame{"body": "first"})
	s.publish("~.acked", frame{"body": "second"})
	consumer := s.consume(frame{"from": s.own("~.acked"), "prefetch": 1})
	s.call("commit", frame{
		"messages": []frame{{"to": s.own("~.output"), "body": "committed with the ack"}},
		"acks":     []frame{{"consumer": consumer, "tag": s.await("deliver", "consumer", consumer)["tag"]}},
	})
	s.call("stop", frame{"consumer": consumer})

	s.publish("~.purged", frame{})
	s.request(http.MethodDelete, "/v1/queues/~.purged/messages", "")
	s.publish("~.deleted", frame{})
	s.request(http.MethodDelete, "/v1/queues/~.deleted", "")
}

func (s story) failMessages() {
	s.publish("~.retried", frame{"body": "failed once"})
	s.settleNext("~.retried", frame{"verdict": "failed"})
	s.publish("~.moved", frame{"body": "failed elsewhere"})
	s.settleNext("~.moved", frame{"verdict": "failed", "reason": "timeout"})

	s.publish("~.doomed", frame{"body": "redriven"})
	s.settleNext("~.doomed", frame{"verdict": "hopeless"})
	s.request(http.MethodPost, "/v1/queues/~.graveyard/redrive", "")
	s.publish("~.doomed", frame{"body": "buried", "priority": 5})
	s.settleNext("~.doomed", frame{"verdict": "hopeless", "reason": "malformed"})
}

func (s story) makeQueuesWait() {
	s.publish("~.paused", frame{})
	for _, action := range []string{"pause", "resume", "pause"} {
		s.request(http.MethodPost, "/v1/queues/~.paused/"+action, "")
	}
	s.publish("~.snoozed", frame{"body": "its key waits", "key": "k"})
	s.settleNext("~.snoozed", frame{"verdict": "key_postponed", "delay_ms": hour})
	s.publish("~.throttled", frame{"body": "first", "key": "k"})
	s.settleNext("~.throttled", frame{})
	s.publish("~.throttled", frame{"body": "second", "key": "k"})
	s.publish("~.throttled", frame{"key": "another"}) // a lone key would wait without a timer
	s.settleNext("~.throttled", frame{})
	s.publish("~.flaky", frame{"body": "opens the breaker", "key": "k"})
	s.settleNext("~.flaky", frame{"verdict": "failed"})
	s.publish("~.flaky", frame{"body": "behind the breaker", "key": "k"})
}

func (s story) actOnMessages() {
	s.request(http.MethodPatch, "/v1/policy", `{"set": {
		"queues": {"~.kept": {"keep_acked": "24h"}}, "schedules": {"~.yearly": {"cron": "0 0 1 1 *", "queue": "~.years"}, "~.often": {"every": "1s", "queue": "~.ticks"}}}}`)
	s.publish("~.kept", frame{"body": "acked", "key": "k"})
	s.settleNext("~.kept", frame{})
	s.request(http.MethodPost, "/v1/queues/~.kept/pause?key=k", "")

	s.publish("~.chosen", frame{"body": "lives on"})
	s.publish("~.chosen", frame{"body": "expires behind it", "ttl_ms": hour})
	s.publish("~.chosen", frame{"body": "moved", "key": "k"})
	s.request(http.MethodPost, "/v1/queues/~.chosen/move?key=k&to=~.elsewhere", "")

	s.await("deliver", "consumer", s.consume(frame{"from": s.own("~.ticks"), "prefetch": 1}))
	s.request(http.MethodPatch, "/v1/policy", `{"delete_schedules": ["~.often"]}`)
}

func (s story) subscribe() {
	for _, durable := range []string{"audit", "search"} {
		s.call("stop", frame{"consumer": s.consume(frame{"from": s.own("~.news.>"), "topic": true, "durable": durable})})
	}
	s.consume(frame{"from": s.own("~.news.*"), "topic": true})
	s.publish("~.news.world", frame{"body": "to all", "topic": true})
}

func (s story) spendQuotas() {
	claim := func(quota, key string, n int) frame {
		return frame{"quotas": []string{s.own(quota)}, "key": key, "n": n}
	}
	s.call("acquire", claim("~.bucket", "", 3))
	s.call("acquire", claim("~.leaky", "", 1))
	s.call("acquire", claim("~.sliding", "small", 2))
	s.call("acquire", claim("~.sliding", "big", 2))
	s.call("acquire", claim("~.fixed", "", 2))
	for range 2 {
		s.call("release", frame{"permit": s.call("acquire", claim("~.fuse", "", 1))["permit"], "failed": true})
	}
	s.request(http.MethodPost, "/v1/quotas/~.pool/acquire?n=2", "") // outlasts a restart
	s.call("acquire", claim("~.pool", "", 1))                       // does not

	wait := claim("~.awaited", "", 1)
	s.call("acquire", wait)
	wait["wait_ms"] = 24 * hour
	withdrawn := s.send("acquire", wait)
	s.send("acquire", wait)
	s.awaitDocument("/v1/quotas/~.awaited", `{"waiting": 2}`)
	s.write(encode(s.conn.t, frame{"op": "cancel", "id": withdrawn}))
	s.await("reply", "id", withdrawn)
}

// billKeys leaves what checkBilling looks for.
func (s story) billKeys() {
	s.request(http.MethodPatch, "/v1/policy", `{"set": `+billingPolicy+`}`)
	acquire := func(quotas, query string) (permit uint64) {
		var grant struct{ Permit uint64 }
		testkit.Must(s.conn.t, json.Unmarshal(s.request(http.MethodPost, "/v1/quotas/"+quotas+"/acquire?"+query, ""), &grant))
		return grant.Permit
	}
	s.request(http.MethodPatch, "/v1/plans", `[{"key": "~-ann", "plan": "~-pro"}, {"key": "~-eve", "plan": "~-banned"}]`)
	acquire("~.monthly,~.tokens", "key.~.monthly=~-ann&n.~.monthly=7&key.~.tokens=deep&n.~.tokens=150")
	acquire("~.monthly", "key=~-bob&n=4")
	s.request(http.MethodPut, "/v1/plans/~-pro/keys/~-bob", "")
	acquire("~.monthly", "key=~-cat&n=4")
	s.request(http.MethodPost, "/v1/quotas/~.monthly/reset?key=~-cat", "")

	s.request(http.MethodPost, fmt.Sprintf("/v1/permits/%d/release?used=10", acquire("~.tokens", "key=k&n=30&reserve")), "")
	s.publish("~.reservation", frame{"body": fmt.Sprint(acquire("~.tokens", "key=k&n=50&reserve"))})
	acquire("~.warming", "n=2")
	acquire("~.adaptive", "n=2")

	s.send("acquire", frame{"charges": []frame{{"quota": s.own("~.tokens"), "key": "deep", "n": 1}, {"quota": s.own("~.warming"), "n": 2}}, "wait_ms": 24 * hour})
	s.awaitDocument("/v1/quotas/~.tokens", `{"waiting": 1}`)
}

func (s story) awaitDocument(path, want string) {
	testkit.Eventually(s.conn.t, func() error { return covers(s.request(http.MethodGet, path, ""), []byte(want)) })
}

func (s story) speakJMS() {
	dialSTOMP(s.conn.t, s.node, s.own("~-visitor")).call("DISCONNECT", "")
	jms := dialSTOMP(s.conn.t, s.node, s.own("~-app"))
	jms.call("SEND", "from JMS", s.own("destination:/queue/~.jms"), "content-length:8", "persistent:true", "priority:6",
		"correlation-id:c-1", "type:invoice", "reply-to:/queue/answers", "JMSXGroupID:g", "colour:red",
		fmt.Sprint("expires:", time.Now().UnixMilli()+hour))
	s.publish("~.repeats", frame{"body": "first"}) // the scheduler takes a moment, and the queue must be there to be watched
	jms.call("SEND", "repeated", s.own("destination:/queue/~.repeats"), "persistent:true", "AMQ_SCHEDULED_DELAY:1", "AMQ_SCHEDULED_PERIOD:31536000000", "AMQ_SCHEDULED_REPEAT:1")
	s.awaitDocument("/v1/queues/~.repeats", `{"ready": 2}`)
	jms.call("SEND", "", "destination:/temp-queue/replies")
	jms.call("SEND", "", "destination:/temp-topic/events")

	s.publish("~.sorted", frame{"body": "passed over"})
	s.publish("~.sorted", frame{"body": "picked", "headers": frame{"colour": "red"}})
	jms.send("SUBSCRIBE", "", "id:1", s.own("destination:/queue/~.sorted"), "ack:client", "selector:colour = 'red'")
	jms.expect("MESSAGE", "picked")
}

func (s story) leaveWorkInHand() {
	s.publish("~.held", frame{"body": "leased"})
	s.await("deliver", "consumer", s.consume(frame{"from": s.own("~.held")}))

	// A blocked publish asks for a turn once another has taken room that it waited for.
	s.publish("~.small", frame{"body": make([]byte, 1000)})
	s.await("blocked", "id", s.send("publish", frame{"to": s.own("~.small"), "body": make([]byte, 1500), "producer": s.own("~-blocked"), "seq": 1}))
	s.publish("~.small", frame{"body": make([]byte, 10)})
}

// startLongPurge returns while the node is discarding messages, which takes it several entries.
// Subscriptions to one topic hold them, as their pages are alike and so compress well. They are
// filled while a fan-out is prepared, which is then under way too.
func startLongPurge(s telling) {
	const subscriptions, messages = 192, 512
	c, topic := greet(s.t, s.node), s.own("~.crowd")
	var unsubscribes []byte
	for i := range subscriptions {
		c.send("stop", frame{"consumer": c.consume(frame{"from": topic, "topic": true, "durable": strconv.Itoa(i)})})
		unsubscribes = append(unsubscribes, encode(s.t, frame{"op": "unsubscribe", "from": topic, "durable": strconv.Itoa(i)})...)
	}
	c.call("commit", frame{"messages": slices.Repeat([]frame{{"to": topic, "topic": true}}, messages)})
	startLongFanOut(s)
	c.write(unsubscribes)
	c.call("publish", frame{"to": s.own("~.fence")})
}

// startLongFanOut returns while the node is giving a topic's messages to its subscriptions.
func startLongFanOut(s telling) {
	c, topic := greet(s.t, s.node), s.own("~.throng")
	for i := range throngSubscriptions {
		c.send("stop", frame{"consumer": c.consume(frame{"from": topic, "topic": true, "durable": strconv.Itoa(i)})})
	}
	c.call("commit", frame{"messages": slices.Repeat([]frame{{"to": topic, "topic": true}}, throngMessages)})
}
