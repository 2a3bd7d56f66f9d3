package console

import (
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

// A quota's key may be a secret, so it travels only in the body of a form. An address would stay in the browser's
// history and in the logs of proxies. That is why a search is a POST, and why an action leads back to the quota.

// quotaKey is nil if the form has none. One that a page hands on is escaped, since a browser would alter some of its bytes.
func (v *visit) quotaKey() (_ *string, err error) {
	form, address := v.request.PostForm, v.request.URL.Query()
	key := form.Get("key")
	switch {
	case address.Has("key") || address.Has("escaped_key"):
		return nil, refusal.New(refusal.BadRequest, "a quota's key may be a secret, so the console takes none in an address; use the form on the quota's page")
	case form.Has("escaped_key"):
		if key, err = url.QueryUnescape(form.Get("escaped_key")); err != nil || form.Has("key") {
			return nil, refusal.New(refusal.BadRequest, "the form's key cannot be read; search for it again on the quota's page")
		}
	case !form.Has("key"):
		return nil, nil
	}
	return &key, auth.CheckUnmasked(key).OrNil()
}

func (v *visit) needQuotaKey() (string, error) {
	key, err := v.quotaKey()
	switch {
	case err != nil:
		return "", err
	case key == nil:
		return "", refusal.New(refusal.BadRequest, "the form has no key; search for one on the quota's page")
	}
	return *key, nil
}

type balancePage struct {
	frame
	Quota   admin.QuotaInfo
	Balance admin.Balance
	// FullAt is when all of the limit is left again, if time alone does that.
	FullAt time.Time
}

func showBalance(v *visit) error {
	key, err := v.needQuotaKey()
	if err != nil {
		return err
	}
	page := &balancePage{frame: v.stillFrame("A key of "+v.name(), "quotas")}
	var asking errgroup.Group
	asking.Go(func() (err error) { page.Quota, err = v.caller.Quotas().Get(v.ctx, v.name()); return err })
	asking.Go(func() (err error) {
		page.Balance, err = v.caller.Quotas().Balance(v.ctx, v.name(), key)
		if ms := page.Balance.ResetMS; ms > 0 {
			page.FullAt = time.Now().Add(time.Duration(ms) * time.Millisecond).Round(time.Second)
		}
		return err
	})
	if err := asking.Wait(); err != nil {
		return err
	}
	return v.render(http.StatusOK, "balance.html", page)
}

func resetQuota(v *visit) error {
	key, err := v.quotaKey()
	if err != nil {
		return err
	}
	what := "reset-key"
	if key == nil {
		what = "reset"
	}
	return v.done(quotaURL(v.name()), what, 0, v.caller.Quotas().Reset(v.ctx, v.name(), key))
}

func setPlan(v *visit) error {
	key, err := v.needQuotaKey()
	if err != nil {
		return err
	}
	if v.field("plan") == "" {
		return refusal.New(refusal.BadRequest, "no plan is chosen; go back and choose one")
	}
	changed, err := v.caller.Plans().Assign(v.ctx, []admin.Assignment{{Key: key, Plan: v.field("plan")}})
	return v.done(quotaURL(v.name()), "set-plan", changed, err)
}

func unsetPlan(v *visit) error {
	key, err := v.needQuotaKey()
	if err != nil {
		return err
	}
	changed, err := v.caller.Plans().Unassign(v.ctx, v.field("plan"), key)
	return v.done(quotaURL(v.name()), "unset-plan", changed, err)
}
