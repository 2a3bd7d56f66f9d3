package explain

import (
	"net/http"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

func TestAHealthyQueueGetsNoFindings(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.consume("one", taking(20*time.Millisecond), client.Concurrency(16))
		s.consume("two", taking(20*time.Millisecond), client.Concurrency(16))
		s.publishEvery(20 * time.Millisecond)
		report := s.await("some work done", func(r explain.Report) bool {
			if len(r.Findings) > 0 {
				t.Fatalf("%+v", r)
			}
			return len(r.Consumers) == 2 && r.Consumers[0].Finished > 0 && r.Consumers[1].Period > 4
		})
		if report.In <= 0 || report.Out <= 0 {
			t.Errorf("%v in and %v out a second", report.In, report.Out)
		}
	})
}

func TestAShrinkingBacklogSaysWhenItWillBeGone(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.publish(3000)
		s.consume("worker", taking(50*time.Millisecond))
		report := s.await("draining", func(r explain.Report) bool { return r.DrainsIn != nil && r.In == 0 })
		// No more than 20 a second leave.
		if least := explain.Seconds(report.Ready / 25); *report.DrainsIn < least || report.Oldest < report.Period-1 {
			t.Errorf("drains in %v, want at least %v; oldest %v, window %v", *report.DrainsIn, least, report.Oldest, report.Period)
		}
	})
}

func TestAnUnknownQueueIsNotFound(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		if status := s.getJSON(s.Cluster.URL()+"/v1/queues/nowhere/explain", nil); status != http.StatusNotFound {
			t.Errorf("status %d", status)
		}
	})
}

func TestLookingWritesNothingToTheLog(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneIn(clustertest.ThreeNodes(t, sluicetest.Policy(`quotas: {api: {rate: 1/s}}`)), "plain")
		// Over HTTP no producer is left to expire.
		for _, key := range []string{"ann", "bob"} {
			_, err := s.Client.Do(s.Context(), http.MethodPost, "/v1/queues/"+s.Queue+"/messages?key="+key, nil)
			s.Must(err)
		}
		applied := func() (furthest uint64) {
			var status cluster.Status
			s.getJSON(s.Cluster.URL()+"/v1/cluster", &status)
			for _, node := range status.Nodes {
				furthest = max(furthest, node.Applied)
			}
			return furthest
		}
		look := func() {
			s.expect(explain.NoConsumers)
			for _, node := range s.Cluster.Nodes() {
				for _, path := range []string{"/", "/metrics", "/console/queue?name=" + s.Queue, "/console/queue/messages?name=" + s.Queue, "/console/quota?name=api"} {
					if status := s.getJSON(node.URL()+path, nil); status != http.StatusOK {
						t.Fatalf("%s: status %d", path, status)
					}
				}
			}
		}
		// The cluster may write on its own, as after an election. A look that wrote would do so every time.
		for range 5 {
			before := applied()
			if look(); applied() == before {
				return
			}
			time.Sleep(time.Second)
		}
		t.Error("the log grew with each look")
	})
}
