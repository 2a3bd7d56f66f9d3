package quota

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func (f *fixture) reserve(quotas string, estimate int64, options ...client.AcquireOption) *client.Permit {
	f.Helper()
	permit, err := f.Client.Hold(f.Ctx, quotas, estimate, append(options, client.QuotaKey("ann"), client.Reserve())...)
	f.Must(err)
	return permit
}

func TestAReservationIsSettledOnceOrStaysSpent(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"rate: 100000/3000d", "algorithm: sliding-window, rate: 100000/d", "rate: 100000/month"} {
		t.Run(rule, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := setUp(t, "quotas: {tokens: {per: key, reserve_ttl: 20s, "+rule+"}}")
				release := fmt.Sprintf("/v1/permits/%d/release?used=1200", f.post(0, "/v1/quotas/tokens/acquire?key=ann&n=8000&reserve", http.StatusOK))
				f.expectRemaining("tokens", "ann", 92_000)
				f.post(1, release, http.StatusOK)
				f.post(2, release, http.StatusGone)
				f.expectRemaining("tokens", "ann", 98_800)

				over, forgotten := f.reserve("tokens", 800), f.reserve("tokens", 8000)
				f.Must(over.Settle(f.Ctx, 1800))
				f.Must(over.Settle(f.Ctx, 1800))
				time.Sleep(21 * time.Second)
				f.refusal(forgotten.Settle(f.Ctx, 0), client.ErrLeaseExpired, "")
				f.expectRemaining("tokens", "ann", 89_000)
			})
		})
	}
}

func TestManyReservationsAtOnceAreAllRefunded(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "quotas: {tokens: {per: key, rate: 1/300d, burst: 1000000}}")
		var permits []*client.Permit
		for range 100 {
			permits = append(permits, f.reserve("tokens", 8000))
			time.Sleep(time.Millisecond)
		}
		for _, permit := range permits {
			f.Must(permit.Settle(f.Ctx, 1200))
		}
		f.expectRemaining("tokens", "ann", 880_000)
	})
}

func TestAReservationIsSettledAfterItsNodeHasDied(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "quotas: {tokens: {per: key, rate: 10000/month}}")
		permit, err := f.via(1).Hold(f.Ctx, "tokens", 8000, client.QuotaKey("ann"), client.Reserve())
		f.Must(err)
		waited := make(chan error)
		go func() { waited <- f.via(2).Acquire(f.Ctx, "tokens", 5000, client.QuotaKey("ann")) }()
		f.awaitWaiting("tokens", 1)
		f.Cluster.Nodes()[1].Kill()
		f.Must(permit.Settle(f.Ctx, 1000))
		f.Must(<-waited)
		f.expectRemaining("tokens", "ann", 4000)
	})
}

func TestACostGoesToTheEstimateThatItIsFor(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
quotas:
  calls:  {per: key, rate: 100/month}
  input:  {per: key, rate: 10000/month}
  output: {per: key, rate: 10000/month}
  pool:   {algorithm: concurrency, limit: 1}`)
		f.Must(f.reserve("calls,input", 1, client.CostFor("input", 500)).Settle(f.Ctx, 300))
		f.expectRemaining("calls", "ann", 99)
		f.expectRemaining("input", "ann", 9700)

		both := f.reserve("pool,input,output", 1, client.CostFor("input", 500), client.CostFor("output", 4000))
		f.refusal(both.Settle(f.Ctx, 300), client.ErrBadRequest, "")
		f.refusal(both.SettleEach(f.Ctx, nil, client.Cost{Quota: "calls", Used: 1}), client.ErrBadRequest, "")
		f.expectAdmitted(0, 1, "pool", "")
		f.Must(both.SettleEach(f.Ctx, nil, client.Cost{Quota: "input", Used: 700}, client.Cost{Quota: "output"}))
		f.expectRemaining("input", "ann", 9000)
		f.expectRemaining("output", "ann", 10_000)

		f.refusal(f.reserve("calls,input", 1).Settle(f.Ctx, 300), client.ErrBadRequest, "")
		f.post(0, "/v1/quotas/pool/acquire?reserve", http.StatusBadRequest)
		f.refusal(f.hold(f.Client, "pool").Settle(f.Ctx, 1), client.ErrBadRequest, "")
	})
}

func TestAnOverdraftAdmitsWhileAnythingIsLeft(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "quotas: {tokens: {per: key, rate: 1000/month, overdraft: true}}")
		var granted atomic.Int64
		var callers sync.WaitGroup
		for i := range 30 {
			callers.Go(func() {
				if _, err := f.via(i).TryAcquire(f.Ctx, "tokens", 600, client.QuotaKey("ann")); err == nil {
					granted.Add(1)
				}
			})
		}
		callers.Wait()
		if b := f.balance("tokens", "ann"); granted.Load() != 2 || *b.Used != 1200 || *b.Remaining != 0 {
			t.Errorf("%d were granted, and %d units are used", granted.Load(), *b.Used)
		}
		f.post(0, "/v1/quotas/tokens/acquire?key=bob&n=5000", http.StatusOK)
	})
}

func TestAKeyThatIsSuspendedMeanwhilePaysWhatItUsed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "quotas: {tokens: {per: key, rate: 1000/month, time_zone: Europe/Berlin, plans: {suspended: {rate: 0/m}}}}")
		over, under := f.reserve("tokens", 100), f.reserve("tokens", 100)
		f.assign("ann", "suspended")
		f.Must(over.Settle(f.Ctx, 250))
		f.Must(under.Settle(f.Ctx, 50))
		f.do(http.MethodDelete, "/v1/plans/suspended/keys/ann", nil)
		f.expectRemaining("tokens", "ann", 700)
	})
}

func TestAColdBucketRefundsWhatItTook(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "quotas: {tokens: {per: key, rate: 3000/3000d, warm_up: 1m}}")
		permit := f.reserve("tokens", 900)
		f.expectRemaining("tokens", "ann", 300)
		f.Must(permit.Settle(f.Ctx, 100))
		f.expectRemaining("tokens", "ann", 2700)
	})
}
