package quota

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

const tiers = `
quotas:
  api: {rate: 2/300d, per: key, plans: {pro: {rate: 10/300d}, suspended: {rate: 0/m}, staff: {rate: unlimited}}}`

func (f *fixture) do(method, path string, body []byte) {
	f.Helper()
	_, err := f.Client.Do(f.Ctx, method, path, body)
	f.Must(err)
	f.catchUp()
}

func (f *fixture) assign(key, plan string) {
	f.Helper()
	f.do(http.MethodPut, "/v1/plans/"+plan+"/keys/"+url.PathEscape(key), nil)
}

func (f *fixture) balance(quota, key string) admin.Balance {
	return clustertest.Get[admin.Balance](f.Fixture, "/v1/quotas/"+quota+"?key="+url.QueryEscape(key))
}

func (f *fixture) expectRemaining(quota, key string, want int64) {
	f.Helper()
	if got := *f.balance(quota, key).Remaining; got != want {
		f.Fatalf("%s has %d left for %q, want %d", quota, got, key, want)
	}
}

func TestAChangeOfPlanHoldsAtOnceAndRefillsNothing(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"token-bucket", "sliding-window", "fixed-window"} {
		t.Run(algorithm, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				const key = "acme/eu 1"
				f := setUp(t, strings.Replace(tiers, "per: key", "per: key, algorithm: "+algorithm, 1))
				f.expectAdmitted(2, 5, "api", key)
				f.assign(key, "pro")
				f.expectAdmitted(5, 5, "api", key)

				f.assign(key, "suspended")
				if retry := f.refusal(f.Client.Acquire(f.Ctx, "api", 1, client.QuotaKey(key)), client.ErrQuotaExceeded, "api"); retry != 0 {
					t.Errorf("a key that is allowed nothing is told to retry in %v", retry)
				}
				f.assign(key, "staff")
				f.expectAdmitted(30, 30, "api", key)
				f.do(http.MethodDelete, "/v1/plans/staff/keys/"+url.PathEscape(key), nil)
				f.expectAdmitted(0, 3, "api", key)

				f.assign(key, "pro")
				if b := f.balance("api", key); b.Plan != "pro" || *b.Limit != 10 || *b.Used != 7 || *b.Remaining != 3 {
					t.Errorf("back on its plan it has %d of %d left on %q", *b.Remaining, *b.Limit, b.Plan)
				}
				f.expectAdmitted(2, 5, "api", "another")
			})
		})
	}
}

func TestPlansOutlastApplyAndRestarts(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const keys = 15_000
		f := setUp(t, tiers)
		var assignments []admin.Assignment
		for i := range keys {
			assignments = append(assignments, admin.Assignment{Key: fmt.Sprintf("k%05d", i), Plan: "pro"})
		}
		body, err := json.Marshal(assignments)
		f.Must(err)
		f.do(http.MethodPatch, "/v1/plans", body)
		f.Cluster.Apply(`quotas: {api: {rate: 2/300d, per: key}}`)
		f.expectRemaining("api", "k00007", 2)
		f.Cluster.Restart()
		f.Cluster.Apply(tiers)
		f.catchUp()
		f.expectAdmitted(10, 12, "api", "k14999")

		var listed []string
		for page := (admin.PlanKeys{Next: "k"}); page.Next != ""; listed = append(listed, page.Keys...) {
			page = clustertest.Get[admin.PlanKeys](f.Fixture, "/v1/plans/pro/keys?limit=4000&from="+page.Next)
		}
		if plans := clustertest.Get[[]admin.PlanInfo](f.Fixture, "/v1/plans"); len(listed) != keys || !slices.IsSorted(listed) || plans[0].Keys != keys {
			t.Errorf("%d keys are listed, of %+v", len(listed), plans)
		}
	})
}

func TestAnAssignmentThatCouldNeverHoldIsRefused(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, tiers)
		for body, kind := range map[string]error{
			`[{"key": "ann", "plan": "pro"}, {"key": "bob", "plan": "por"}]`:   client.ErrNotFound,
			`[{"key": "ann", "plan": "pro"}, {"key": "pro-*", "plan": "pro"}]`: client.ErrBadRequest,
			`[{"key": "` + strings.Repeat("k", 300) + `", "plan": "pro"}]`:     client.ErrBadRequest,
			`[{"key": "pro-*-eu", "plan": "pro"}]`:                             client.ErrBadRequest,
			`[{"key": "ann", "plan": "pro"}, {"key": "", "plan": "pro"}]`:      client.ErrBadRequest,
			`[{"key": "ann", "plan": "pro"}, {"key": "bob", "tier": "pro"}]`:   client.ErrBadRequest,
		} {
			_, err := f.Client.Do(f.Ctx, http.MethodPatch, "/v1/plans", []byte(body))
			f.refusal(err, kind, "")
		}
		f.expectRemaining("api", "ann", 2)
	})
}

func TestANewPlanOrAResetWakesAllThatWaitForTheKey(t *testing.T) {
	t.Parallel()
	for name, change := range map[string][2]string{"plan": {http.MethodPut, "/v1/plans/pro/keys/ann"}, "reset": {http.MethodPost, "/v1/quotas/api/reset?key=ann"}} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := setUp(t, `
queues: {in: {publish_quota: [api]}, out: {delivery_quota: [api]}}
quotas: {api: {rate: 4/month, per: key, plans: {pro: {rate: 100/month}}}}`)
				f.expectAdmitted(4, 4, "api", "ann")
				f.expectAdmitted(4, 4, "api", "bob")
				f.publish("out", "ann", 1)
				f.publish("out", "bob", 1)
				arrivals, published, acquired := f.consume("out", 1, nil), f.On("in").Begin(nil, client.Key("ann")), make(chan error)
				go func() { acquired <- f.via(1).Acquire(f.Ctx, "api", 1, client.QuotaKey("ann")) }()
				time.Sleep(5 * time.Second)

				began := time.Now()
				f.do(change[0], change[1], nil)
				f.Must(<-acquired)
				f.Confirmed(published)
				if f.awaitAcked("out", 1); time.Since(began) > 2*time.Second || arrivals.count("bob") != 0 {
					t.Errorf("it took %v, and the other key got %d", time.Since(began), arrivals.count("bob"))
				}
			})
		})
	}
}

func TestASuspendedKeyPublishesAndReceivesNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, tiers+"\nqueues: {in: {publish_quota: [api]}, out: {delivery_quota: [api]}}")
		f.assign("ann", "suspended")
		_, err := f.Client.Publish(f.Ctx, "in", nil, client.Key("ann"))
		f.refusal(err, client.ErrQuotaExceeded, "api")
		f.post(1, "/v1/quotas/api/acquire?key=ann&wait=1m", http.StatusTooManyRequests)

		f.publish("out", "ann", 3)
		arrivals := f.consume("out", 1, nil)
		if time.Sleep(5 * time.Second); arrivals.count("ann") != 0 {
			t.Errorf("%d were delivered", arrivals.count("ann"))
		}
		f.assign("ann", "staff")
		f.awaitAcked("out", 3)
	})
}

func TestAMonthEndsAtMidnightOnTheFirstInItsZone(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {utc: {rate: 2/month}, tokyo: {rate: 2/month, time_zone: Asia/Tokyo}, daily: {rate: 2/day, time_zone: America/St_Johns}}`)
		f.Cluster.Restart()
		for quota, zone := range map[string]string{"utc": "UTC", "tokyo": "Asia/Tokyo", "daily": "America/St_Johns"} {
			location, err := time.LoadLocation(zone)
			f.Must(err)
			year, month, day := time.Now().In(location).Date()
			end := time.Date(year, month+1, 1, 0, 0, 0, 0, location)
			if quota == "daily" {
				end = time.Date(year, month, day+1, 0, 0, 0, 0, location)
			}
			f.expectAdmitted(2, 3, quota, "")
			_, err = f.Client.TryAcquire(f.Ctx, quota, 1)
			if retry := f.refusal(err, client.ErrQuotaExceeded, quota); (retry - time.Until(end)).Abs() > time.Second {
				t.Errorf("%s resets at %v, want %v", quota, time.Now().Add(retry).In(location), end)
			}
		}
	})
}

func TestARateInBytesChargesAMessageItsSize(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `{queues: {jobs: {publish_quota: [ingest], when_full: fail}}, quotas: {ingest: {rate: 1KiB/300d}}}`)
		f.On("jobs").Publish(strings.Repeat("x", 1000))
		_, err := f.Client.Publish(f.Ctx, "jobs", make([]byte, 25))
		f.refusal(err, client.ErrQuotaExceeded, "ingest")
	})
}

func TestAGrantGoesByThePlanOfItsPlaceInTheLog(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {a: {rate: 0/m, per: key, plans: {pro: {rate: 1000/s}}}, b: {rate: 1000/s, per: key, plans: {pro: {rate: 900/s}}}}`)
		for round := range 20 {
			f.assign("ann", "pro")
			var callers sync.WaitGroup
			for i := range 9 {
				callers.Go(func() {
					_, _ = f.via(i).TryAcquire(f.Ctx, "b,a", 1, client.KeyFor("a", "ann"), client.KeyFor("b", "bob"))
				})
				if i == round%9 {
					callers.Go(func() { f.do(http.MethodDelete, "/v1/plans/pro/keys/ann", nil) })
				}
			}
			callers.Wait()
			if f.expectAdmitted(0, 3, "a", "ann"); f.balance("b", "bob").Plan != "" {
				t.Fatal("the other key has got a plan")
			}
		}
	})
}

func TestAnOverrideGoesBeforeAnyPlanButOneThatSuspends(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, strings.Replace(tiers, "per: key", "per: key, overrides: {ann: {rate: 5/300d}}", 1))
		f.assign("ann", "suspended")
		f.expectAdmitted(0, 3, "api", "ann")
		f.assign("ann", "pro")
		f.expectAdmitted(5, 9, "api", "ann")
	})
}
