//go:build faults

package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/test/history"
)

// These features keep a history.Ledger. They call the HTTP API through a client, which repeats no such call unasked.

// account is a ledger and the key of its counters.
type account struct {
	*user
	*history.Ledger
	key string
	// ownKeys gives each quota a key that is made from that one.
	ownKeys bool
}

// billed has the whole crew make calls at once, on counters that it replaces with new ones now and then.
func billed(name string, quotas []string, counters []history.Counter, call func(context.Context, account) error) feature {
	var a account
	opened := 0
	return feature{name: name, quotas: quotas, every: 600 * time.Millisecond, round: func(ctx context.Context, u *user) error {
		if a.Ledger == nil || a.Full() {
			opened++
			key := fmt.Sprint(counters[0].Quota, opened)
			a = account{user: u, Ledger: u.NewLedger(key, counters...), key: key}
		}
		var calls sync.WaitGroup
		errs := make([]error, crew)
		for i := range crew {
			calls.Go(func() {
				if errs[i] = call(ctx, a); errors.Is(errs[i], client.ErrQuotaExceeded) {
					errs[i] = nil
				}
			})
		}
		calls.Wait()
		return errors.Join(errs...)
	}}
}

func (a account) keyOf(quota string) string {
	if a.ownKeys {
		return a.key + "-" + quota
	}
	return a.key
}

func (a account) acquire(ctx context.Context, costs history.Amounts, reserve bool) (id uint64, p history.Permit, err error) {
	var names []string
	query := url.Values{}
	for quota, n := range costs {
		names = append(names, quota)
		query.Set("key."+quota, a.keyOf(quota))
		query.Set("n."+quota, fmt.Sprint(n))
	}
	if reserve {
		query.Set("reserve", "true")
	}
	var grant history.Grant
	asked := time.Now()
	answer, err := a.anyClient().Do(ctx, http.MethodPost, "/v1/quotas/"+strings.Join(names, ",")+"/acquire?"+query.Encode(), nil)
	if err == nil {
		err = json.Unmarshal(answer, &grant)
	}
	return grant.Permit, a.Acquired(asked, costs, grant, err), err
}

func (a account) spend(ctx context.Context, costs history.Amounts) error {
	_, _, err := a.acquire(ctx, costs, false)
	return err
}

// release has two clients try at once, of whom one must find the permit gone.
func (a account) release(ctx context.Context, id uint64, p history.Permit, used history.Amounts, query url.Values) error {
	for quota, n := range used {
		query.Set("used."+quota, fmt.Sprint(n))
	}
	errs := make(chan error, 2)
	for range cap(errs) {
		go func() {
			asked := time.Now()
			err := a.do(ctx, http.MethodPost, fmt.Sprintf("/v1/permits/%d/release?%s", id, query.Encode()), "")
			a.Released(asked, p, used, err)
			errs <- err
		}()
	}
	first, second := <-errs, <-errs
	switch {
	case first == nil && second == nil:
		a.Notice(history.Misbilled, "permit %d of %s was released twice", id, a.key)
	case first != nil && second != nil:
		return cmp.Or(first, second)
	}
	return nil
}

func (a account) reset(ctx context.Context, quota string) error {
	asked := time.Now()
	err := a.do(ctx, http.MethodPost, "/v1/quotas/"+quota+"/reset?key="+a.keyOf(quota), "")
	a.WasReset(asked, quota, err)
	return err
}

func limitOf(n int64) map[string]int64 { return map[string]int64{"": n} }

// severalKeys asks some of three quotas, each for a key and a cost of its own, and resets them.
func severalKeys() feature {
	counters := []history.Counter{
		{Quota: "by-address", Limits: limitOf(8)}, {Quota: "by-user", Limits: limitOf(7), Overdraft: true}, {Quota: "cold", Limits: limitOf(20), WarmsUp: true},
	}
	return billed("several keys", []string{
		"by-address: {algorithm: sliding-window, rate: 8/3650d, per: key}", "by-user: {rate: 1/3650d, burst: 7, per: key, overdraft: true}",
		"cold: {rate: 1/3650d, burst: 20, per: key, warm_up: 1h}",
	}, counters, func(ctx context.Context, a account) error {
		if a.ownKeys = true; a.oneIn(8) {
			return a.reset(ctx, pick(a.dice, counters).Quota)
		}
		costs := history.Amounts{}
		for range 3 {
			costs[pick(a.dice, counters).Quota] = a.dice.Int64N(5)
		}
		return a.spend(ctx, costs)
	})
}

// plans moves a key between them while it spends.
func plans() feature {
	counters := []history.Counter{
		{Quota: "tiered", Limits: map[string]int64{"": 6, "pro": 30, "banned": 0, "staff": history.Unlimited}},
		{Quota: "tiered-bucket", Limits: map[string]int64{"": 10, "pro": 20, "staff": history.Unlimited}},
	}
	return billed("plans", []string{
		"tiered: {algorithm: fixed-window, rate: 6/3650d, per: key, plans: {pro: {rate: 30/3650d}, banned: {rate: 0/s}, staff: {rate: unlimited}}}",
		"tiered-bucket: {rate: 1/3650d, burst: 10, per: key, plans: {pro: {burst: 20}, staff: {rate: unlimited}}}",
	}, counters, func(ctx context.Context, a account) error {
		switch roll := a.dice.IntN(12); {
		case roll == 0:
			return a.reset(ctx, pick(a.dice, counters).Quota)
		case roll < 4:
			plan, asked := pick(a.dice, []string{"", "pro", "pro", "banned", "staff"}), time.Now()
			err := a.do(ctx, http.MethodPatch, "/v1/plans", fmt.Sprintf(`[{"key": %q, "plan": %q}]`, a.key, plan))
			a.Assigned(asked, plan, err)
			return err
		}
		return a.spend(ctx, history.Amounts{pick(a.dice, counters).Quota: 1, pick(a.dice, counters).Quota: 2})
	})
}

// reservations settles most estimates, below or above, through other clients than the one that took them.
func reservations() feature {
	return billed("reservations", []string{
		"estimated: {algorithm: sliding-window, rate: 40/3650d, per: key, reserve_ttl: 365d}",
		"overdrawn: {algorithm: fixed-window, rate: 35/3650d, per: key, reserve_ttl: 365d, overdraft: true}",
	}, []history.Counter{{Quota: "estimated", Limits: limitOf(40)}, {Quota: "overdrawn", Limits: limitOf(35), Overdraft: true}},
		func(ctx context.Context, a account) error {
			id, p, err := a.acquire(ctx, history.Amounts{"estimated": 1 + a.dice.Int64N(4), "overdrawn": a.dice.Int64N(6)}, true)
			if err != nil || a.oneIn(5) {
				return err
			}
			time.Sleep(upTo(a.dice, briefFault))
			return a.release(ctx, id, p, history.Amounts{"estimated": a.dice.Int64N(5), "overdrawn": a.dice.Int64N(5)}, url.Values{})
		})
}

// calendar has a month that ends five hours after fake time begins, which a stepped clock can bring about.
func calendar() feature {
	return billed("calendar", []string{"monthly: {rate: 30/month, time_zone: America/New_York, per: key}"},
		[]history.Counter{{Quota: "monthly", Limits: limitOf(30), Monthly: true}},
		func(ctx context.Context, a account) error { return a.spend(ctx, history.Amounts{"monthly": 1}) })
}

// adaptiveLimit has a backend that is always quick, so the limit would rise if it could, and that fails now and then.
func adaptiveLimit() feature {
	return billed("adaptive limit", []string{"adaptive: {algorithm: concurrency, limit: 4, adaptive: true, per: key, permit_ttl: 365d}"},
		[]history.Counter{{Quota: "adaptive", Limits: limitOf(4), Adaptive: true}},
		func(ctx context.Context, a account) error {
			id, p, err := a.acquire(ctx, history.Amounts{"adaptive": 1 + a.dice.Int64N(2)}, false)
			if err != nil {
				return err
			}
			time.Sleep(20 * time.Millisecond)
			return a.release(ctx, id, p, nil, url.Values{"failed": {fmt.Sprint(a.oneIn(20))}})
		})
}
