package console

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/refusal"
)

type quotaPage struct {
	frame
	Quota  admin.QuotaInfo
	Chart  chart
	Fields []field
	Plans  []admin.PlanInfo
	// Problem is why the form was not accepted.
	Problem string
}

// field is a setting in the form. Was is its value when the form was first sent out.
type field struct {
	setting
	Was string
}

// Choices lists the values of a setting that has only a few.
func (f field) Choices() []string {
	if f.Type == "bool" {
		return []string{"true", "false"}
	}
	if choices := strings.Split(f.Type, "|"); len(choices) > 1 {
		return choices
	}
	return nil
}

// Usual reports whether it is shown without asking for more.
func (f field) Usual() bool {
	return f.Was != "" || f.Value != "" || f.Name == "algorithm" || f.Name == "rate" || f.Name == "burst" || f.Name == "per"
}

func (v *visit) quotaPage() (*quotaPage, error) {
	page := &quotaPage{frame: v.frame(v.name(), "quotas")}
	var trend observe.Trend
	var asking errgroup.Group
	asking.Go(func() (err error) { page.Quota, err = v.caller.Quotas().Get(v.ctx, v.name()); return err })
	asking.Go(func() (err error) { trend, err = v.caller.Quotas().Trend(v.ctx, v.name()); return err })
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	if len(page.Quota.Rule.Plans) > 0 {
		plans, err := v.caller.Plans().List(v.ctx)
		if err != nil {
			return nil, err
		}
		page.Plans = slices.DeleteFunc(plans, func(p admin.PlanInfo) bool { return !slices.Contains(p.Quotas, v.name()) })
	}
	page.Chart = rateChart("Requests", trend, "Admitted", "Refused")
	page.Chart.Lines[1].Class = "refused"
	for _, s := range settingsOf(policy.QuotaKeys(), &page.Quota.Rule) {
		page.Fields = append(page.Fields, field{s, s.Value})
	}
	return page, nil
}

func showQuota(v *visit) error {
	if _, err := v.quotaKey(); err != nil {
		return err
	}
	page, err := v.quotaPage()
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "quota.html", page)
}

// editQuota shows a rule that is refused again, as it was typed.
func editQuota(v *visit) error {
	page, err := v.quotaPage()
	if err != nil {
		return err
	}
	for i := range page.Fields {
		f := &page.Fields[i]
		f.Value, f.Was = strings.TrimSpace(v.field(f.Name)), v.field("was."+f.Name)
	}
	var changes []policy.Difference
	change, err := changeOf(v.name(), page.Fields)
	if err == nil {
		changes, err = v.caller.Policy().Change(v.ctx, change, false)
	}
	if err != nil && refusal.From(err).Code == refusal.BadRequest {
		page.Problem = refusal.From(err).Message
		return v.render(http.StatusBadRequest, "quota.html", page)
	}
	return v.done(quotaURL(v.name()), "edit", int64(len(changes)), err)
}

// changeOf has only what the user altered, so that it does not undo what someone else has since.
func changeOf(name string, fields []field) (change policy.Change, _ error) {
	var set policy.Quota
	for i, key := range policy.QuotaKeys() {
		switch f := fields[i]; f.Value {
		case f.Was:
		case "":
			change.Unset = append(change.Unset, policy.Place{Section: policy.QuotasSection, Name: name, Key: key.Name})
		default:
			if err := key.Set(&set, f.Value); err != nil {
				return change, refusal.New(refusal.BadRequest, "%s: %v", key.Name, err)
			}
		}
	}
	change.Set.Quotas = map[string]policy.Quota{name: set}
	return change, nil
}
