package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

const roomy = `quotas: {api: {rate: 1000/h}}`

// counting counts the calls that a guard makes wait for the cluster.
type counting struct {
	middleware.Cluster
	holds atomic.Int64
}

func (c *counting) Hold(ctx context.Context, quotas string, n int64, options ...client.AcquireOption) (*client.Permit, error) {
	c.holds.Add(1)
	return c.Cluster.Hold(ctx, quotas, n, options...)
}

func askedTheCluster(h http.Handler) func() bool {
	return func() bool { return get(h).Header().Get("RateLimit-Policy") == `"api";q=1000` }
}

func TestWithoutAMajorityTheChoiceAppliesAndOnlyTheFirstCallWaits(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		cluster := sluicetest.New(t, sluicetest.InMemory(), sluicetest.Policy(roomy))
		nodes := cluster.Nodes()
		survivor := &counting{Cluster: nodes[0].Dial()}
		nodes[1].Kill()
		nodes[2].Kill()
		testkit.Until(t, "the survivor knows that it is alone", func() bool {
			response, err := cluster.HTTPClient().Get(nodes[0].URL() + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusOK
		})

		handler := func(choice ...middleware.Option) http.Handler {
			return middleware.New(survivor, "api", append(choice, quiet)...).Handler(hello, nil)
		}
		refusing, allowing, local := handler(), handler(middleware.OrAllow()), handler(middleware.OrLocalRate(2, time.Hour))
		refused := expectStatuses(t, refusing, 503, 503, 503)
		expectStatuses(t, allowing, 200, 200, 200)
		limited := expectStatuses(t, local, 200, 200, 429)
		if holds := survivor.holds.Load(); holds != 3 {
			t.Errorf("%d calls waited for the cluster, want one for each guard", holds)
		}
		if body := refused.Body.String(); refused.Header().Get("Retry-After") == "" || !strings.Contains(body, `"unavailable"`) || strings.Contains(body, "127.0.0.") {
			t.Errorf("the refusal is %v %s", refused.Header(), body)
		}
		if h := limited.Header(); h.Get("RateLimit") != `"api";r=0;t=`+h.Get("Retry-After") {
			t.Errorf("the local refusal has %v", h)
		}

		nodes[1].Restart()
		for _, h := range []http.Handler{refusing, allowing, local} {
			testkit.Until(t, "the cluster decides again", askedTheCluster(h))
		}
	})
}

// connectToStopped returns a connection that has never reached its node.
func connectToStopped(t *testing.T) (*middleware.Connection, *sluicetest.Node) {
	cluster := sluicetest.New(t, sluicetest.InMemory(), sluicetest.Nodes(1), sluicetest.Policy(roomy))
	node := cluster.Nodes()[0]
	node.Stop()
	connection, err := middleware.Connect(node.Addr(), client.Dialer(cluster.DialContext))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { connection.Close() })
	return connection, node
}

func TestAServiceStartsBeforeItsCluster(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		connection, node := connectToStopped(t)
		handler := middleware.New(connection, "api", quiet).Handler(hello, nil)
		expectStatuses(t, handler, 503)
		node.Restart()
		testkit.Until(t, "the cluster decides", askedTheCluster(handler))

		if err := connection.Close(); err != nil {
			t.Error(err)
		}
		expectStatuses(t, handler, 503)
	})
}

func TestAMalformedAddressFailsTheStart(t *testing.T) {
	if _, err := middleware.Connect("sluice://127.0.0.1:port"); !errors.Is(err, client.ErrBadRequest) {
		t.Errorf("got %v", err)
	}
}

func TestAFloodOfKeysNeitherGrowsTheLocalLimiterNorResetsAnyone(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		connection, _ := connectToStopped(t)
		guard := middleware.New(connection, "api", quiet, middleware.OrLocalRate(1, time.Hour))
		admits := func(key string) bool {
			_, err := guard.Enter(t.Context(), key, 1)
			return err == nil
		}
		admitted := 0
		for i := range 30_000 {
			if admits(fmt.Sprint(i)) {
				admitted++
			}
		}
		if admitted != 10_001 || admits("0") {
			t.Errorf("%d were admitted, want 10,000 with a counter of their own and 1 of the rest; or the first was refilled", admitted)
		}
	})
}

func TestIdleKeysMakeRoomInTheLocalLimiter(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		connection, _ := connectToStopped(t)
		guard := middleware.New(connection, "api", quiet, middleware.OrLocalConcurrency(1))
		for i := range 10_000 {
			if err := guard.Do(t.Context(), fmt.Sprint(i), func(context.Context) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
		for _, step := range []struct {
			key     string
			refused bool
		}{{"ann", false}, {"bob", false}, {"ann", true}} {
			if _, err := guard.Enter(t.Context(), step.key, 1); middleware.Refused(err) != step.refused {
				t.Errorf("%s: %v", step.key, err)
			}
		}
	})
}

func TestACallerWhoLeavesIsNoOutage(t *testing.T) {
	guard, key := middleware.New(c, "api", patient, middleware.OrAllow()), freshKey()
	left, leave := context.WithCancel(t.Context())
	leave()
	if _, err := guard.Enter(left, key, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expectStatuses(t, guard.Handler(hello, always(key)), 200, 200, 429)
}

// narrow lets one call through every 100 ms, as a process does that has more of them than it can keep up with.
type narrow struct {
	middleware.Cluster
	turns <-chan time.Time
}

func (n narrow) Hold(ctx context.Context, quotas string, units int64, options ...client.AcquireOption) (*client.Permit, error) {
	select {
	case <-n.turns:
		return n.Cluster.Hold(ctx, quotas, units, options...)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestAFloodOfCallsDoesNotSwitchTheGuardOff(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		cluster := sluicetest.New(t, sluicetest.InMemory(), sluicetest.Nodes(1), sluicetest.Policy(`quotas: {api: {rate: 20/d}}`))
		h := middleware.New(narrow{cluster.Dial(), time.Tick(100 * time.Millisecond)}, "api", middleware.OrAllow(), quiet).Handler(hello, nil)
		answers, statuses := make(chan int), map[int]int{}
		for range 200 {
			go func() { answers <- get(h).Code }()
		}
		for range 200 {
			statuses[<-answers]++
		}
		if statuses[200] != 20 || statuses[429] < 50 || statuses[200]+statuses[429]+statuses[503] != 200 || statuses[503] == 0 {
			t.Errorf("got the statuses %v; want 20 admitted, and the rest refused by the quota or for their wait", statuses)
		}
	})
}

func TestAChangedPasswordIsNoOutage(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		cluster := sluicetest.New(t, sluicetest.InMemory(), sluicetest.Nodes(1), sluicetest.Policy(roomy))
		setPassword := func(c *client.Client, password string) {
			// The change ends this very connection, perhaps before the answer.
			_, _ = c.Do(t.Context(), http.MethodPut, "/v1/users/ann", fmt.Appendf(nil, `{"password": %q, "rights": {"admin": [">"], "acquire": [">"]}}`, password))
		}
		setPassword(cluster.Dial(), "the first one")
		ann := cluster.Dial(client.Credentials("ann", "the first one"))
		h := middleware.New(ann, "api", middleware.OrAllow(), quiet).Handler(hello, nil)
		expectStatuses(t, h, 200)
		setPassword(ann, "the second one")
		time.Sleep(5 * time.Second) // a wrong password is answered slowly
		expectStatuses(t, h, 500, 500)
	})
}
