package quota

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

// fixture has a client of each node. The embedded one is the first node's.
type fixture struct {
	clustertest.Fixture
	clients []*client.Client
}

// setUp starts three nodes in memory, with the given policy.
func setUp(t *testing.T, yaml string) *fixture {
	return newFixture(clustertest.ThreeNodes(t), yaml)
}

func newFixture(first clustertest.Fixture, yaml string) *fixture {
	f := &fixture{first, []*client.Client{first.Client}}
	for i := 1; i < len(f.Cluster.Nodes()); i++ {
		f.clients = append(f.clients, f.dial(i))
	}
	f.set(yaml)
	return f
}

// dial returns a client that starts at the given node and can move to the others.
func (f *fixture) dial(node int, options ...client.DialOption) *client.Client {
	f.Helper()
	all := f.Cluster.Addrs()
	return f.Dial(strings.Join(slices.Concat(all[node:], all[:node]), ","), options...).Client
}

// via spreads numbered calls over the nodes.
func (f *fixture) via(i int) *client.Client { return f.clients[i%len(f.clients)] }

// set changes the named settings, as `sluice quota set` and `sluice queue set` do.
func (f *fixture) set(yaml string) {
	f.Helper()
	f.Set(yaml)
	f.catchUp()
}

// catchUp waits until every release has been logged and every node has seen it. A node refuses
// by its own replica, which may otherwise be a moment stale.
func (f *fixture) catchUp() {
	f.Helper()
	for _, c := range f.clients {
		f.Must(c.Flush(f.Ctx))
	}
	for _, c := range f.clients {
		_, err := c.Do(f.Ctx, http.MethodGet, "/v1/usage", nil)
		f.Must(err)
	}
}

func (f *fixture) quota(name string) admin.QuotaInfo {
	return clustertest.Get[admin.QuotaInfo](f.Fixture, "/v1/quotas/"+name)
}

func (f *fixture) queue(name string) admin.QueueInfo {
	return clustertest.Get[admin.QueueInfo](f.Fixture, "/v1/queues/"+name)
}

// admitted tries a number of times, at each node in turn, and counts the grants.
func (f *fixture) admitted(tries int, quotas, key string) (granted int) {
	f.Helper()
	for i := range tries {
		if _, err := f.via(i).TryAcquire(f.Ctx, quotas, 1, client.QuotaKey(key)); err == nil {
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
	if !ok || !errors.Is(err, kind) || refusal.Limit != quota {
		f.Fatalf("got %#v, want %q from %s", err, kind, quota)
	}
	return refusal.RetryAfter
}

// hold takes a permit that must be free.
func (f *fixture) hold(c *client.Client, quota string, options ...client.AcquireOption) *client.Permit {
	f.Helper()
	permit, err := c.Hold(f.Ctx, quota, 1, options...)
	f.Must(err)
	return permit
}

func (f *fixture) awaitWaiting(quota string, callers int) {
	f.Helper()
	testkit.AwaitEqual(f, "callers who wait", callers, func() int { return f.quota(quota).Waiting })
}

// notBefore requires that at least d has passed since began. On fake time the nodes' estimates
// of log time agree, so it allows nothing for them.
func (f *fixture) notBefore(began time.Time, d time.Duration, what string) {
	f.Helper()
	if took := time.Since(began); took < d {
		f.Errorf("%s took %v, want at least %v", what, took, d)
	}
}
