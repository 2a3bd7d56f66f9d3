package flow

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/sluicetest"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// overhead is what docs/limits.md says a message is charged beyond its own bytes.
	overhead = 64
)

var (
	full   = flag.Bool("full", false, "run the scenarios at full size")
	shared *sluicetest.Cluster
	names  atomic.Int64
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores can run at once.
	err := flag.Set("test.parallel", "8")
	if err == nil {
		shared, err = sluicetest.Start()
	}
	if err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	shared.Close()
	os.Exit(status)
}

func scale[T any](usual, fullSize T) T {
	if *full {
		return fullSize
	}
	return usual
}

// fixture is one connection to a cluster, and a queue that no other test uses.
type fixture struct {
	*testing.T
	ctx     context.Context
	cluster *sluicetest.Cluster
	client  *client.Client
	queue   string
	// blocks has the causes that the connection was told for its publishes' waits.
	blocks chan *client.Error
}

// onShared gives a test a queue with the given settings on the three shared nodes.
func onShared(t *testing.T, settings string) fixture {
	t.Parallel()
	f := newFixture(t, shared)
	f.configure(settings)
	return f
}

// onOwn gives a test a cluster of its own, to limit or to break.
func onOwn(t *testing.T, options ...sluicetest.Option) fixture {
	t.Parallel()
	return newFixture(t, sluicetest.New(t, options...))
}

// alone runs a test while no other does, on a new cluster. It is for those that look up many
// thousands of keys. With the race detector on, Pebble takes a stack trace for each read of an
// sstable, which stalls every node in the process until their clients take them for frozen.
// It is also for long chains of commits, each of which would wait its turn behind the other tests.
func alone(t *testing.T, settings string) fixture {
	f := newFixture(t, sluicetest.New(t))
	f.configure(settings)
	return f
}

func newFixture(t *testing.T, cluster *sluicetest.Cluster) fixture {
	ctx, cancel := context.WithTimeout(t.Context(), scale(90*time.Second, time.Hour))
	t.Cleanup(cancel)
	return fixture{T: t, ctx: ctx, cluster: cluster, queue: fmt.Sprint("q", names.Add(1))}.dial(cluster.Addr())
}

// dial returns the fixture on a new connection.
func (f fixture) dial(servers string) fixture {
	f.Helper()
	blocks := make(chan *client.Error, 1000)
	c, err := client.Dial(f.ctx, servers, client.OnBlocked(func(_ string, cause *client.Error) {
		select {
		case blocks <- cause:
		default:
		}
	}))
	f.ok(err)
	f.Cleanup(func() { c.Close() })
	f.client, f.blocks = c, blocks
	return f
}

// via is dial to one node.
func (f fixture) via(node int) fixture {
	nodes := f.cluster.Nodes()
	return f.dial(nodes[node%len(nodes)].Addr())
}

// at returns the fixture on a queue whose name continues this one's.
func (f fixture) at(suffix string) fixture {
	f.queue += suffix
	return f
}

// change lays YAML over the policy. In it, QUEUE stands for the fixture's queue.
func (f fixture) change(yaml string) {
	f.Helper()
	document, err := policy.Parse([]byte(strings.ReplaceAll(yaml, "QUEUE", f.queue)))
	f.ok(err)
	body, err := json.Marshal(policy.Change{Set: *document})
	f.ok(err)
	_, err = f.client.Do(f.ctx, http.MethodPatch, "/v1/policy", body)
	f.ok(err)
}

func (f fixture) configure(settings string) {
	f.Helper()
	if settings != "" {
		f.change(`queues: {"QUEUE": {` + settings + `}}`)
	}
}

// manage calls one of the queue's routes.
func (f fixture) manage(method, route string) {
	f.Helper()
	_, err := f.client.Do(f.ctx, method, "/v1/queues/"+f.queue+route, nil)
	f.ok(err)
}

func (f fixture) purge() {
	f.Helper()
	f.manage(http.MethodDelete, "/messages")
}

func get[T any](f fixture, path string) (document T) {
	f.Helper()
	body, err := f.client.Do(f.ctx, http.MethodGet, path, nil)
	if !errors.Is(err, client.ErrNotFound) {
		f.ok(err)
		f.ok(json.Unmarshal(body, &document))
	}
	return document
}

// info describes a queue that does not exist as empty.
func (f fixture) info() admin.QueueInfo {
	f.Helper()
	return get[admin.QueueInfo](f, "/v1/queues/"+f.queue)
}

func (f fixture) usage() admin.Usage {
	f.Helper()
	return get[admin.Usage](f, "/v1/usage")
}

// holding is where a queue's messages are.
type holding struct{ ready, delayed, unacked int64 }

func (f fixture) untilHolding(want holding) {
	f.Helper()
	until(f, "the queue's messages", want, func() holding {
		q := f.info()
		return holding{q.Ready, q.Delayed, q.Unacked}
	})
}

func (f fixture) untilUsed(store, temp int64) {
	f.Helper()
	until(f, "store and temp", [2]int64{store, temp}, func() [2]int64 {
		u := f.usage()
		return [2]int64{u.Store.Used, u.Temp.Used}
	})
}

func until[T comparable](f fixture, what string, want T, read func() T) {
	f.Helper()
	deadline, _ := f.ctx.Deadline()
	for got := read(); got != want; got = read() {
		if time.Until(deadline) < 10*time.Second {
			f.Fatalf("%s: still %+v; want %+v", what, got, want)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func equal[T comparable](f fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("%s: got %+v; want %+v", what, got, want)
	}
}

func receive[T any](f fixture, from <-chan T) (v T) {
	f.Helper()
	select {
	case v = <-from:
	case <-f.ctx.Done():
		f.Fatalf("no %T came", v)
	}
	return v
}

func (f fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) refused(err error, code, limit string) {
	f.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != code || refusal.Limit != limit {
		f.Fatalf("got %#v; want %s with the limit %q", err, code, limit)
	}
}
