package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
)

// MaxPlanKeys bounds a page of a plan's keys.
const MaxPlanKeys = 10_000

// PlanInfo describes a plan.
type PlanInfo struct {
	Name string `json:"name"`
	Keys int64  `json:"keys"`
	// Quotas names those that have it. With none, its keys get each quota's own allowance.
	Quotas []string `json:"quotas"`
}

// PlanKeys is a page of the keys on a plan, in order.
type PlanKeys struct {
	Keys []string `json:"keys"`
	// Next, if set, is where the next page begins.
	Next string `json:"next,omitempty"`
}

// Assignment puts a key on a plan, or with no Plan takes it off.
type Assignment struct {
	Key  string `json:"key"`
	Plan string `json:"plan"`
}

// List lists by name the plans of the quotas that the caller may view, and those that have only keys.
func (c Plans) List(ctx context.Context) ([]PlanInfo, error) {
	var quotas map[string]policy.Quota
	var sizes []account.PlanSize
	var may *auth.Permissions
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		quotas, sizes, may = state.Policy().Quotas, state.Accounts().PlanSizes(), p
		return p.NeedAny(access.View).OrNil()
	})
	if err != nil {
		return nil, err
	}
	plans, defined := map[string]PlanInfo{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(quotas)) {
		for plan := range quotas[name].Plans {
			if defined[plan] = true; may.Allows(access.View, destination.Name(name)) {
				plans[plan] = PlanInfo{Name: plan, Quotas: append(plans[plan].Quotas, name)}
			}
		}
	}
	for _, size := range sizes {
		if info, visible := plans[size.Plan]; visible || !defined[size.Plan] {
			plans[size.Plan] = PlanInfo{size.Plan, size.Keys, append([]string{}, info.Quotas...)}
		}
	}
	infos := slices.AppendSeq([]PlanInfo{}, maps.Values(plans))
	slices.SortFunc(infos, func(a, b PlanInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos, nil
}

// needPlans asks for the right to change every quota that has plans, since a key's plan holds in all of them.
func needPlans(state fsm.View, p *auth.Permissions) *refusal.Error {
	if planned := state.Accounts().PlannedQuotas(); len(planned) > 0 {
		return p.NeedOver(access.Admin, planned...)
	}
	return p.NeedOver(access.Admin, access.Everything)
}

// Keys lists up to limit of a plan's keys, from the given one on. They may be secrets, so it is not for viewers.
func (c Plans) Keys(ctx context.Context, plan, from string, limit int) (PlanKeys, error) {
	const keysPerLook = 500
	page := PlanKeys{Keys: []string{}, Next: from}
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		if refused := needPlans(state, p); refused != nil || state.Accounts().KnowsPlan(plan) {
			return refused.OrNil()
		}
		return account.NoPlan(plan)
	})
	for more := true; more && err == nil && len(page.Keys) < limit; {
		var keys []string
		var next string
		err = c.replica.Read(func(state fsm.View) error {
			keys, next = state.Accounts().PlanKeys(plan, page.Next, min(keysPerLook, limit-len(page.Keys)))
			return nil
		})
		page.Keys, page.Next, more = append(page.Keys, keys...), next, next != ""
	}
	return page, err
}

// Unassign takes a key off a plan, and refuses if it is on another.
func (c Plans) Unassign(ctx context.Context, plan, key string) (changed int64, err error) {
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		refused := needPlans(state, p)
		switch on := state.Accounts().PlanOf(key); {
		case refused != nil || on == plan:
		case on != "":
			refused = refusal.New(refusal.NotFound, "the key is on plan %q, not on %.255q; name that one", on, plan)
		case !state.Accounts().KnowsPlan(plan):
			refused = account.NoPlan(plan)
		}
		return refused.OrNil()
	})
	if err != nil {
		return 0, err
	}
	return c.Assign(ctx, []Assignment{{Key: key}})
}

// Assign checks all the assignments, makes them in order, and counts those that changed something. Many take
// several entries of the log, so a failure can leave the first ones made. Making them again does no harm.
func (c Plans) Assign(ctx context.Context, assignments []Assignment) (changed int64, err error) {
	all, plans := make([]account.Assignment, len(assignments)), map[string]bool{}
	for i, a := range assignments {
		if refused := a.Check(); refused != nil {
			return 0, refused
		}
		all[i], plans[a.Plan] = account.Assignment(a), true
	}
	var perCommand int
	delete(plans, "")
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		refused := needPlans(state, p)
		for _, plan := range slices.Sorted(maps.Keys(plans)) {
			if refused == nil && !state.Accounts().DefinesPlan(plan) {
				refused = account.NoPlan(plan)
			}
		}
		perCommand = state.MaxAssignments()
		return refused.OrNil()
	})
	switch {
	case err != nil || len(all) == 0:
		return 0, err
	case len(all) == 1:
		answer, err := c.command(ctx, &fsm.Assign{Assignments: all})
		return answer.Moved, err
	}
	err = c.perform(ctx, fsm.Act{Verb: "import_plans", Subject: fsm.OnPlan}, func(act *fsm.Act) (err error) {
		changed, err = c.assignInParts(ctx, all, perCommand)
		act.Counts = []fsm.Count{{Name: "keys", N: int64(len(all))}, {Name: "changed", N: changed}}
		return err
	})
	return changed, err
}

func (c Plans) assignInParts(ctx context.Context, all []account.Assignment, perCommand int) (changed int64, _ error) {
	var made int
	for part := range slices.Chunk(all, perCommand) {
		answer, err := c.command(ctx, &fsm.Assign{Assignments: part, Imported: true})
		if err != nil {
			refused := *refusal.From(err)
			refused.Message = fmt.Sprintf("%s (the first %d of %d assignments are made, and making them again does no harm)", refused.Message, made, len(all))
			return changed, &refused
		}
		made, changed = made+len(part), changed+answer.Moved
	}
	return changed, nil
}

// Check refuses a key that no request could have. Any key may be taken off its plan.
func (a Assignment) Check() *refusal.Error {
	switch refused := checkQuotaKey(a.Key); {
	case a.Key == "":
		return refusal.New(refusal.BadRequest, "the key is empty; give the key or the user that is to be on the plan")
	case refused != nil || a.Plan == "":
		return refused
	case !utf8.ValidString(a.Key):
		return refusal.New(refusal.BadRequest, "the key %.60q is not UTF-8; save it as that, or use a hash of it", a.Key)
	case ratelimit.Key(a.Key) != a.Key:
		return refusal.New(refusal.BadRequest, "the key has %d bytes, so gateways and the middleware count it by its hash; use %s", len(a.Key), ratelimit.Key(a.Key))
	}
	if err := policy.CheckKey(a.Key); err != nil {
		return refusal.Invalid(err)
	}
	return nil
}
