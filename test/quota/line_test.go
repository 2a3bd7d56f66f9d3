package quota

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

type turn struct {
	permit *client.Permit
	err    error
}

// joinLine starts to wait at a node, and returns once the cluster has the caller in line.
func (f *fixture) joinLine(node int, quota string, n int64) <-chan turn {
	return f.joinLineUntil(f.Ctx, f.via(node), quota, n)
}

func (f *fixture) joinLineUntil(ctx context.Context, c *client.Client, quota string, n int64) <-chan turn {
	f.Helper()
	ahead, answer := f.quota(quota).Waiting, make(chan turn, 1)
	go func() {
		permit, err := c.Hold(ctx, quota, n)
		answer <- turn{permit, err}
	}()
	f.awaitWaiting(quota, ahead+1)
	return answer
}

func TestCallersOnEveryNodeAreServedInTurn(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {pool: {algorithm: concurrency, limit: 1}}`)
		held := f.hold(f.via(0), "pool")
		var line []<-chan turn
		for i := range 9 {
			line = append(line, f.joinLine(i*2, "pool", 1))
		}
		// With one permit, a caller served out of turn would leave this one waiting.
		for _, next := range line {
			held.Release(nil)
			served := testkit.Receive(f, next)
			f.Must(served.err)
			held = served.permit
		}
	})
}

func TestNobodyPassesALargeRequestInLine(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {api: {rate: 1/d, burst: 10}}`)
		f.expectAdmitted(5, 5, "api", "")
		ctx, leave := context.WithCancel(f.Ctx)
		defer leave()
		large := f.joinLineUntil(ctx, f.via(1), "api", 8)
		small := f.joinLine(2, "api", 1)
		f.expectAdmitted(0, 3, "api", "")

		leave()
		if err := testkit.Receive(f, large).err; !errors.Is(err, context.Canceled) {
			t.Errorf("the one who left got %v", err)
		}
		f.Must(testkit.Receive(f, small).err)
		if left := *f.quota("api").Remaining; left != 4 {
			t.Errorf("%d are left, want 4", left)
		}
	})
}

func TestALineAndAWaitAreBounded(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {pool: {algorithm: concurrency, limit: 1, max_waiting: 2}}`)
		f.hold(f.via(0), "pool")
		began := time.Now()
		_, err := f.via(1).Hold(f.Ctx, "pool", 1, client.MaxWait(200*time.Millisecond))
		f.refusal(err, client.ErrQuotaExceeded, "pool")
		f.notBefore(began, 200*time.Millisecond, "a wait that ran out")

		f.joinLine(1, "pool", 1)
		f.joinLine(2, "pool", 1)
		_, err = f.via(0).Hold(f.Ctx, "pool", 1)
		if f.refusal(err, client.ErrQuotaExceeded, "pool"); f.Ctx.Err() != nil {
			t.Error("a third caller waited in a line of two")
		}
	})
}

func TestCallersWhoNameTwoQuotasInEitherOrderAllGetThrough(t *testing.T) {
	f := newFixture(clustertest.OnSockets(t), `quotas: {a: {algorithm: concurrency, limit: 1}, b: {algorithm: concurrency, limit: 1}}`)
	done := make(chan error, 40)
	for i := range cap(done) {
		go func() {
			permit, err := f.via(i).Hold(f.Ctx, []string{"a,b", "b,a", "a", "b"}[i%4], 1)
			if err == nil {
				permit.Release(nil)
			}
			done <- err
		}()
	}
	for range cap(done) {
		f.Must(testkit.Receive(f, done))
	}
}

func TestAClosedClientGivesUpItsPermitAndItsPlace(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {pool: {algorithm: concurrency, limit: 1}}`)
		holder, waiter := f.dial(0), f.dial(1)
		f.hold(holder, "pool")
		f.joinLineUntil(f.Ctx, waiter, "pool", 1)
		last := f.joinLine(2, "pool", 1)
		f.Must(waiter.Close())
		f.awaitWaiting("pool", 1)
		f.Must(holder.Close())
		f.Must(testkit.Receive(f, last).err)
	})
}

// post asks over plain HTTP, which has no connection to hold a permit.
func (f *fixture) post(node int, path string, status int) (permit uint64) {
	f.Helper()
	response, err := f.Cluster.HTTPClient().Post(f.Cluster.Nodes()[node].URL()+path, "", nil)
	f.Must(err)
	defer response.Body.Close()
	var answer struct {
		Permit  uint64
		Message string
	}
	if f.Must(json.NewDecoder(response.Body).Decode(&answer)); response.StatusCode != status {
		f.Fatalf("%s: got %s %s, want %d", path, response.Status, answer.Message, status)
	}
	return answer.Permit
}

func TestAPermitTakenOverHTTPIsReleasedAtAnyNodeOrRunsOut(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
quotas:
  pool:  {algorithm: concurrency, limit: 1, permit_ttl: 1h}
  brief: {algorithm: concurrency, limit: 1, permit_ttl: 300ms}`)
		release := fmt.Sprintf("/v1/permits/%d/release", f.post(0, "/v1/quotas/pool/acquire", http.StatusOK))
		f.post(1, "/v1/quotas/pool/acquire?wait=50ms", http.StatusTooManyRequests)
		f.post(2, release, http.StatusOK)
		f.post(1, "/v1/quotas/pool/acquire?wait=1m", http.StatusOK)
		f.post(2, release, http.StatusGone)
		f.post(0, "/v1/quotas/pool/acquire", http.StatusTooManyRequests)

		began := time.Now()
		f.post(0, "/v1/quotas/brief/acquire", http.StatusOK)
		f.post(1, "/v1/quotas/brief/acquire?wait=1m", http.StatusOK)
		f.notBefore(began, 300*time.Millisecond, "a permit's life")
	})
}
