package quota

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestEachQuotaOfARequestHasItsOwnKeyAndCost(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {ip: {rate: 3/300d, per: key}, user: {rate: 10/300d, per: key}}`)
		ask := func(user string, n int64) error {
			_, err := f.via(int(n)).TryAcquire(f.Ctx, "ip,user", 1, client.KeyFor("ip", "A"), client.KeyFor("user", user), client.CostFor("user", n))
			return err
		}
		f.Must(ask("ann", 6))
		f.refusal(ask("ann", 5), client.ErrQuotaExceeded, "user")
		f.post(1, "/v1/quotas/ip,user/acquire?key.ip=A&key.user=bob&n.user=5", http.StatusOK)
		f.post(2, "/v1/quotas/ip,user/acquire?key.ip=A&key.user=bob&n.user=6", http.StatusTooManyRequests)
		f.expectRemaining("ip", "A", 1)
		f.expectRemaining("user", "ann", 4)
		f.expectRemaining("user", "bob", 5)

		f.Must(ask("ann", 0))
		f.expectRemaining("user", "ann", 4)
		f.refusal(ask("cy", 1), client.ErrQuotaExceeded, "ip")
		f.expectRemaining("user", "cy", 10)
	})
}

func TestAKeyThatCouldBeMeantForEitherQuotaIsRefused(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {ip: {rate: 3/d, per: key}, user: {rate: 10/d, per: key}}`)
		for query, remedy := range map[string]string{"key=A&key=B": "key.NAME", "n=1&n=2": "n.NAME", "key.usr=B": "not among the quotas"} {
			if _, err := f.Client.Do(f.Ctx, http.MethodPost, "/v1/quotas/ip,user/acquire?"+query, nil); err == nil || !strings.Contains(err.Error(), remedy) {
				t.Errorf("%s: got %v, want a refusal with %q", query, err, remedy)
			}
		}
		_, err := f.Client.TryAcquire(f.Ctx, "ip,user", 1, client.KeyFor("usr", "B"))
		f.refusal(err, client.ErrBadRequest, "")
		f.expectRemaining("ip", "A", 3)
	})
}

// crowd keeps so many callers waiting for a quota until the test ends, and counts their grants.
func (f *fixture) crowd(callers int, quota, key string, granted *atomic.Int64) {
	ctx, stop := context.WithCancel(f.Ctx)
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() {
			for permit, err := f.via(i).Hold(ctx, quota, 1, client.QuotaKey(key)); err == nil; permit, err = f.via(i).Hold(ctx, quota, 1, client.QuotaKey(key)) {
				granted.Add(1)
				time.Sleep(17 * time.Millisecond)
				permit.Release(nil)
			}
		})
	}
	f.Cleanup(func() {
		stop()
		all.Wait()
	})
}

func TestACallerWhoAsksTwoBusyQuotasIsServedInItsTurn(t *testing.T) {
	t.Parallel()
	for name, quotas := range map[string]string{
		"two rates":         "{a: {rate: 20/s, burst: 1}, b: {rate: 13/s, burst: 1}}",
		"two keys":          "{a: {rate: 20/s, burst: 1, per: key}, b: {rate: 13/s, burst: 1, per: key}}",
		"a key and a site":  "{a: {rate: 20/s, burst: 1, per: key}, b: {rate: 13/s, burst: 1}}",
		"a rate and a pool": "{a: {rate: 20/s, burst: 1}, b: {algorithm: concurrency, limit: 1}}",
		"two pools":         "{a: {algorithm: concurrency, limit: 1}, b: {algorithm: concurrency, limit: 1}}",
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				const callers = 8
				f := setUp(t, "quotas: "+quotas)
				var others atomic.Int64
				f.crowd(callers, "a", "A", &others)
				f.crowd(callers, "b", "B", &others)
				for range 5 {
					time.Sleep(330 * time.Millisecond)
					before := others.Load()
					f.hold(f.Client, "a,b", client.KeyFor("a", "A"), client.KeyFor("b", "B"), client.MaxWait(5*time.Second)).Release(nil)
					// Those who were there before it. One key does not hold up another, which goes on meanwhile.
					allowed := int64(2*callers + 2)
					if strings.Contains(quotas, "per: key") {
						allowed *= 2
					}
					if passed := others.Load() - before; passed > allowed {
						t.Errorf("%d were served while it waited", passed)
					}
				}
			})
		})
	}
}

func TestASpentKeyDoesNotHoldUpTheQuotaThatItIsAskedWith(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {site: {rate: 10/s, burst: 1}, user: {rate: 2/h, per: key}}`)
		var waiters sync.WaitGroup
		defer waiters.Wait()
		ctx, stop := context.WithCancel(f.Ctx)
		defer stop()
		for i := range 20 {
			waiters.Go(func() { _ = f.via(i).Acquire(ctx, "site,user", 1, client.QuotaKey("ann")) })
		}
		f.awaitWaiting("user", 18)
		f.Must(f.Client.Acquire(f.Ctx, "site,user", 1, client.QuotaKey("bob"), client.MaxWait(200*time.Millisecond)))
	})
}

func TestACallerWhoWaitsForAStuckPoolLetsOthersPass(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {site: {rate: 10/s, burst: 1}, pool: {algorithm: concurrency, limit: 1}}`)
		var others atomic.Int64
		stuck, served := f.hold(f.Client, "pool"), make(chan error)
		f.crowd(4, "site", "", &others)
		time.Sleep(time.Second)
		go func() { served <- f.via(1).Acquire(f.Ctx, "site,pool", 1) }()
		if time.Sleep(10 * time.Second); others.Load() < 90 {
			t.Errorf("the others got %d grants in 11 s", others.Load())
		}
		began := time.Now()
		stuck.Release(nil)
		if f.Must(<-served); time.Since(began) > 200*time.Millisecond {
			t.Errorf("it was served %v after the release", time.Since(began))
		}
	})
}

func TestWaitingAsLongAsARefusalSaysIsEnough(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"rate: 2/s, burst: 1", "rate: 3/s", "algorithm: sliding-window, rate: 3/s", "algorithm: fixed-window, rate: 3/s", "rate: 9/s, warm_up: 5s"} {
		t.Run(rule, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := setUp(t, "quotas: {slow: {rate: 1/100ms}, api: {"+rule+"}}")
				var waiters sync.WaitGroup
				defer waiters.Wait()
				for i := range 12 {
					waiters.Go(func() { f.Must(f.via(i).Acquire(f.Ctx, "api", 1)) })
				}
				testkit.Until(f, "most wait", func() bool { return f.quota("api").Waiting >= 8 })
				f.Must(f.Client.Acquire(f.Ctx, "slow", 1))
				_, err := f.Client.TryAcquire(f.Ctx, "slow,api", 1)
				retry := f.refusal(err, client.ErrQuotaExceeded, "api")
				if time.Sleep(retry); retry > 7*time.Second {
					t.Errorf("it is told to wait %v", retry)
				}
				_, err = f.Client.TryAcquire(f.Ctx, "slow,api", 1)
				f.Must(err)
			})
		})
	}
}
