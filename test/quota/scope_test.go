package quota

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestEachKeyHasItsOwnCounterAndTheHottestAreShown(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {shops: {rate: 2/d, per: key, overrides: {big: {rate: 5/d}}}}`)
		f.expectAdmitted(5, 12, "shops", "big")
		f.expectAdmitted(2, 6, "shops", "small")
		f.expectAdmitted(1, 1, "shops", "calm")
		f.catchUp()
		want := []admin.HotKey{{Key: "big", Admitted: 5, Refused: 7}, {Key: "small", Admitted: 2, Refused: 4}, {Key: "calm", Admitted: 1, Remaining: 1}}
		if got := f.quota("shops").Hottest; !slices.Equal(got, want) {
			t.Errorf("the hottest are %+v, want %+v", got, want)
		}
	})
}

func TestAUserCannotLeaveTheirCounterByKeyOrNode(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {plan: {rate: 2/d, per: user, overrides: {vip: {rate: 4/d}}}}`)
		for user, want := range map[string]int{"ann": 2, "bob": 2, "vip": 4} {
			for i := range f.clients {
				f.clients[i] = f.dial(i, client.Credentials(user, "secret"))
			}
			if got := f.admitted(3, "plan", "one") + f.admitted(3, "plan", "another"); got != want {
				t.Errorf("%s got %d, want %d", user, got, want)
			}
		}
	})
}

func TestRefusalsChargeNeitherOfTwoQuotas(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {site: {rate: 100/d}, user: {rate: 5/d, per: key}}`)
		var callers sync.WaitGroup
		for i := range 200 {
			callers.Go(func() { _, _ = f.via(i).TryAcquire(f.Ctx, "site,user", 1, client.QuotaKey("ann")) })
		}
		callers.Wait()
		if site, user := f.quota("site"), f.quota("user"); *site.Remaining != 95 || user.Admitted != 5 || user.Refused != 195 {
			t.Errorf("the site has %d left, want 95; the user has %+v", *site.Remaining, user)
		}
	})
}

func TestARefusalNamesTheQuotaThatHoldsOutLongest(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {hourly: {rate: 1/h}, daily: {rate: 1/d}}`)
		f.expectAdmitted(1, 1, "hourly,daily", "")
		_, err := f.via(0).TryAcquire(f.Ctx, "hourly,daily", 1)
		if retry := f.refusal(err, client.ErrQuotaExceeded, "daily"); retry < 23*time.Hour {
			t.Errorf("retry in %v", retry)
		}
	})
}

func TestAGrantDescribesTheTightestQuotaThatCounts(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
quotas:
  wide:    {rate: 100/d}
  tight:   {rate: 10/d}
  trial:   {rate: 1/d, shadow: true}
  breaker: {algorithm: breaker}`)
		grant, err := f.via(0).TryAcquire(f.Ctx, "trial,breaker,wide,tight", 1)
		if f.Must(err); grant.Quota != "tight" || grant.Limit != 10 || grant.Remaining != 9 {
			t.Errorf("got %+v", grant)
		}
	})
}

func TestAFloodOfKeysResetsNobody(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {shops: {rate: 1/d, per: key}}`)
		f.expectAdmitted(1, 30, "shops", "A")
		const callers = 200
		var flood sync.WaitGroup
		for i := range callers {
			flood.Go(func() {
				for j := range clustertest.Size(1000, 10_000, 1_000_000) / callers {
					if _, err := f.via(i).TryAcquire(t.Context(), "shops", 1, client.QuotaKey(fmt.Sprint(i, "-", j))); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		flood.Wait()
		f.expectAdmitted(0, 3, "shops", "A")
		f.expectAdmitted(0, 3, "shops", "0-0")
		if hottest := f.quota("shops").Hottest[0]; hottest.Key != "A" {
			t.Errorf("the hottest is %+v", hottest)
		}
	})
}

func TestARuleChangesLiveWithoutRefilling(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {api: {rate: 1/d, burst: 10, per: key}}`)
		f.expectAdmitted(10, 12, "api", "ann")
		for _, change := range []struct {
			rule  string
			frees int
		}{
			{"{rate: 2/d, burst: 10, per: key}", 0},
			{"{rate: 2/d, burst: 15, per: key}", 5},
			{"{rate: 2/d, burst: 15, per: key, overrides: {ann: {burst: 18}}}", 3},
			{"{algorithm: sliding-window, rate: 20/d, per: key, overrides: {ann: {rate: 22/d}}}", 4},
		} {
			f.set("quotas: {api: " + change.rule + "}")
			f.expectAdmitted(change.frees, 9, "api", "ann")
		}
	})
}

func TestShadowModeCountsWhatItWouldRefuse(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {trial: {rate: 3/d, shadow: true}}`)
		f.expectAdmitted(10, 10, "trial", "")
		if info := f.quota("trial"); info.Admitted != 10 || info.WouldRefuse != 7 || info.Refused != 0 {
			t.Errorf("got %+v", info)
		}
		f.set(`quotas: {trial: {rate: 3/d, shadow: false}}`)
		f.expectAdmitted(0, 3, "trial", "")
	})
}

func TestAChangeOfPolicyAnswersThoseInLine(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {pool: {algorithm: concurrency, limit: 1}}`)
		held := f.hold(f.via(0), "pool")
		first, second := f.joinLine(1, "pool", 1), f.joinLine(2, "pool", 1)

		f.set(`quotas: {pool: {algorithm: concurrency, limit: 2}}`)
		f.Must(testkit.Receive(f, first).err)
		f.Change(policy.Change{DeleteQuotas: []string{"pool"}})
		f.catchUp()
		f.refusal(testkit.Receive(f, second).err, client.ErrNotFound, "")

		// Permits outlast their quota, and count against a new one of the same name.
		f.set(`quotas: {pool: {algorithm: concurrency, limit: 2}}`)
		f.expectAdmitted(0, 3, "pool", "")
		held.Release(nil)
		f.hold(f.via(1), "pool")
	})
}
