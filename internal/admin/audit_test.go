package admin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
)

// auditedNode is a cluster of one, with a user root who runs it.
type auditedNode struct {
	*testing.T
	*core.Core
	root *admin.Caller

	mu  sync.Mutex
	log bytes.Buffer
}

func onAuditedNode(t *testing.T, test func(*auditedNode)) {
	testkit.FakeTime(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // for the timeouts that outlive a node
		n, loopback := &auditedNode{T: t}, netip.MustParseAddr("127.0.0.1")
		var err error
		n.Core, err = core.Open(core.Config{Cluster: cluster.Config{
			Name: "n1", Dir: "/n1", Bind: loopback, Expect: 1, Secret: bytes.Repeat([]byte("s"), 32),
			Files: vfs.NewMem(), Network: new(memnet.Fabric).Host(loopback), Logger: slog.New(slog.NewTextHandler(n, nil)),
		}})
		testkit.Must(t, err)
		t.Cleanup(n.Kill)
		testkit.Until(t, "the broker is ready", func() bool { return n.Broker.Ready() == nil })
		n.root, err = n.Admin.As(t.Context(), auth.Login{})
		testkit.Must(t, err)
		n.root = n.addUser("root", access.All())
		test(n)
	})
}

func (n *auditedNode) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

func (n *auditedNode) logged() string {
	synctest.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

func loginOf(user string) auth.Login {
	return auth.Login{User: user, Password: "secret of " + user, Protocol: "stomp", Remote: "192.0.2.1:7"}
}

func (n *auditedNode) addUser(name string, rights access.Rights) *admin.Caller {
	testkit.Must(n, n.root.Users().Set(n.Context(), admin.UserInfo{Name: name, Rights: rights}, loginOf(name).Password))
	caller, err := n.Admin.As(n.Context(), loginOf(name))
	testkit.Must(n, err)
	return caller
}

func (n *auditedNode) publish(m message.Message) {
	_, err := n.root.Publish(n.Context(), m)
	testkit.Must(n, err)
}

func (n *auditedNode) set(yaml string) {
	doc, err := policy.Parse([]byte(yaml))
	testkit.Must(n, err)
	_, err = n.root.Policy().Change(n.Context(), policy.Change{Set: *doc}, false)
	testkit.Must(n, err)
}

// connect returns a way to make requests in one session, and to see what it was sent meanwhile.
func (n *auditedNode) connect(user string) func(func(*broker.Session)) ([]broker.Event, error) {
	s, err := n.Broker.Connect(n.Context(), loginOf(user))
	testkit.Must(n, err)
	n.Cleanup(s.Close)
	return func(request func(*broker.Session)) (events []broker.Event, refused error) {
		request(s)
		ctx, cancel := context.WithTimeout(n.Context(), time.Second)
		defer cancel()
		for ctx.Err() == nil {
			some, _ := s.Events(ctx, nil) // it ends with the context
			for _, event := range some {
				if reply, is := event.(*broker.Reply); is {
					refused = errors.Join(refused, reply.Err.OrNil())
				}
			}
			events = append(events, some...)
		}
		return events, refused
	}
}

// records reads the trail in small pages, and returns it oldest first.
func (n *auditedNode) records(as *admin.Caller, since time.Time) (all []admin.AuditRecord) {
	for paging := (admin.AuditPaging{Limit: 3}); ; {
		page, err := as.Audit().List(n.Context(), since, paging)
		testkit.Must(n, err)
		if all, paging.Before = append(all, page.Records...), page.Next; page.Next == 0 {
			slices.Reverse(all)
			return all
		}
	}
}

func (n *auditedNode) expectTrail(as *admin.Caller, since time.Time, want ...string) {
	n.Helper()
	var got []string
	for _, r := range n.records(as, since) {
		got = append(got, strings.NewReplacer(" map[]", "", " []", "").Replace(
			fmt.Sprint(r.User, ": ", r.Action, " ", r.Target, " ", r.Result, " ", r.Details, " ", r.Counts, " ", r.Changes)))
	}
	if !slices.Equal(got, want) {
		n.Errorf("the trail is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEachActHasOneRecordAndOneLogLine(t *testing.T) {
	onAuditedNode(t, func(n *auditedNode) {
		ctx, queues := n.Context(), n.root.Queues()
		n.addUser("ann", access.Rights{Consume: []string{"t", "d"}, Read: []string{"q"}})
		n.publish(message.Message{To: "q"})
		n.set("queues: {q: {prefetch: 7}}")
		_, purging := queues.Messages().Change(ctx, "q", admin.Change{Verb: fsm.PurgeEach})
		ann := n.connect("ann")
		_, subscribing := ann(func(s *broker.Session) { s.Consume(1, 1, broker.Subscription{Source: "t", Topic: true, Durable: "d"}) })
		_, unsubscribing := ann(func(s *broker.Session) { s.Unsubscribe(2, "", "d") })
		testkit.Must(n, errors.Join(purging, subscribing, unsubscribing, queues.Pause(ctx, "q", true), queues.Pause(ctx, "q", false),
			queues.Delete(ctx, "q"), n.root.Cluster().Backup(ctx, io.Discard), n.root.Users().Remove(ctx, "ann")))
		if queues.Delete(ctx, "q") == nil || n.root.Cluster().RemoveNode(ctx, "n9") == nil {
			n.Error("what is not there was removed")
		}
		n.expectTrail(n.root, time.Time{},
			": set_user root done map[admin:> password:set]",
			"root: set_user ann done map[consume:t,d password:set read:q]",
			`root: change_policy q done [+ queue "q" prefetch: 7]`,
			"root: purge q done map[messages:1]",
			"ann: delete d@t done map[messages:0]",
			"root: pause q done", "root: resume q done", "root: delete q done map[messages:0]",
			"root: backup n1 done", "root: remove_user ann done", "root: remove_node n9 not_found")

		records, log := n.records(n.root, time.Time{}), n.logged()
		if r := records[4]; r.Address != "192.0.2.1:7" || r.Protocol != "stomp" || r.Node != "n1" || time.Since(r.Time) > time.Minute {
			n.Errorf("the record is %+v", r)
		}
		shown, err := json.Marshal(records)
		testkit.Must(n, err)
		if all := log + string(shown); strings.Count(log, "msg=audit") != len(records) || strings.Contains(all, "secret of") || strings.Contains(all, "$2a$") {
			n.Errorf("want %d lines, and no password or hash, in\n%s", len(records), all)
		}

		time.Sleep(time.Minute)
		n.set("queues: {q: {prefetch: 8}}")
		n.expectTrail(n.root, time.Now().Add(-30*time.Second), `root: change_policy q done [~ queue "q" prefetch: 7 -> 8]`)
	})
}

func TestAnAdminOfSomeNamesSeesOnlyActsOnThose(t *testing.T) {
	onAuditedNode(t, func(n *auditedNode) {
		shop, viewer := n.addUser("shop", access.Rights{Admin: []string{"shop"}}), n.addUser("viewer", access.Rights{View: []string{">"}})
		n.set("queues: {shop: {prefetch: 1}, payroll: {prefetch: 2}}")
		n.publish(message.Message{To: "shop"})
		n.publish(message.Message{To: "payroll"})
		testkit.Must(n, errors.Join(n.root.Queues().Delete(n.Context(), "shop"), n.root.Queues().Delete(n.Context(), "payroll")))
		n.set("schedules: {shop: {every: 1h, queue: payroll}}")
		n.expectTrail(shop, time.Time{}, `root: change_policy  done [+ queue "shop" prefetch: 1]`, "root: delete shop done map[messages:1]",
			`root: change_policy shop done [+ schedule "shop" every: (hidden) + schedule "shop" queue: (hidden)]`)
		if _, err := viewer.Audit().List(n.Context(), time.Time{}, admin.AuditPaging{}); refusal.CodeOf(err) != refusal.PermissionDenied {
			n.Errorf("a viewer was told %v", err)
		}
	})
}

func TestAParallelGuesserIsSlowedAndCountedWhileTheRealUserGetsIn(t *testing.T) {
	onAuditedNode(t, func(n *auditedNode) {
		const guessers, lasting = 16, time.Minute
		testkit.Must(n, n.root.Users().Set(n.Context(), admin.UserInfo{Name: "ann"}, loginOf("ann").Password))
		time.Sleep(time.Second)
		start, guesses := time.Now(), make([]int64, guessers)
		refuse := func(login auth.Login) {
			if _, err := n.Auth.Authenticate(n.Context(), login); refusal.CodeOf(err) != refusal.Unauthenticated {
				n.Errorf("%+v was told %v", login, err)
			}
		}
		var running sync.WaitGroup
		for i := range guessers {
			running.Go(func() {
				for ; time.Since(start) < lasting && guesses[i] < 100; guesses[i]++ {
					refuse(auth.Login{User: []string{"ann", "a password"}[i%2], Password: "guess", Remote: fmt.Sprint("192.0.2.1:", i)})
				}
			})
		}
		time.Sleep(lasting / 2)
		asked := time.Now()
		refuse(auth.Login{Remote: "192.0.2.1:7"}) // no credentials, so neither slowed nor counted
		if _, err := n.Auth.Authenticate(n.Context(), loginOf("ann")); err != nil || time.Since(asked) > 0 {
			n.Errorf("the real user waited %v: %v", time.Since(asked), err)
		}
		running.Wait()
		time.Sleep(time.Minute)

		var made, recorded int64
		for _, count := range guesses {
			made += count
		}
		records := n.records(n.root, start.Add(-time.Second/2))
		for _, r := range records {
			if recorded += r.Counts["attempts"]; r.Action != "failed_login" || r.Address != "192.0.2.1" || r.Target != "ann" && r.Target != "" {
				n.Errorf("the record is %+v", r)
			}
		}
		if made > 2*int64(lasting.Seconds()) || recorded != made || len(records) > 16 {
			n.Errorf("%d guesses were made, and %d are in %d records", made, recorded, len(records))
		}
		if log := n.logged(); strings.Count(log, "action=failed_login") != len(records) || strings.Contains(log, "a password") {
			n.Errorf("the log is\n%s", log)
		}
	})
}

func TestAReaderBrowsesAndCanChangeNothing(t *testing.T) {
	onAuditedNode(t, func(n *auditedNode) {
		reader := n.addUser("reader", access.Rights{Read: []string{"q"}})
		n.publish(message.Message{To: "q", Body: []byte("hello")})
		ask := n.connect("reader")
		events, err := ask(func(s *broker.Session) { s.Consume(1, 1, broker.Subscription{Source: "q", Browse: true, Prefetch: 5}) })
		if err != nil || !slices.ContainsFunc(events, func(e broker.Event) bool { _, is := e.(*broker.Delivery); return is }) {
			n.Errorf("browsing gave %v: %v", events, err)
		}
		_, _ = ask(func(s *broker.Session) { s.Settle(2, &broker.Settlement{Consumer: 1, Tags: []uint64{1}}) }) // only its effect matters

		_, consuming := ask(func(s *broker.Session) { s.Consume(3, 2, broker.Subscription{Source: "q"}) })
		_, elsewhere := ask(func(s *broker.Session) { s.Consume(4, 3, broker.Subscription{Source: "other", Browse: true}) })
		_, purging := reader.Messages().Change(n.Context(), "q", admin.Change{Verb: fsm.PurgeEach})
		for _, err := range []error{consuming, elsewhere, purging} {
			if refusal.CodeOf(err) != refusal.PermissionDenied {
				n.Errorf("got %v, want permission_denied", err)
			}
		}
		if info, err := n.root.Queues().Get(n.Context(), "q"); err != nil || info.Ready != 1 {
			n.Errorf("the queue is %+v: %v", info, err)
		}
	})
}
