package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
)

// linkPatience is how long a link waits for anything.
const linkPatience = time.Minute

// openBrokers starts a cluster on loopback, and waits until all its nodes are ready.
func openBrokers(t *testing.T, count int) (nodes []*broker.Broker) {
	t.Helper()
	var join []string
	for i := range count {
		b, err := broker.Open(broker.Config{Cluster: cluster.Config{
			Name: fmt.Sprint("n", i), Dir: t.TempDir(), Join: join, Expect: count,
			Secret: []byte("a secret that only this test knows"), Logger: slog.New(slog.DiscardHandler),
		}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(b.Kill)
		nodes, join = append(nodes, b), append(join, b.Cluster().GossipAddr())
	}
	for _, b := range nodes {
		waitUntil(t, "the node is ready", func() bool { return b.Ready() == nil })
	}
	return nodes
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(linkPatience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// link is a session, used as a transport would use it.
type link struct {
	*broker.Session
	t      *testing.T
	caller *broker.Caller
	last   broker.Request
	unread []broker.Event
}

func linkTo(t *testing.T, b *broker.Broker) *link {
	t.Helper()
	s, err := b.Connect(t.Context(), auth.Login{})
	caller, callerErr := b.As(t.Context(), auth.Login{})
	if err = errors.Join(err, callerErr); err != nil {
		t.Fatal(err)
	}
	return &link{Session: s, t: t, caller: caller}
}

// nextEvent returns the first event of a type that is wanted, and keeps the others.
func nextEvent[E broker.Event](l *link, wanted func(E) bool) E {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), linkPatience)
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
func (l *link) store(to string, first, n int, shape func(int, *broker.Message)) {
	l.t.Helper()
	tx := new(broker.Transaction)
	for i := first; i < first+n; i++ {
		m := broker.Message{Destination: to, Body: []byte(strconv.Itoa(i))}
		if shape != nil {
			shape(i, &m)
		}
		if tx.Messages = append(tx.Messages, m); len(tx.Messages) == 2000 || i == first+n-1 {
			l.expect("", func(r broker.Request) { l.Commit(r, tx) })
			tx = new(broker.Transaction)
		}
	}
}

func toTopic(_ int, m *broker.Message) { m.Topic = true }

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
	waitUntil(l.t, fmt.Sprintf("%s has %d ready and %d unacked", name, ready, unacked), func() bool {
		info, err := l.caller.Queue(l.t.Context(), name)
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
