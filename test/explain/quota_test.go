package explain

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

func sceneWith(t *testing.T, policy string) *scene {
	return sceneIn(clustertest.ThreeNodes(t, sluicetest.Policy(policy)), "a")
}

func (s *scene) on(queue string) *scene { return &scene{s.On(queue)} }

func (s *scene) assign(plan, key string) {
	s.Helper()
	_, err := s.Client.Do(s.Ctx, http.MethodPut, "/v1/plans/"+plan+"/keys/"+key, nil)
	s.Must(err)
}

// expectWaiting asks the node that has none of the clients.
func (s *scene) expectWaiting(quota string, want ...admin.WaitingQueue) {
	s.Helper()
	var sum int
	for _, q := range want {
		sum += q.Waiting()
	}
	testkit.Await(s, fmt.Sprint(want, " waiting for ", quota), func() (info admin.QuotaInfo) {
		s.getJSON(s.Cluster.Nodes()[2].URL()+"/v1/quotas/"+quota, &info)
		return info
	}, func(info admin.QuotaInfo) bool { return info.Waiting == sum && slices.Equal(info.Queues, want) })
}

func held(queue string, messages int) admin.WaitingQueue {
	return admin.WaitingQueue{Queue: queue, HeldMessages: messages}
}

func failing(context.Context, *client.Message) error { return errors.New("502") }

func TestASharedDeliveryQuotaCountsWhatItHoldsBackInEachQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneWith(t, `{quotas: {slow: {rate: 2/d}}, queues: {"*.q": {delivery_quota: [slow]}}}`)
		s.publish(10)
		s.expectWaiting("slow") // with no consumer, it is not the quota that they wait for
		s.consume("worker", taking(0))
		s.expectWaiting("slow", held("a.q", 8))
		other := s.on("b.q")
		other.publish(30)
		other.consume("worker", taking(0))
		s.expectWaiting("slow", held("b.q", 30), held("a.q", 8))
		for series, want := range map[string]float64{
			`waiting{quota="slow"}`: 38, `held_messages{quota="slow"}`: 38, `queue_waiting{queue="a.q",quota="slow"}`: 8,
		} {
			testkit.Equal(t, series, s.metric("sluice_quota_"+series), want)
		}
		other.Manage(http.MethodPost, "/pause")
		s.expectWaiting("slow", held("a.q", 8))
		s.publish(300)
		s.expectWaiting("slow", held("a.q", 308))
		s.Set(`quotas: {slow: {rate: 1000/s}}`)
		s.expectWaiting("slow")
	})
}

func TestAQuotaPerKeyCountsOnlyTheKeysThatHaveUsedItUp(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneWith(t, `
quotas:
  daily: {rate: 1/d, per: key, overrides: {big: {rate: 100/d}}}
  other: {rate: 100/d, per: key, overrides: {big: {rate: 2/d}}}
queues: {a.q: {delivery_quota: [daily, other]}, b.q: {delivery_quota: [daily]}}`)
		const keys = 600 // more than one look takes
		s.PublishEach(2*keys, func(i int) *client.Confirm { return s.Begin(nil, client.Key(fmt.Sprint("k", i%keys))) })
		s.publish(7, client.Key("big"))
		s.consume("worker", taking(0), client.Concurrency(50))
		s.expectWaiting("daily", held("a.q", keys))
		s.expectWaiting("other", held("a.q", 5))
		s.Manage(http.MethodPost, "/pause?key=k1")
		s.expectWaiting("daily", held("a.q", keys-1))

		busy := s.on("b.q")
		busy.publish(4, client.Key("k2"))
		busy.publish(3, client.Key("k3"))
		busy.consume("worker", taking(time.Hour), client.Concurrency(1))
		s.expectWaiting("daily", held("a.q", keys-1), held("b.q", 7))
		busy.publish(9, client.Key("big")) // these wait for the worker
		busy.AwaitHolding(clustertest.Holding{Ready: 15, Unacked: 1})
		s.Manage(http.MethodPost, "/pause")
		s.expectWaiting("daily", held("b.q", 7))
	})
}

func TestAPublishQuotaCountsThePublishesThatItBlocksOnEveryNode(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneWith(t, `{quotas: {intake: {rate: 1/d}}, queues: {a.q: {publish_quota: [intake]}}}`)
		s.publish(1)
		for node := range 2 {
			via := s.Via(node)
			for range 3 {
				via.Begin(nil)
			}
		}
		s.expectWaiting("intake", admin.WaitingQueue{Queue: "a.q", BlockedPublishes: 6})
		testkit.Equal(t, "the metric", s.metric(`sluice_quota_blocked_publishes{quota="intake"}`), 6)
		s.Set(`quotas: {intake: {rate: 1000/s}}`)
		s.expectWaiting("intake")
	})
}

func TestARetryQueueWaitsForItsOriginsQuota(t *testing.T) {
	for name, c := range map[string]struct {
		per     string
		mixed   bool
		telling string
	}{
		"shared":                {"none", false, "3 messages ready"},
		"per key":               {"key", false, `for key "k"`},
		"among other's retries": {"none", true, "keeps 3 messages among the delayed"},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				s := sceneWith(t, `{quotas: {slow: {rate: 3/d, per: `+c.per+`}},
queues: {"*.q": {retry_queue: retries, backoff: 10ms}, a.q: {delivery_quota: [slow]}}}`)
				retries := s.retrying(c.mixed)
				s.expectWaiting("slow", held("retries", 3))
				report := retries.expect(explain.DeliveryQuota, `"slow" allows 3/d`, `that of queue "a.q"`, c.telling)
				testkit.Equal(t, "the origin", report.Findings[0].Origin, "a.q")
			})
		})
	}
}

// retrying fails three messages of key "k" into the queue "retries", with one from "b.q" if mixed, and gives it a worker.
func (s *scene) retrying(mixed bool) *scene {
	retries := s.on("retries")
	s.publish(3, client.Key("k"))
	s.consume("worker", failing)
	retries.AwaitHolding(clustertest.Holding{Ready: 3})
	if mixed {
		s.on("b.q").publish(1)
		s.on("b.q").consume("worker", failing)
		retries.AwaitHolding(clustertest.Holding{Ready: 4})
	}
	retries.consume("worker", taking(0))
	return retries
}

func TestARetryQueueWaitsForItsOriginsBreaker(t *testing.T) {
	for name, c := range map[string]struct {
		per       string
		mixed     bool
		fragments []string
	}{
		"shared":                {"none", false, []string{"sluice queue set a.q --breaker-open-for 30m"}},
		"per key":               {"key", false, []string{`key "k" is open`}},
		"among other's retries": {"none", true, []string{"keeps 3 messages among the delayed"}},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				s := sceneWith(t, `queues: {"*.q": {retry_queue: retries, backoff: 10ms},
a.q: {breaker: {failure_ratio: 0.5, min_calls: 3, open_for: 1h, per: `+c.per+`}}}`)
				retries := s.retrying(c.mixed)
				retries.expect(explain.BreakerOpen, append(c.fragments, `that of queue "a.q"`)...)
			})
		})
	}
}

func TestExplainGivesAQuotasRealRule(t *testing.T) {
	for rule, fragments := range map[string][]string{
		`{rate: 100/s, per: key, plans: {p: {rate: 2/h}}}`:   {`allows 2/h for key "k"`, `on plan "p"`, "--override k:rate=4/h"},
		`{rate: 100/s, per: key, plans: {p: {rate: 0/s}}}`:   {`allows nothing for key "k", with`, `on plan "p"`, "sluice quota show q --key k"},
		`{rate: 2/month, time_zone: Asia/Tokyo}`:             {"allows 2/month", "starts afresh in", "midnight in Asia/Tokyo", "--rate 4/month"},
		`{rate: 3/s, burst: 1, warm_up: 10m}`:                {"allows 3/s", "a third of that rate, and takes 10m"},
		`{algorithm: leaky-bucket, rate: 1/m, max_wait: 1h}`: {"allows 1/m", "--rate 2/m"},
	} {
		t.Run(rule, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				s := sceneWith(t, `{quotas: {q: `+rule+`, tiers: {rate: 1/s, per: key, plans: {p: {}}}}, queues: {a.q: {delivery_quota: [q]}}}`)
				s.assign("p", "k")
				s.publish(200, client.Key("k"))
				s.consume("worker", taking(0))
				s.expect(explain.DeliveryQuota, fragments...)
			})
		})
	}
}

func TestABlockedProducersRemedyGoesByItsKeysPlan(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneWith(t, `{quotas: {q: {rate: 100/s, per: key, plans: {free: {rate: 1/h}}}}, queues: {a.q: {publish_quota: [q]}}}`)
		s.assign("free", "k")
		s.publish(1, client.Key("k"))
		s.Begin(nil, client.Key("k"))
		s.expect(explain.ProducersBlocked, `on plan "free"`, "sluice quota set q --plan free:rate=2/h")
	})
}

func TestExplainAndTheMetricsGiveAnAdaptiveQuotasPresentLimit(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneWith(t, `{quotas: {db: {algorithm: concurrency, adaptive: true, limit: 500}}, queues: {a.q: {delivery_quota: [db]}}}`)
		s.publish(600)
		s.consume("worker", taking(time.Hour), client.Concurrency(500))
		time.Sleep(2 * time.Second)
		limit := s.Info().Unacked
		s.expect(explain.DeliveryQuota, fmt.Sprintf("allows %d at once", limit), fmt.Sprintf("is now %d under a ceiling of 500", limit), "sluice quota show db")
		testkit.Equal(t, "the metric", s.metric(`sluice_quota_adaptive_limit{quota="db"}`), float64(limit))
	})
}
