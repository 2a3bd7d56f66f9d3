package schedule_test

import (
	"bytes"
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/testkit"
)

// node is a cluster of one, with no ports.
type node struct {
	*testing.T
	*core.Core
	caller *admin.Caller
	dir    string
	files  vfs.FS
}

func onNode(t *testing.T, test func(*node)) {
	testkit.FakeTime(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // for the node's last timers
		n := &node{T: t, dir: "/n1", files: vfs.NewMem()}
		n.start()
		test(n)
	})
}

func (n *node) start() {
	loopback := netip.MustParseAddr("127.0.0.1")
	parts, err := core.Open(core.Config{Cluster: cluster.Config{
		Name: "n1", Dir: n.dir, Files: n.files, Network: new(memnet.Fabric).Host(loopback), Bind: loopback, Expect: 1,
		Secret: []byte(strings.Repeat("s", 32)), Logger: slog.New(slog.DiscardHandler),
	}})
	testkit.Must(n, err)
	n.Cleanup(parts.Kill)
	n.Core = parts
	testkit.Until(n, "the broker is ready", func() bool { return n.Broker.Ready() == nil })
	n.caller = n.as(auth.Login{})
}

func (n *node) as(login auth.Login) *admin.Caller {
	caller, err := n.Admin.As(n.Context(), login)
	testkit.Must(n, err)
	return caller
}

func (n *node) document(yaml string) policy.Document {
	doc, err := policy.Parse([]byte(yaml))
	testkit.Must(n, err)
	return *doc
}

func (n *node) apply(yaml string) {
	n.Helper()
	_, err := n.caller.Policy().Change(n.Context(), policy.Change{Replace: true, Set: n.document(yaml)}, false)
	testkit.Must(n, err)
}

func (n *node) list(as *admin.Caller) []admin.ScheduleInfo {
	all, err := as.Schedules().List(n.Context())
	testkit.Must(n, err)
	return all
}

func (n *node) schedule() admin.ScheduleInfo { return n.list(n.caller)[0] }

func (n *node) wantCounts(published, missed int64) {
	n.Helper()
	if s := n.schedule(); s.Published != published || s.Missed != missed {
		n.Fatalf("want %d published and %d missed; got %+v", published, missed, s)
	}
}

func (n *node) ready(queue string) int64 {
	info, err := n.caller.Queues().Get(n.Context(), queue)
	testkit.Must(n, err)
	return info.Ready
}

func TestAfterAnOutageTheRecentOccurrencesArePublishedAndTheRestCounted(t *testing.T) {
	onNode(t, func(n *node) {
		n.apply(`schedules: {tick: {every: 1m, queue: q}}`)
		time.Sleep(90 * time.Second)
		n.Kill()
		time.Sleep(59 * time.Minute)
		n.start()
		time.Sleep(5 * time.Second)
		n.wantCounts(1+5, 54)
		testkit.Equal(n, "messages", n.ready("q"), 6)
	})
}

func TestTheLatestOccurrenceIsPublishedHoweverLate(t *testing.T) {
	onNode(t, func(n *node) {
		n.apply(`schedules: {nightly: {cron: "0 2 * * *", time_zone: Europe/Berlin, queue: q}}`)
		first := n.schedule().Next
		testkit.Equal(n, "the hour in UTC, in winter", first.Hour(), 1)
		n.Kill()
		time.Sleep(time.Until(first) + 60*time.Hour)
		n.start()
		time.Sleep(5 * time.Second)
		n.wantCounts(1, 2)
		testkit.Equal(n, "last", n.schedule().Last, first.AddDate(0, 0, 2))
		testkit.Equal(n, "next", n.schedule().Next, first.AddDate(0, 0, 3))
	})
}

func TestEveryOccurrenceOfALongOutageIsCounted(t *testing.T) {
	onNode(t, func(n *node) {
		n.apply(`schedules: {tick: {every: 1s, catch_up: 0, queue: q}}`)
		first := n.schedule().Next
		n.Kill()
		time.Sleep(72 * time.Hour)
		n.start()
		time.Sleep(3 * time.Second)
		s := n.schedule()
		testkit.Equal(n, "occurrences", s.Published+s.Missed, int64(s.Next.Sub(first)/time.Second))
		if s.Published < 1 || s.Published > 5 || time.Since(s.Last) > time.Second {
			n.Errorf("got %+v", s)
		}
	})
}

func TestAFullQueueBlocksItsOwnScheduleUntilThereIsRoom(t *testing.T) {
	const schedules = `schedules: {a: {every: 10s, catch_up: 30s, queue: q}, b: {every: 10s, queue: other}}`
	onNode(t, func(n *node) {
		n.apply(schedules)
		time.Sleep(15 * time.Second)
		held, err := n.caller.Queues().Get(n.Context(), "q")
		testkit.Must(n, err)
		n.apply(schedules + "\nqueues: {q: {store_limit: " + strconv.FormatInt(held.Bytes*3/2, 10) + "}}")
		time.Sleep(90 * time.Second)
		all := n.list(n.caller)
		if a := all[0]; a.Published != 1 || a.Missed == 0 || !strings.Contains(a.Blocked, `"q"`) || a.LastRefusal.Code != refusal.QueueFull {
			n.Fatalf("got %+v", a)
		}
		testkit.Equal(n, "the other's messages", all[1].Published, 10)

		n.apply(schedules)
		time.Sleep(10 * time.Second)
		if a := n.schedule(); a.Blocked != "" || a.LastRefusal == nil || a.Published < 4 || a.Published+a.Missed != 11 || n.ready("q") != a.Published {
			n.Fatalf("got %+v", a)
		}
	})
}

func TestOnlyNewTimesRestartASchedule(t *testing.T) {
	onNode(t, func(n *node) {
		const tick = `schedules: {tick: {every: 10s, queue: q}}`
		n.apply(tick)
		time.Sleep(15 * time.Second)
		before := n.schedule()
		n.apply(tick)
		testkit.Equal(n, "after the same file", n.schedule(), before)

		n.apply(`schedules: {tick: {every: 10s, queue: r}}`)
		testkit.Equal(n, "next, with another queue", n.schedule().Next, before.Next)
		time.Sleep(6 * time.Second)
		testkit.Equal(n, "messages in that", n.ready("r"), 1)

		n.apply(`schedules: {tick: {every: 5s, queue: r}}`)
		time.Sleep(4500 * time.Millisecond)
		n.wantCounts(2, 0)
		time.Sleep(time.Second)
		n.wantCounts(3, 0)

		n.apply(`{}`)
		time.Sleep(5 * time.Second)
		idle := n.Replica.Group().Applied()
		time.Sleep(30 * time.Second)
		testkit.Equal(n, "the last entry, with no schedule", n.Replica.Group().Applied(), idle)
		n.apply(tick)
		time.Sleep(11 * time.Second)
		n.wantCounts(1, 0)
	})
}

func TestARestoredScheduleGoesOnFromItsBackup(t *testing.T) {
	onNode(t, func(n *node) {
		n.apply(`schedules: {tick: {every: 20s, queue: q}}`)
		time.Sleep(25 * time.Second)
		var backup bytes.Buffer
		testkit.Must(n, n.caller.Cluster().Backup(n.Context(), &backup))
		time.Sleep(20 * time.Second)
		n.wantCounts(2, 0)
		n.Kill()

		n.dir, n.files = n.TempDir(), vfs.Default
		testkit.Must(n, cluster.Restore(&backup, n.dir, replica.Examiner{FS: n.files}))
		n.start()
		time.Sleep(3 * time.Second)
		n.wantCounts(2, 0)
		testkit.Equal(n, "messages", n.ready("q"), 2)
	})
}

func TestThePolicyGivesNoWayAroundTheRightToPublish(t *testing.T) {
	onNode(t, func(n *node) {
		n.apply(`schedules: {team.theirs: {every: 1h, queue: other}, hidden: {every: 1h, queue: team.q}}`)
		testkit.Must(n, n.caller.Users().Set(n.Context(), admin.UserInfo{Name: "root", Rights: access.All()}, "a long password"))
		root := n.as(auth.Login{User: "root", Password: "a long password"})
		testkit.Must(n, root.Users().Set(n.Context(), admin.UserInfo{Name: "ann", Rights: access.Rights{Admin: []string{"team.>"}}}, "a long password"))
		ann := n.as(auth.Login{User: "ann", Password: "a long password"})

		for text, code := range map[string]refusal.Code{
			`{"set": {"schedules": {"team.own": {"every": "1h", "queue": "team.q"}}}}`:       "",
			`{"set": {"schedules": {"team.new": {"every": "1h", "topic": "other"}}}}`:        refusal.PermissionDenied,
			`{"set": {"schedules": {"new": {"every": "1h", "queue": "team.q"}}}}`:            refusal.PermissionDenied,
			`{"set": {"schedules": {"team.theirs": {"body": "mine"}}}}`:                      refusal.PermissionDenied,
			`{"unset": [{"section": "schedules", "name": "team.theirs", "key": "headers"}]}`: refusal.PermissionDenied,
			`{"delete_schedules": ["hidden"]}`:                                               refusal.PermissionDenied,
			`{"set": {"queues": {"team.>": {"dead_letter": "team.dlq.{queue}"}}}}`:           "",
			`{"set": {"queues": {"team.>": {"dead_letter": "DLQ.{queue}"}}}}`:                refusal.PermissionDenied,
			`{"set": {"queues": {"team.q": {"ordered": true, "retry_queue": "team.r"}}}}`:    refusal.BadRequest,
		} {
			change, err := policy.ReadChange([]byte(text))
			testkit.Must(n, err)
			_, err = ann.Policy().Change(n.Context(), change, false)
			testkit.Equal(n, text, refusal.CodeOf(err), code)
		}
		if seen := n.list(ann); len(seen) != 1 || seen[0].Name != "team.own" || len(n.list(root)) != 3 {
			n.Errorf("ann sees %+v", seen)
		}
	})
}
