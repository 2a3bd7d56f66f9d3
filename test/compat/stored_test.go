package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// One story is told twice, and each telling's names start with its own word. The early one is
// in the snapshot and the backup; the late one is only in the log.
const early, late = "early", "late"

const (
	// manyMessages is enough for a list to be stored in pages.
	manyMessages = 300
	// largeMessages of largeBytes, in one transaction, make a log entry with a file of its own.
	largeMessages, largeBytes = 3, 3 << 20
	// throngMessages are on their way to throngSubscriptions as the backup is taken.
	throngMessages, throngSubscriptions = 1024, 64
)

// storedPolicy uses every key. Nothing in it waits for less than an hour or more than a day.
const storedPolicy = `{
	"usage": {"store": 67108864, "temp": 16777216},
	"queues": {
		"~.>": {"backoff": "1h", "max_backoff": "2h", "max_attempts": 5, "dedup_window": "1h", "ack_timeout": "3h", "prefetch": 10},
		"~.moved": {"retry_queue": "~.again"},
		"~.doomed": {"dead_letter": "~.graveyard"},
		"~.held": {"ordered": true, "delivery_quota": ["~.workers"]},
		"~.throttled": {"delivery_quota": ["~.pace"]},
		"~.flaky": {"breaker": {"enabled": true, "failure_ratio": 0.5, "min_calls": 1, "open_for": "1h", "per": "key"}},
		"~.small": {"store_limit": 2048, "when_full": "block", "full_timeout": "1h", "publish_quota": ["~.watched"]},
		"~.unused": {"memory_limit": 1048576, "cursor": "memory", "producer_flow_control": false}
	},
	"quotas": {
		"~.bucket": {"rate": "1/h", "burst": 10},
		"~.awaited": {"rate": "1/h", "max_waiting": 5},
		"~.leaky": {"algorithm": "leaky-bucket", "rate": "1/h", "max_wait": "2s"},
		"~.sliding": {"algorithm": "sliding-window", "rate": "5/h", "per": "key", "overrides": {"big": {"rate": "50/h"}}},
		"~.fixed": {"algorithm": "fixed-window", "rate": "5/h"},
		"~.pool": {"algorithm": "concurrency", "limit": 5, "permit_ttl": "1h"},
		"~.workers": {"algorithm": "concurrency", "limit": 1},
		"~.pace": {"rate": "1/h", "per": "key"},
		"~.watched": {"rate": "1/h", "cost": "bytes", "shadow": true},
		"~.fuse": {"algorithm": "breaker", "failure_ratio": 0.9, "min_calls": 2, "window": "1h", "open_for": "1h", "probes": 2, "slow_call": "1h", "slow_ratio": 0.75}
	}
}`

// telling is one telling of the story, on a running node.
type telling struct {
	t    *testing.T
	node *proc.Node
	word string
}

// own puts the telling's word in place of each ~.
func (s telling) own(text string) string { return strings.ReplaceAll(text, "~", s.word) }

func (s telling) shows(path, want string) {
	s.t.Helper()
	shows(s.t, s.node, s.own(path), s.own(want))
}

func (s telling) request(method, path, body string) []byte {
	s.t.Helper()
	return request(s.t, s.node, method, s.own(path), s.own(body))
}

// serve starts a node on a copy of a fixture, with its wall clock some time after the writing.
func serve(t *testing.T, file string, downtime time.Duration) *proc.Node {
	c := proc.New(t, 1, "--allow-anonymous")
	n := c.Nodes[0]
	unpack(t, file, n.Dir)
	setClock(t, n, writtenAt.Add(downtime))
	c.Start()
	shows(t, n, "/v1/replica/recount", `{"agrees": true}`)
	return n
}

func eachTelling(t *testing.T, downtime time.Duration, check func(s telling, release string)) {
	eachRelease(t, func(t *testing.T, release string) {
		files := map[string][]string{backupFile: {early}}
		for _, logStore := range logStores {
			files[settledFile(logStore)] = []string{early, late}
		}
		for file, words := range files {
			t.Run(file, func(t *testing.T) {
				t.Parallel()
				n := serve(t, filepath.Join(release, file), downtime)
				// A restored node is a new member. It releases what the old one's clients held just after it is ready.
				testkit.Eventually(t, func() error {
					return covers(request(t, n, http.MethodGet, "/v1/queues/"+early+".held", ""), []byte(`{"consumers": 0}`))
				})
				for _, word := range words {
					t.Run(word, func(t *testing.T) { check(telling{t, n, word}, filepath.Base(release)) })
				}
				shows(t, n, "/v1/replica/recount", `{"agrees": true}`)
			})
		}
	})
}

func TestStoredDataIsAsItWasLeft(t *testing.T) {
	eachTelling(t, 0, func(s telling, release string) {
		s.shows("/v1/policy", storedPolicy)
		s.checkMessages()
		s.checkRepeats()
		s.checkBacklogs()
		s.checkFailures()
		s.checkWaits()
		s.checkSubscriptions()
		if s.checkQuotas(); release != "v0.1.0" {
			s.checkBilling()
			s.checkMigration()
		}
		s.checkUsers()
		s.checkJMS()
		s.checkWhatEndedWithItsConnection()
	})
}

// Timers and whatever expires are read only when they fall due.
func TestStoredTimersFallDue(t *testing.T) {
	eachTelling(t, 30*24*time.Hour, func(s telling, _ string) {
		s.takes("~.delayed", `{"body": "in an hour"}`)
		s.takes("~.retried", `{"body": "failed once", "attempt": 2}`)
		s.takes("~.again", `{"body": "failed elsewhere", "origin": "~.moved", "reason": "timeout"}`)
		s.takes("~.snoozed", `{"body": "its key waits"}`)
		s.takes("~.throttled", `{"body": "second"}`)
		s.takes("~.flaky", `{"body": "behind the breaker"}`)
		s.takes("~.mail.dead", `{"body": "with everything", "reason": "expired"}`)
		var jms []struct{ Origin, Body string }
		testkit.Must(s.t, json.Unmarshal(s.request(http.MethodGet, "/v1/queues/ActiveMQ.DLQ/messages", ""), &jms))
		if !bytes.Contains(asJSON(jms), []byte(s.own(`{"Origin":"~.jms","Body":"from JMS"}`))) {
			s.t.Errorf("the expired JMS message is not among %v", jms)
		}
		s.shows("/v1/quotas/~.bucket", `{"remaining": 10}`)
		s.shows("/v1/quotas/~.pool", `{"remaining": 5}`)
		s.shows("/v1/quotas/~.fuse", `{"state": "closed"}`)
		if reply := greet(s.t, s.node).call("publish", frame{"to": s.own("~.mail"), "dedup_id": "order-1"}); reply["duplicate"] != nil {
			s.t.Error("a dedup id outlived its window")
		}
	})
}

func TestAFanOutThatWasUnderWayEnds(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		if filepath.Base(release) == "v0.1.0" {
			t.Skip("this release fanned out at once")
		}
		s := telling{t, serve(t, filepath.Join(release, backupFile), 0), early}
		for i := range throngSubscriptions {
			s.shows(fmt.Sprintf("/v1/queues/%d@~.throng", i), fmt.Sprintf(`{"ready": %d}`, throngMessages))
		}
		s.takesFrom(frame{"from": s.own("~.throng"), "topic": true, "durable": "0"}, `{"body": ""}`)
	})
}

func TestALogWithNoSnapshotIsReplayed(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		for _, logStore := range logStores {
			t.Run(logStore, func(t *testing.T) {
				t.Parallel()
				n := serve(t, filepath.Join(release, youngFile(logStore)), 0)
				shows(t, n, "/v1/cluster", `{"nodes": [{"name": "n1"}]}`)
				c := greet(t, n)
				consumer := c.consume(frame{"from": "large", "prefetch": 1})
				for i := range largeMessages {
					delivery := c.await("deliver", "consumer", consumer)
					if body, _ := delivery["body"].([]byte); !bytes.Equal(body, largeBody(i)) {
						t.Errorf("large message %d has changed", i)
					}
					c.call("settle", frame{"consumer": consumer, "up_to": delivery["tag"]})
				}
			})
		}
	})
}

func TestARevivedLogIsReplayed(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		for _, logStore := range logStores {
			t.Run(logStore, func(t *testing.T) {
				if !hasRevived(release, logStore) {
					t.Skip("this release's recovery logged nothing")
				}
				t.Parallel()
				n := serve(t, filepath.Join(release, revivedFile(logStore)), 0)
				c := greet(t, n)
				delivery := c.await("deliver", "consumer", c.consume(frame{"from": "revived"}))
				if body, _ := delivery["body"].([]byte); string(body) != "kept" {
					t.Errorf("the message holds %q", body)
				}
			})
		}
	})
}

func largeBody(i int) []byte { return bytes.Repeat([]byte{'a' + byte(i)}, largeBytes) }

// takes consumes and acks a queue's next messages, whose deliver frames must cover the wanted.
func (s telling) takes(queue string, wanted ...string) {
	s.t.Helper()
	s.takesFrom(frame{"from": s.own(queue)}, wanted...)
}

func (s telling) takesFrom(source frame, wanted ...string) {
	s.t.Helper()
	c := greet(s.t, s.node)
	source["prefetch"] = len(wanted)
	consumer := c.consume(source)
	for _, want := range wanted {
		delivery := c.await("deliver", "consumer", consumer)
		body, _ := delivery["body"].([]byte)
		delivery["body"] = string(body)
		if err := covers(asJSON(delivery), []byte(s.own(want))); err != nil {
			s.t.Fatalf("from %s: %v", source["from"], err)
		}
		c.send("settle", frame{"consumer": consumer, "tags": []any{delivery["tag"]}})
	}
	c.call("stop", frame{"consumer": consumer})
}

type peeked struct {
	ID                      uint64
	Published, Due, Expires time.Time
}

func (s telling) peek(queue string) (messages []peeked) {
	s.t.Helper()
	testkit.Must(s.t, json.Unmarshal(s.request(http.MethodGet, "/v1/queues/"+queue+"/messages", ""), &messages))
	if len(messages) == 0 {
		s.t.Fatalf("%s is empty", s.own(queue))
	}
	return messages
}

func (s telling) checkMessages() {
	s.shows("/v1/queues/~.mail/messages", `[{
		"state": "ready", "body": "with everything", "key": "ann", "priority": 7, "headers": {"lang": "fr", "näme": "välue"}
	}]`)
	mail, delayed := s.peek("~.mail")[0], s.peek("~.delayed")[0]
	if since := mail.Published.Sub(writtenAt); since < 0 || since > 10*time.Minute || mail.Expires.Sub(mail.Published) != time.Hour {
		s.t.Errorf("a message that lives an hour from %v has the times %+v", writtenAt, mail)
	}
	if delayed.Due.Sub(delayed.Published) != time.Hour {
		s.t.Errorf("a message delayed by an hour has the times %+v", delayed)
	}
	s.shows("/v1/queues/~.binary/messages", `[{"body_base64": "AP/+"}]`)
	s.takes("~.ranked", `{"body": "high", "priority": 9}`, `{"body": "usual", "non_persistent": true}`, `{"body": "low", "priority": 0}`)
}

func (s telling) checkRepeats() {
	c, first := greet(s.t, s.node), s.peek("~.mail")[0].ID
	if reply := c.call("publish", frame{"to": s.own("~.mail"), "dedup_id": "order-1"}); reply["duplicate"] != true || reply.number("message_id") != first {
		s.t.Errorf("the dedup id of message %d got %v", first, reply)
	}
	if reply := c.call("publish", frame{"to": s.own("~.mail"), "producer": s.word, "seq": 1, "resent": true}); reply.number("message_id") != first {
		s.t.Errorf("a resend of message %d got %v", first, reply)
	}
	s.shows("/v1/queues/~.mail", `{"ready": 1, "published": 1}`)
}

func (s telling) checkBacklogs() {
	var long, wide []string
	for i := range manyMessages {
		long = append(long, fmt.Sprintf(`{"body": "%d"}`, i))
		wide = append(wide, fmt.Sprintf(`{"key": %q}`, strconv.Itoa(i)))
	}
	s.takes("~.long", long...)
	s.takes("~.wide", wide...)
	s.shows("/v1/queues/~.acked", `{"ready": 1, "published": 2, "acked": 1}`)
	s.takes("~.acked", `{"body": "second"}`)
	s.takes("~.output", `{"body": "committed with the ack"}`)
	s.shows("/v1/queues/~.purged", `{"ready": 0, "published": 1}`)
	s.lacks("/v1/queues", `"~.deleted"`)
}

func (s telling) lacks(path, text string) {
	s.t.Helper()
	if answer := s.request(http.MethodGet, path, ""); bytes.Contains(answer, []byte(s.own(text))) {
		s.t.Errorf("GET %s still has %s", path, s.own(text))
	}
}

func (s telling) checkFailures() {
	s.shows("/v1/queues/~.retried/messages", `[{"state": "delayed", "attempts": 1}]`)
	s.shows("/v1/queues/~.again/messages", `[{"state": "delayed", "origin": "~.moved", "reason": "timeout"}]`)
	s.shows("/v1/queues/~.graveyard/messages", `[{"body": "buried", "origin": "~.doomed", "reason": "malformed", "attempts": 1}]`)
	s.shows("/v1/queues/~.doomed", `{"ready": 1, "dead": 2}`)
	s.request(http.MethodPost, "/v1/queues/~.graveyard/redrive", "")
	s.takes("~.doomed", `{"body": "buried"}`, `{"body": "redriven"}`)
}

func (s telling) checkWaits() {
	c := greet(s.t, s.node)
	for _, queue := range []string{"~.paused", "~.snoozed", "~.throttled", "~.flaky"} {
		c.consume(frame{"from": s.own(queue)})
		s.shows("/v1/queues/"+queue, `{"ready": 1, "unacked": 0, "consumers": 1}`)
	}
	s.shows("/v1/queues/~.paused", `{"paused": true}`)
	s.shows("/v1/queues/~.delayed", `{"ready": 0, "delayed": 1}`)
}

func (s telling) checkSubscriptions() {
	greet(s.t, s.node).call("publish", frame{"to": s.own("~.news.sport"), "topic": true, "body": "new"})
	for _, durable := range []string{"audit", "search"} {
		s.takesFrom(frame{"from": s.own("~.news.>"), "topic": true, "durable": durable},
			`{"body": "to all", "to": "~.news.world", "topic": true}`, `{"body": "new"}`)
	}
	s.lacks("/v1/queues", "@~.crowd")
}

func (s telling) checkQuotas() {
	s.shows("/v1/quotas/~.bucket", `{"remaining": 7, "admitted": 1}`)
	s.shows("/v1/quotas/~.fixed", `{"remaining": 3}`)
	s.shows("/v1/quotas/~.pool", `{"remaining": 3}`)
	s.shows("/v1/quotas/~.fuse", `{"state": "open"}`)
	s.shows("/v1/quotas/~.watched", `{"would_refuse": 2}`)
	c := greet(s.t, s.node)
	for key, want := range map[string]uint64{"small": 2, "big": 47, "unseen": 4} {
		if reply := c.call("acquire", frame{"quotas": []string{s.own("~.sliding")}, "key": key}); reply.number("remaining") != want {
			s.t.Errorf("key %s got %v, want %d remaining", key, reply, want)
		}
	}
	if reply := c.try("acquire", frame{"quotas": []string{s.own("~.leaky")}}); reply["code"] != "quota_exceeded" {
		s.t.Errorf("a spent leaky bucket gave %v", reply)
	}
}

// billingPolicy has the keys that came after the first release.
const billingPolicy = `{"quotas": {
	"~.monthly": {"rate": "10/month", "time_zone": "Asia/Kathmandu", "per": "key", "plans": {"~-pro": {"rate": "100/month"}, "~-banned": {"rate": "0/month"}}},
	"~.tokens": {"rate": "1/h", "burst": 100, "per": "key", "overdraft": true, "reserve_ttl": "1h"},
	"~.warming": {"rate": "1/h", "burst": 30, "warm_up": "1h"},
	"~.adaptive": {"algorithm": "concurrency", "limit": 50, "adaptive": true, "permit_ttl": "1h"}
}}`

func (s telling) checkBilling() {
	s.shows("/v1/policy", billingPolicy)
	s.shows("/v1/plans/~-pro/keys", `{"keys": ["~-ann", "~-bob"]}`)
	for key, want := range map[string]string{
		"ann": `{"plan": "~-pro", "remaining": 93}`, "bob": `{"plan": "~-pro", "remaining": 96}`, "cat": `{"remaining": 10}`, "eve": `{"plan": "~-banned", "limit": 0}`,
	} {
		s.shows("/v1/quotas/~.monthly?key=~-"+key, want)
	}
	var fresh struct {
		ResetMS int64 `json:"reset_ms"`
	}
	testkit.Must(s.t, json.Unmarshal(s.request(http.MethodPost, "/v1/quotas/~.monthly/acquire?key=new", ""), &fresh))
	const aheadOfUTC = 5*time.Hour + 45*time.Minute
	if left := time.Duration(fresh.ResetMS) * time.Millisecond; (31*24*time.Hour - aheadOfUTC - left).Truncate(time.Hour) != 0 {
		s.t.Errorf("in its first hour by UTC, January in Kathmandu has %v to go", left)
	}
	s.shows("/v1/quotas/~.tokens?key=deep", `{"remaining": 0, "used": 150}`)
	s.shows("/v1/quotas/~.warming", `{"remaining": 24}`)
	s.shows("/v1/quotas/~.adaptive", `{"remaining": 18}`)

	var kept []struct{ Body string }
	testkit.Must(s.t, json.Unmarshal(s.request(http.MethodGet, "/v1/queues/~.reservation/messages", ""), &kept))
	s.shows("/v1/quotas/~.tokens?key=k", `{"remaining": 40}`)
	s.request(http.MethodPost, "/v1/permits/"+kept[0].Body+"/release?used=20", "")
	s.shows("/v1/quotas/~.tokens?key=k", `{"remaining": 70}`)
}

func (s telling) checkUsers() {
	ctx, name := s.t.Context(), s.own("~-shop")
	s.lacks("/v1/users", "~-gone")
	if _, err := client.Dial(ctx, s.node.Addr(), client.Credentials(name, "wrong")); !errors.Is(err, client.ErrUnauthenticated) {
		s.t.Errorf("a wrong password gave %v", err)
	}
	c, err := client.Dial(ctx, s.node.Addr(), client.Credentials(name, "shop password"))
	testkit.Must(s.t, err)
	defer c.Close()
	_, err = c.Publish(ctx, "orders.new", nil)
	testkit.Must(s.t, err)
	if _, err := c.Publish(ctx, "invoices.new", nil); !errors.Is(err, client.ErrPermissionDenied) {
		s.t.Errorf("a publish without the right gave %v", err)
	}
	var users []json.RawMessage
	testkit.Must(s.t, json.Unmarshal(s.request(http.MethodGet, "/v1/users", ""), &users))
	for _, user := range users {
		if covers(user, fmt.Appendf(nil, `{"name": %q, "rights": %s}`, name, shopRights)) == nil {
			return
		}
	}
	s.t.Errorf("%s does not have %s among %s", name, shopRights, users)
}

const shopRights = `{"publish": ["orders.>"], "consume": ["invoices.*"], "acquire": ["api"], "view": ["reports"], "admin": ["scratch.>"]}`

func (s telling) checkJMS() {
	jms := dialSTOMP(s.t, s.node, s.own("~-app"))
	jms.send("SUBSCRIBE", "", "id:1", s.own("destination:/queue/~.jms"))
	jms.expect("MESSAGE", "from JMS", "content-length:8", "correlation-id:c-1", "type:invoice", "reply-to:/queue/answers",
		"JMSXGroupID:g", "colour:red", "persistent:true", "priority:6")
	s.takes("~.sorted", `{"body": "passed over"}`, `{"body": "picked", "redelivered": true}`)
}

func (s telling) checkWhatEndedWithItsConnection() {
	s.takes("~.held", `{"body": "leased", "redelivered": true}`)
	s.shows("/v1/quotas/~.awaited", `{"waiting": 0}`)
	s.lacks("/v1/queues", "$temp.")
	s.lacks("/v1/queues", `"subscriber"`)
	c := greet(s.t, s.node)
	c.call("publish", frame{"to": s.own("~.small"), "body": make([]byte, 400)})
	if reply := c.try("publish", frame{"to": s.own("~.small"), "body": make([]byte, 700)}); reply["code"] != "queue_full" {
		s.t.Errorf("a publish past the queue's limit got %v", reply)
	}
}
