package quota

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

// patience bounds every test, generously: a busy machine must not fail one.
const patience = 2 * time.Minute

var full = flag.Bool("full", false, "run the scenarios at their full size")

// sized picks a scenario's size.
func sized[T any](quick, whole T) T {
	if *full {
		return whole
	}
	return quick
}

// shared serves the tests that harm no node.
var shared *sluicetest.Cluster

func TestMain(m *testing.M) {
	var err error
	if shared, err = sluicetest.Start(); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

// fixture is a test with names of its own, and a client of each node.
type fixture struct {
	*testing.T
	ctx     context.Context
	cluster *sluicetest.Cluster
	clients []*client.Client
	prefix  string
}

var fixtures atomic.Int64

// setUp adds settings to the shared cluster's policy. In them, and in every name that a
// fixture's method takes, $ stands for a prefix that no other test has.
func setUp(t *testing.T, settings string) *fixture {
	t.Parallel()
	return newFixture(t, shared, settings)
}

// setUpAlone is setUp for a test that stops nodes, or that needs the log to itself.
func setUpAlone(t *testing.T, settings string) *fixture {
	t.Parallel()
	return newFixture(t, sluicetest.New(t), settings)
}

func newFixture(t *testing.T, cluster *sluicetest.Cluster, settings string) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx, cluster: cluster, prefix: fmt.Sprintf("t%d.", fixtures.Add(1))}
	for i := range cluster.Nodes() {
		f.clients = append(f.clients, f.dial(i))
	}
	f.set(settings)
	return f
}

// dial returns a client that starts at the given node and can move to the others.
func (f *fixture) dial(node int, options ...client.DialOption) *client.Client {
	f.Helper()
	all := f.cluster.Addrs()
	c, err := client.Dial(f.ctx, strings.Join(append(all[node:len(all):len(all)], all[:node]...), ","), options...)
	f.must(err)
	f.Cleanup(func() { c.Close() })
	return c
}

// via spreads numbered calls over the nodes.
func (f *fixture) via(i int) *client.Client { return f.clients[i%len(f.clients)] }

func (f *fixture) name(name string) string { return strings.ReplaceAll(name, "$", f.prefix) }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// set changes the named settings, as `sluice quota set` and `sluice queue set` do.
func (f *fixture) set(settings string) {
	f.Helper()
	document, err := policy.Parse([]byte(f.name(settings)))
	f.must(err)
	f.change(policy.Change{Set: *document})
}

func (f *fixture) change(change policy.Change) {
	f.Helper()
	body, err := json.Marshal(change)
	f.must(err)
	_, err = f.via(0).Do(f.ctx, http.MethodPatch, "/v1/policy", body)
	f.must(err)
	f.catchUp()
}

// catchUp waits until every release has been logged and every node has seen it. A node refuses
// by its own replica, which may otherwise be a moment stale.
func (f *fixture) catchUp() {
	f.Helper()
	for _, c := range f.clients {
		f.must(c.Flush(f.ctx))
	}
	for _, c := range f.clients {
		_, err := c.Do(f.ctx, http.MethodGet, "/v1/usage", nil)
		f.must(err)
	}
}

// get reads a document of the HTTP API, which is also what the command line's --json prints.
func get[T any](f *fixture, path string) (document T) {
	f.Helper()
	body, err := f.via(0).Do(f.ctx, http.MethodGet, f.name(path), nil)
	f.must(err)
	f.must(json.Unmarshal(body, &document))
	return document
}

func (f *fixture) quota(name string) admin.QuotaInfo {
	return get[admin.QuotaInfo](f, "/v1/quotas/"+name)
}

func (f *fixture) queue(name string) admin.QueueInfo {
	return get[admin.QueueInfo](f, "/v1/queues/"+name)
}

// admitted tries a number of times, at each node in turn, and counts the grants.
func (f *fixture) admitted(tries int, quotas, key string) (granted int) {
	f.Helper()
	for i := range tries {
		if _, err := f.via(i).TryAcquire(f.ctx, f.name(quotas), 1, client.QuotaKey(key)); err == nil {
			granted++
		} else if !errors.Is(err, client.ErrQuotaExceeded) {
			f.Fatal(err)
		}
	}
	return granted
}

func (f *fixture) expectAdmitted(want, tries int, quotas, key string) {
	f.Helper()
	if got := f.admitted(tries, quotas, key); got != want {
		f.Fatalf("%s admitted %d of %d for %q, want %d", quotas, got, tries, key, want)
	}
}

// refusal requires err to be of a kind and to name a quota, and returns its time to retry.
func (f *fixture) refusal(err, kind error, quota string) time.Duration {
	f.Helper()
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || !errors.Is(err, kind) || refusal.Limit != f.name(quota) {
		f.Fatalf("got %#v, want %q from %s", err, kind, f.name(quota))
	}
	return refusal.RetryAfter
}

// hold takes a permit that must be free.
func (f *fixture) hold(c *client.Client, quota string, options ...client.AcquireOption) *client.Permit {
	f.Helper()
	permit, err := c.Hold(f.ctx, f.name(quota), 1, options...)
	f.must(err)
	return permit
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for !holds() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-f.ctx.Done():
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fixture) awaitWaiting(quota string, callers int) {
	f.Helper()
	f.eventually(fmt.Sprint(callers, " wait"), func() bool { return f.quota(quota).Waiting == callers })
}

func receive[T any](f *fixture, from <-chan T) T {
	f.Helper()
	select {
	case value := <-from:
		return value
	case <-f.ctx.Done():
		f.Fatal("gave up waiting")
		panic("unreachable")
	}
}

// notBefore requires that at least d has passed since began. It allows for the nodes' estimates
// of log time, which differ by a few milliseconds.
func (f *fixture) notBefore(began time.Time, d time.Duration, what string) {
	f.Helper()
	if took := time.Since(began); took < d-d/10 {
		f.Errorf("%s took %v, want at least %v", what, took, d)
	}
}
