package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/google/go-cmp/cmp"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
)

// openBrokers starts a cluster in memory, and waits until all its nodes are ready.
func openBrokers(t *testing.T, count int) []*core.Core {
	t.Helper()
	return openBrokersWith(t, count, broker.Config{})
}

func openBrokersWith(t *testing.T, count int, settings broker.Config) (nodes []*core.Core) {
	t.Helper()
	t.Cleanup(func() { time.Sleep(time.Minute) }) // for the timeouts that stopped nodes leave under way
	var fabric memnet.Fabric
	var join []string
	for i := range count {
		address, files := netip.AddrFrom4([4]byte{127, 0, 0, byte(1 + i)}), vfs.NewMem()
		files.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: 1 << 36, TotalBytes: 1 << 36})
		b := startNodeWith(t, settings, cluster.Config{
			Name: fmt.Sprint("n", i), Dir: "/data", Bind: address, Network: fabric.Host(address), Files: files, Join: join, Expect: count,
		})
		nodes, join = append(nodes, b), append(join, b.Replica.Host().GossipAddr())
	}
	for _, b := range nodes {
		testkit.Eventually(t, b.Broker.Ready)
	}
	return nodes
}

func startNode(t *testing.T, config cluster.Config) *core.Core {
	t.Helper()
	return startNodeWith(t, broker.Config{}, config)
}

func startNodeWith(t *testing.T, settings broker.Config, config cluster.Config) *core.Core {
	t.Helper()
	config.Secret, config.Logger = []byte("a secret that only this test knows"), slog.New(slog.DiscardHandler)
	b, err := core.Open(core.Config{Cluster: config, Broker: settings})
	testkit.Must(t, err)
	t.Cleanup(b.Kill)
	return b
}

// link is a session, used as a transport would use it.
type link struct {
	*broker.Session
	t      *testing.T
	caller *admin.Caller
	last   broker.Request
	unread []broker.Event
}

func linkTo(t *testing.T, b *core.Core) *link {
	t.Helper()
	s, err := b.Broker.Connect(t.Context(), auth.Login{})
	caller, callerErr := b.Admin.As(t.Context(), auth.Login{})
	if err = errors.Join(err, callerErr); err != nil {
		t.Fatal(err)
	}
	return &link{Session: s, t: t, caller: caller}
}

// nextEvent returns the first event of a type that is wanted, and keeps the others.
func nextEvent[E broker.Event](l *link, wanted func(E) bool) E {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), testkit.Patience)
	defer cancel()
	for i := 0; ; i++ {
		if i == len(l.unread) {
			events, err := l.Events(ctx, nil)
			if err != nil {
				l.t.Fatalf("waiting for a %T: %v", *new(E), err)
			}
			l.unread = append(l.unread, events...)
		}
		if event, ok := l.unread[i].(E); ok && (wanted == nil || wanted(event)) {
			copy(l.unread[1:], l.unread[:i])
			l.unread = l.unread[1:]
			return event
		}
	}
}

// expect makes a request, whose refusal must have the given code; "" stands for none.
func (l *link) expect(want refusal.Code, send func(broker.Request)) {
	l.t.Helper()
	l.last++
	send(l.last)
	reply := nextEvent(l, func(r *broker.Reply) bool { return r.Request == l.last })
	if reply.Err == nil && want != "" || reply.Err != nil && reply.Err.Code != want {
		l.t.Fatalf("got the refusal %v, want %q", reply.Err, want)
	}
}

// store publishes n messages whose bodies count from first. Shape, if not nil, alters each.
func (l *link) store(to destination.Name, first, n int, shape func(int, *message.Message)) {
	l.t.Helper()
	tx := new(broker.Transaction)
	for i := first; i < first+n; i++ {
		m := message.Message{To: to, Body: []byte(strconv.Itoa(i))}
		if shape != nil {
			shape(i, &m)
		}
		if tx.Messages = append(tx.Messages, m); len(tx.Messages) == 2000 || i == first+n-1 {
			l.expect("", func(r broker.Request) { l.Commit(r, tx) })
			tx = new(broker.Transaction)
		}
	}
}

func toTopic(_ int, m *message.Message) { m.Topic = true }

func (l *link) subscribe(id broker.ConsumerID, sub broker.Subscription) {
	l.t.Helper()
	l.expect("", func(r broker.Request) { l.Consume(r, id, sub) })
}

func (l *link) stop(id broker.ConsumerID) {
	l.t.Helper()
	l.expect("", func(r broker.Request) { l.Stop(r, id) })
}

// receive returns a consumer's next delivery, or with an id of 0 anybody's.
func (l *link) receive(id broker.ConsumerID) *broker.Delivery {
	l.t.Helper()
	return nextEvent(l, func(d *broker.Delivery) bool { return id == 0 || d.Consumer == id })
}

func (l *link) judge(d *broker.Delivery, verdict broker.Verdict) {
	l.t.Helper()
	l.expect("", func(r broker.Request) {
		l.Settle(r, &broker.Settlement{Consumer: d.Consumer, Tags: []uint64{d.Tag}, Verdict: verdict})
	})
}

// take acks a consumer's next n deliveries, and returns their bodies.
func (l *link) take(id broker.ConsumerID, n int) (bodies []int) {
	l.t.Helper()
	for range n {
		d := l.receive(id)
		bodies = append(bodies, bodyOf(d))
		l.Settle(0, &broker.Settlement{Consumer: d.Consumer, Tags: []uint64{d.Tag}})
	}
	return bodies
}

// awaitCounts waits until a queue has so many messages ready and unacked.
func (l *link) awaitCounts(name string, ready, unacked int64) {
	l.t.Helper()
	testkit.Until(l.t, fmt.Sprintf("%s has %d ready and %d unacked", name, ready, unacked), func() bool {
		info, err := l.caller.Queues().Get(l.t.Context(), name)
		return err == nil && info.Ready == ready && info.Unacked == unacked
	})
}

func bodyOf(d *broker.Delivery) int {
	n, _ := strconv.Atoi(string(d.Body))
	return n
}

func bodyIs(wanted func(int) bool) func(*broker.Delivery) bool {
	return func(d *broker.Delivery) bool { return wanted(bodyOf(d)) }
}

// numbers lists those below n that are wanted.
func numbers(n int, wanted func(int) bool) (list []int) {
	for i := range n {
		if wanted(i) {
			list = append(list, i)
		}
	}
	return list
}

func wantBodies(t *testing.T, got []int, want ...int) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("bodies (-want +got):\n%s", diff)
	}
}
