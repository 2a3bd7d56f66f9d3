package operations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestMain(m *testing.M) {
	testkit.SideBySide(8)
	proc.Main(m)
}

// fails requires exit status 1, and these words on standard error.
func fails(t *testing.T, c proc.Command, words ...string) {
	t.Helper()
	result := c.Run(t)
	if result.Status != 1 || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(result.Stderr, w) }) {
		t.Errorf("sluice %v: exit status %d, want 1 and %q in:\n%s", c.Args, result.Status, words, result.Stderr)
	}
}

// awaitMembers waits until the node sees so many members, all healthy.
func awaitMembers(t *testing.T, n *proc.Node, voters, nonVoters int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		var status struct {
			Nodes []struct {
				Name, Role, Version string
				Healthy             bool
			}
		}
		err := n.Get("/v1/cluster", &status)
		roles := map[string]int{}
		for _, member := range status.Nodes {
			if member.Healthy && member.Version != "" {
				roles[member.Role]++
			}
		}
		if err == nil && (roles["leader"] != 1 || roles["follower"] != voters-1 || roles["non-voter"] != nonVoters || len(status.Nodes) != voters+nonVoters) {
			err = fmt.Errorf("%s sees %+v", n.Name, status.Nodes)
		}
		return err
	})
}

// awaitAlike waits until the replicas have one hash, and requires that their accounts are right.
func awaitAlike(t *testing.T, nodes ...*proc.Node) {
	t.Helper()
	testkit.Eventually(t, func() error {
		type digest struct {
			Applied uint64
			Hash    string
		}
		digests := make([]digest, len(nodes))
		for i, n := range nodes {
			if err := n.Get("/v1/replica/hash", &digests[i]); err != nil {
				return err
			}
			if digests[i].Hash == "" || digests[i] != digests[0] {
				return fmt.Errorf("the replicas differ: %v", digests)
			}
		}
		return nil
	})
	for _, n := range nodes {
		var recount struct {
			Store  struct{ Used, Counted int64 }
			Agrees bool
		}
		if testkit.Must(t, n.Get("/v1/replica/recount", &recount)); !recount.Agrees || recount.Store.Counted == 0 {
			t.Errorf("%s recounts %+v", n.Name, recount)
		}
	}
}

// traffic publishes numbers to two queues and consumes one of them, and takes any error for a
// failure of the test.
type traffic struct {
	t         *testing.T
	published atomic.Int64
	consumed  atomic.Int64
	stop      func()
}

const kept, live = "kept", "live"

func startTraffic(t *testing.T, servers string) *traffic {
	c, err := client.Dial(t.Context(), servers, client.GiveUpAfter(testkit.Patience))
	testkit.Must(t, err)
	tr := &traffic{t: t}
	publishing, stopPublishing := context.WithCancel(t.Context())
	consuming, stopConsuming := context.WithCancel(t.Context())
	var publisher, consumer sync.WaitGroup
	publisher.Go(func() {
		for publishing.Err() == nil {
			body := []byte(strconv.FormatInt(tr.published.Load()+1, 10))
			_, keptErr := c.Publish(t.Context(), kept, body)
			_, liveErr := c.Publish(t.Context(), live, body)
			if err := errors.Join(keptErr, liveErr); err != nil {
				t.Errorf("publishing %s: %v", body, err)
				return
			}
			tr.published.Add(1)
			time.Sleep(10 * time.Millisecond)
		}
	})
	consumer.Go(func() {
		seen := map[int64]bool{}
		err := c.Consume(consuming, live, func(_ context.Context, m *client.Message) error {
			// A repeat is allowed, and a gap is not. What a killed node had leased comes back
			// only when its end is logged, perhaps after later messages.
			n, err := strconv.ParseInt(string(m.Body), 10, 64)
			for seen[n] = true; seen[tr.consumed.Load()+1]; {
				tr.consumed.Add(1)
			}
			return err
		})
		if err != nil {
			t.Errorf("consuming: %v", err)
		}
	})
	tr.stop = func() {
		stopPublishing()
		publisher.Wait()
		tr.awaitConsumed(tr.published.Load())
		stopConsuming()
		consumer.Wait()
		testkit.Must(t, c.Close())
	}
	t.Cleanup(func() { publisher.Wait(); consumer.Wait(); c.Close() })
	tr.flows()
	return tr
}

// flows waits for some more messages to make their way through.
func (tr *traffic) flows() {
	tr.t.Helper()
	tr.awaitConsumed(tr.published.Load() + 5)
}

func (tr *traffic) awaitConsumed(n int64) {
	tr.t.Helper()
	testkit.Eventually(tr.t, func() error {
		if got := tr.consumed.Load(); got < n {
			return fmt.Errorf("%d of %d are consumed", got, n)
		}
		return nil
	})
}

// holdsNumbers takes everything from the kept queue, requires the numbers from 1 in order, and
// returns the last.
func holdsNumbers(t *testing.T, n *proc.Node) int64 {
	t.Helper()
	var queue struct{ Ready int64 }
	testkit.Must(t, n.Get("/v1/queues/"+kept, &queue))
	for i, body := range strings.Fields(n.Sluice("consume", kept, "--count", fmt.Sprint(queue.Ready))) {
		if body != strconv.Itoa(i+1) {
			t.Fatalf("message %d is %s", i+1, body)
		}
	}
	return queue.Ready
}

// finish stops the traffic, and requires that the nodes hold just what was confirmed.
func (tr *traffic) finish(nodes ...*proc.Node) {
	tr.t.Helper()
	tr.stop()
	awaitAlike(tr.t, nodes...)
	if held := holdsNumbers(tr.t, nodes[0]); held != tr.published.Load() {
		tr.t.Errorf("%d were confirmed, and %d are held", tr.published.Load(), held)
	}
}
