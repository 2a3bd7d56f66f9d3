package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
)

func (l *link) findConnections(query admin.ConnectionQuery) admin.ConnectionPage {
	l.t.Helper()
	page, err := l.caller.Connections().Find(l.t.Context(), query)
	testkit.Must(l.t, err)
	return page
}

func TestAnyNodeListsWhatAConnectionHoldsAndClosesItWithoutBlame(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		operator, holder := linkTo(t, nodes[0]), linkTo(t, nodes[2])
		operator.setPolicy(`{queues: {jobs: {max_attempts: 1}, full: {store_limit: 1KiB}}, quotas: {pool: {algorithm: concurrency, limit: 1}}}`)
		operator.store("jobs", 0, 1, nil)
		operator.store("full", 0, 1, func(_ int, m *message.Message) { m.Body = make([]byte, 700) })
		began, replies := time.Now(), destination.Destination{Name: destination.Temporary("replies")}
		holder.subscribe(1, broker.Subscription{Source: "jobs", Prefetch: 10})
		holder.subscribe(2, broker.Subscription{Source: "a.>,b", Prefetch: 10})
		holder.receive(1)
		holder.expect("", func(r broker.Request) { holder.Temporary(r, replies, true) })
		holder.expect("", func(r broker.Request) { holder.Acquire(r, &broker.Acquire{Quotas: []string{"pool"}, N: 1}) })
		holder.Publish(100, &broker.Publish{Sequence: broker.Sequence{Producer: "p", Seq: 1}, Message: message.Message{To: "full", Body: make([]byte, 700)}})
		nextEvent[*broker.Blocked](holder, nil)

		page := operator.findConnections(admin.ConnectionQuery{Queue: "jobs"})
		if len(page.Connections) != 1 || page.Total != 2 || len(page.Silent) > 0 {
			t.Fatalf("%+v", page)
		}
		got := page.Connections[0]
		want := admin.Connection{
			ID: got.ID, Since: got.Since, ConsumerCount: 2, Unacked: 1, UnackedBytes: got.UnackedBytes, Permits: 1,
			Consumers:        []observe.Consumer{{Queue: "jobs", Unacked: 1, UnackedBytes: got.UnackedBytes}, {Queue: "a.>,b"}},
			BlockedPublishes: 1, BlockedBytes: got.BlockedBytes, TemporaryCount: 1, Temporaries: []observe.Temporary{{Name: string(replies.Name)}},
		}
		want.Node = "n2"
		if diff := cmp.Diff(want, got); diff != "" || !strings.HasPrefix(got.ID, "n2:") || got.UnackedBytes == 0 || got.BlockedBytes < 700 || began.Sub(got.Since).Abs() > time.Second {
			t.Fatalf("%+v\n%s", got, diff)
		}

		closed, err := operator.caller.Connections().Close(t.Context(), got.ID)
		testkit.Must(t, err)
		testkit.Equal(t, "the messages given back", closed.Unacked, 1)
		for err == nil {
			_, err = holder.Events(t.Context(), nil)
		}
		if !strings.Contains(err.Error(), "an operator closed this connection") {
			t.Errorf("the client was told %q", err)
		}
		trail, err := operator.caller.Audit().List(t.Context(), time.Time{}, admin.AuditPaging{})
		if text := fmt.Sprintf("%+v", trail); err != nil || !strings.Contains(text, got.ID) {
			t.Errorf("the audit trail is %s (%v)", text, err)
		}
		// One that died holding a single message would have spent its only attempt.
		operator.subscribe(1, broker.Subscription{Source: "jobs", Prefetch: 10})
		testkit.Equal(t, "the attempt", operator.receive(1).Attempt, 1)
		operator.expect("", func(r broker.Request) {
			operator.Acquire(r, &broker.Acquire{Quotas: []string{"pool"}, N: 1, Wait: time.Second})
		})
		_, err = operator.caller.Connections().Close(t.Context(), got.ID)
		testkit.Equal(t, "closing it again", refusal.CodeOf(err), refusal.NotFound)
	})
}

func TestPagesOfConnectionsMissNoneAndNameTheNodesThatAreSilent(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		nodes := openBrokers(t, 3)
		operator := linkTo(t, nodes[0])
		want := []string{""}
		for n, count := range []int{2, 2500, 3} {
			for i := range count {
				want = append(want, fmt.Sprint(n, "/", i))
				_, err := nodes[n].Broker.Connect(t.Context(), auth.Login{ClientName: want[len(want)-1]})
				testkit.Must(t, err)
			}
		}
		var got []string
		var last admin.Connection
		for query := (admin.ConnectionQuery{}); len(got) == 0 || query.After != ""; {
			page := operator.findConnections(query)
			if query.After = page.Next; len(page.Connections) > observe.MaxConnections || page.Total != len(want) {
				t.Fatalf("a page has %d of %d", len(page.Connections), page.Total)
			}
			for _, last = range page.Connections {
				got = append(got, last.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d connections, want %d in order", len(got), len(want))
		}

		nodes[2].Kill()
		page, err := operator.caller.Connections().List(t.Context())
		if err != nil || len(page.Silent) != 1 || page.Silent[0].Node != "n2" {
			t.Errorf("silent: %+v (%v)", page.Silent, err)
		}
		_, err = operator.caller.Connections().Close(t.Context(), last.ID)
		testkit.Equal(t, "closing one of a silent node", refusal.CodeOf(err), refusal.Unavailable)
		_, err = operator.caller.Connections().Find(t.Context(), admin.ConnectionQuery{Node: "n9"})
		testkit.Equal(t, "listing an unknown node", refusal.CodeOf(err), refusal.NotFound)
		_, err = operator.caller.Connections().Close(t.Context(), "17")
		testkit.Equal(t, "closing what is no id", refusal.CodeOf(err), refusal.BadRequest)
	})
}

func TestTheIDOfAnEarlierRunClosesNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		earlier, later := linkTo(t, openBrokers(t, 1)[0]), linkTo(t, openBrokers(t, 1)[0]) // each the first on a node n0
		_, err := later.caller.Connections().Close(t.Context(), earlier.findConnections(admin.ConnectionQuery{}).Connections[0].ID)
		testkit.Equal(t, "the refusal", refusal.CodeOf(err), refusal.NotFound)
		testkit.Equal(t, "the connections left", later.findConnections(admin.ConnectionQuery{}).Total, 1)
	})
}

func TestListingConnectionsTakesAViewOfAllAndClosingAnAdminOfAll(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		node, all, some := openBrokers(t, 1)[0], []string{access.Everything}, []string{"jobs"}
		root, as := linkTo(t, node).caller, map[string]*admin.Caller{}
		for _, user := range []admin.UserInfo{{Name: "root", Rights: access.All()}, {Name: "viewer", Rights: access.Rights{View: all}}, {Name: "team", Rights: access.Rights{Admin: some}}} {
			testkit.Must(t, root.Users().Set(t.Context(), user, "a long password"))
			caller, err := node.Admin.As(t.Context(), auth.Login{User: user.Name, Password: "a long password"})
			testkit.Must(t, err)
			as[user.Name] = caller
			root = as["root"]
		}
		_, err := node.Broker.Connect(t.Context(), auth.Login{User: "team", Password: "a long password"})
		testkit.Must(t, err)

		page, err := as["viewer"].Connections().Find(t.Context(), admin.ConnectionQuery{User: "team"})
		testkit.Must(t, err)
		_, err = as["team"].Connections().List(t.Context())
		testkit.Equal(t, "listing as an admin of one queue", refusal.CodeOf(err), refusal.PermissionDenied)
		for _, user := range []string{"viewer", "team"} {
			_, err = as[user].Connections().Close(t.Context(), page.Connections[0].ID)
			testkit.Equal(t, "closing as "+user, refusal.CodeOf(err), refusal.PermissionDenied)
		}
		_, err = root.Connections().Close(t.Context(), page.Connections[0].ID)
		testkit.Must(t, err)
	})
}
