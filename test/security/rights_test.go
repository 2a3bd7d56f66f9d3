package security

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/wire"
)

func TestEachRouteNeedsItsRightOverItsName(t *testing.T) {
	d := locked(t, "--pprof")
	d.expect(http.StatusOK, admin, "PUT /v1/policy", `{quotas: {a.quota: {rate: 1000/s}}}`)
	d.expect(http.StatusCreated, admin, "POST /v1/queues/a.queue/messages", "")
	users := map[string]login{
		"nothing":   d.add("nothing", `{}`),
		"elsewhere": d.add("elsewhere", `{"admin": ["b.>"]}`),
	}
	for _, right := range []string{"publish", "consume", "acquire", "view", "admin"} {
		users[right] = d.add("may-"+right, `{"`+right+`": ["a.>"]}`)
	}
	for _, route := range []struct{ line, body, allowed string }{
		{"POST /v1/queues/a.queue/messages", "", "publish admin"},
		{"POST /v1/topics/a.topic/messages", "", "publish admin"},
		{"GET /v1/queues/a.queue/messages", "", "consume admin"},
		{"GET /v1/queues/a.queue", "", "view admin"},
		{"GET /v1/queues/a.queue/explain", "", "view admin"},
		{"GET /console/queue?name=a.queue", "", "view admin"},
		{"GET /v1/quotas/a.quota", "", "view admin"},
		{"GET /console/quota?name=a.quota", "", "view admin"},
		{"POST /v1/quotas/a.quota/acquire", "", "acquire admin"},
		{"GET /v1/quotas/a.quota/check", "", "acquire admin"},
		{"POST /v1/quotas/a.quota,b.quota/acquire", "", ""},
		{"GET /v1/usage", "", "view admin elsewhere"},
		{"GET /v1/cluster", "", "view admin elsewhere"},
		{"GET /metrics", "", "view admin elsewhere"},
		{"GET /v1/policy", "", "view admin elsewhere"},
		{"PATCH /v1/policy", `{"set": {"queues": {"a.*": {"dead_letter": "a.dead", "publish_quota": ["a.quota"]}}}}`, "admin"},
		{"PATCH /v1/policy?dry_run", `{"set": {"quotas": {"a.quota": {"rate": "1/s"}}}}`, "admin"},
		{"PATCH /v1/policy", `{"delete_queues": ["a.*"]}`, "admin"},
		{"PATCH /v1/policy", `{"set": {"queues": {"a.*": {"dead_letter": "c.orders"}}}}`, ""},
		{"PATCH /v1/policy", `{"set": {"queues": {"b.*": {"publish_quota": ["a.quota"]}}}}`, ""},
		{"PATCH /v1/policy", `{"set": {"queues": {"*.queue": {"ordered": true}}}}`, ""},
		{"PATCH /v1/policy", `{"set": {"usage": {"store": "1GiB"}}}`, ""},
		{"PATCH /v1/policy", `{"unset": [{"section": "usage", "name": "a.x", "key": "store"}]}`, ""},
		{"PUT /v1/policy", `{queues: {a.x: {ordered: true}}}`, ""},
		{"POST /v1/queues/a.queue/pause", "", "admin"},
		{"POST /v1/queues/a.queue/resume", "", "admin"},
		{"POST /v1/queues/a.queue/redrive", "", "admin"},
		{"DELETE /v1/queues/a.queue/messages", "", "admin"},
		{"DELETE /v1/queues/a.queue", "", "admin"},
		{"GET /v1/users", "", ""},
		{"PUT /v1/users/nothing", `{"rights": {"admin": [">"]}}`, ""},
		{"DELETE /v1/users/nothing", "", ""},
		{"DELETE /v1/cluster/nodes/n1", "", ""},
		{"POST /v1/cluster/transfer-leader", "", ""},
		{"GET /v1/backup", "", ""},
		{"GET /v1/replica/hash", "", ""},
		{"GET /v1/replica/recount", "", ""},
		{"GET /debug/pprof/heap", "", ""},
	} {
		d.expect(http.StatusUnauthorized, anonymous, route.line, route.body)
		for name, l := range users {
			got, allowed := d.http(l, route.line, route.body), strings.Contains(route.allowed, name)
			if allowed && got.status/100 != 2 || !allowed && got.status != http.StatusForbidden {
				t.Errorf("%s %s with %s: %d %.200s", route.line, route.body, name, got.status, got.body)
			}
		}
	}
	d.expect(http.StatusOK, admin, "GET /debug/pprof/heap", "")
}

func TestListsShowOnlyWhatMayBeViewed(t *testing.T) {
	d := locked(t)
	d.expect(http.StatusOK, admin, "PUT /v1/policy",
		`{queues: {mine.q: {ordered: true}, payroll.q: {ordered: true}}, quotas: {mine.r: {rate: 1/s}, payroll.r: {rate: 1/s}}}`)
	for _, name := range []string{"mine.q", "payroll.q"} {
		d.expect(http.StatusCreated, admin, "POST /v1/queues/"+name+"/messages", "the body")
	}
	viewer := d.add("viewer", `{"view": ["mine.>"]}`)
	for _, path := range []string{"/v1/queues", "/v1/quotas", "/v1/policy", "/v1/policy?format=yaml", "/metrics", "/console/queues", "/console/quotas", "/"} {
		all, part := d.expect(http.StatusOK, admin, "GET "+path, ""), d.expect(http.StatusOK, viewer, "GET "+path, "")
		if !strings.Contains(all, "payroll.") || !strings.Contains(part, "mine.") || strings.Contains(part, "payroll.") {
			t.Errorf("%s shows a viewer of mine.>:\n%s\nand an admin:\n%s", path, part, all)
		}
	}
	if page := d.http(viewer, "GET /console/queue/messages?name=mine.q", ""); strings.Contains(page.body, "the body") {
		t.Error("the console shows a message to a user who may only view")
	}
}

func TestAConsumerNeedsTheRightOverAllThatItCouldRead(t *testing.T) {
	d := locked(t)
	c := d.client(d.add("reader", `{"consume": ["orders.*", "reader.>"]}`))
	consume := func(c *client.Client, source string, options ...client.ConsumeOption) string {
		ctx, stop := context.WithCancel(d.patient())
		defer stop()
		return codeOf(c.Consume(ctx, source, func(context.Context, *client.Message) error { return nil }, append(options, client.OnReady(stop))...))
	}
	for source, want := range map[string]string{
		"orders.eu": "", "orders.*": "", "orders.eu,reader.x": "",
		"payroll": denied, "orders.>": denied, "*.eu": denied, ">": denied, "orders.eu,payroll": denied,
	} {
		if queue, topic := consume(c, source), consume(c, source, client.Topic()); queue != want || topic != want {
			t.Errorf("%s: the queue gives %q and the topic %q, want %q", source, queue, topic, want)
		}
	}
	d.expect(http.StatusNotFound, admin, "GET /v1/queues/payroll", "")

	for _, step := range []struct{ what, got, want string }{
		{"another's durable is made", consume(d.client(admin), "orders.eu", client.Topic(), client.Durable("billing")), ""},
		{"joining it", consume(c, "orders.eu", client.Topic(), client.Durable("billing")), denied},
		{"deleting it", codeOf(c.Unsubscribe(d.patient(), "orders.eu", "billing")), denied},
		{"an own name on another's topic", consume(c, "payroll", client.Topic(), client.Durable("reader.a")), denied},
		{"an own durable", consume(c, "orders.eu", client.Topic(), client.Durable("reader.a")), ""},
		{"deleting that", codeOf(c.Unsubscribe(d.patient(), "orders.eu", "reader.a")), ""},
	} {
		if step.got != step.want {
			t.Errorf("%s: got %q, want %q", step.what, step.got, step.want)
		}
	}
}

func TestATransactionWithOneForbiddenMessageStoresNone(t *testing.T) {
	d := locked(t)
	c := d.client(d.add("shop", `{"publish": ["orders"]}`))
	tx := c.Begin()
	tx.Publish("orders", nil)
	tx.Publish("payroll", nil)
	if got := codeOf(tx.Commit(d.patient())); got != denied {
		t.Errorf("the commit gave %q", got)
	}
	d.expect(http.StatusNotFound, admin, "GET /v1/queues/orders", "")
	_, err := c.Publish(d.patient(), "orders", nil)
	testkit.Must(t, err)
}

func TestOneUserCannotUseUpAnothersSequenceNumbers(t *testing.T) {
	d := locked(t)
	for _, name := range []string{"ann", "bob"} {
		conn := d.greet(d.add(name, `{"publish": ["`+name+`"]}`))
		d.exchange(conn, &wire.Publish{ID: 1, Sequence: wire.Sequence{Producer: "p", Seq: 1}, Message: wire.Message{To: destination.Name(name)}}, wire.OpReply)
		if queue := d.expect(http.StatusOK, admin, "GET /v1/queues/"+name, ""); !strings.Contains(queue, `"ready":1,`) {
			t.Errorf("%s's message was taken for a resend: %s", name, queue)
		}
	}
}

func TestTemporariesAndClientIDsNeedRights(t *testing.T) {
	d := locked(t)
	const rights = `{"consume": ["$temp.>"]}`
	ann, bob, viewer := d.add("ann", rights), d.add("bob", rights), d.add("viewer", `{"view": [">"]}`)
	if _, got := d.stomp(viewer, "client-id:billing"); got != denied {
		t.Errorf("a viewer takes a client id: %q", got)
	}
	for l, want := range map[login]string{viewer: denied, ann: ""} {
		s, _ := d.stomp(l)
		if got := s.do("SUBSCRIBE", "id:1", "destination:/temp-queue/replies"); got != want {
			t.Fatalf("%s makes a temporary queue: %q, want %q", l.user, got, want)
		}
	}
	_, name, _ := strings.Cut(d.expect(http.StatusOK, admin, "GET /v1/queues", ""), `"name":"`)
	name, _, _ = strings.Cut(name, `"`)
	peek := "GET /v1/queues/" + url.PathEscape(name) + "/messages"
	d.expect(http.StatusOK, ann, peek, "")
	d.expect(http.StatusForbidden, bob, peek, "")
	if got := codeOf(d.client(bob).Consume(d.patient(), name, func(context.Context, *client.Message) error { return nil })); got != denied {
		t.Errorf("bob consumes ann's %s: %q", name, got)
	}
}

func TestAWebPageCannotDriveTheHTTPPort(t *testing.T) {
	d := locked(t, "--allow-anonymous", "--allow-host", "queue.example.com")
	d.expect(http.StatusOK, anonymous, "PUT /v1/policy", edgeQuota)
	const publish, check = "POST /v1/queues/q/messages", "GET /v1/quotas/edge.api/check"
	for _, host := range []string{"localhost:7401", "[::1]:7401", "10.0.0.1", "n1:7401", "sluice", "Queue.Example.com:8443"} {
		d.expect(http.StatusCreated, anonymous, publish, "", "Host", host)
	}
	for _, host := range []string{"rebound.example:7401", "127.0.0.1.rebound.example", "queue.example.com.rebound.example", "example."} {
		for _, line := range []string{publish, "GET /v1/queues", "GET /"} {
			d.expect(http.StatusForbidden, anonymous, line, "", "Host", host)
		}
		d.expect(http.StatusOK, anonymous, "GET /readyz", "", "Host", host)
	}
	for _, line := range []string{publish, "POST /console/queue/purge?name=q", "PUT /v1/users/intruder"} {
		d.expect(http.StatusForbidden, anonymous, line, "", "Origin", "http://page.example")
	}
	for _, line := range []string{publish, check, "GET /v1/backup"} {
		d.expect(http.StatusForbidden, anonymous, line, "", "Sec-Fetch-Site", "cross-site")
	}
	for _, line := range []string{check, "GET /v1/backup"} {
		d.expect(http.StatusForbidden, anonymous, line, "", "User-Agent", "Mozilla/5.0")
	}
	d.expect(http.StatusNoContent, anonymous, check, "", "Sec-Fetch-Site", "cross-site", "X-Forwarded-For", "192.0.2.7")
	d.expect(http.StatusOK, anonymous, "GET /", "", "Sec-Fetch-Site", "cross-site") // a link to the console
}
