package account

// PlanOf is a key's plan, or "".
func (v View) PlanOf(key string) string { return v.a.Plans.of(key) }

// PlannedQuotas names those that have plans.
func (v View) PlannedQuotas() []string { return v.a.Plans.quotas }

// DefinesPlan reports whether any quota has a plan.
func (v View) DefinesPlan(plan string) bool { return v.a.Plans.defines(plan) }

// KnowsPlan is DefinesPlan, and is true as well for a plan that only keys are on.
func (v View) KnowsPlan(plan string) bool {
	return v.a.Plans.defines(plan) || v.a.Plans.sizes.Peek(plan) != nil
}

// PlanSizes lists the plans that have keys, by name.
func (v View) PlanSizes() (sizes []PlanSize) {
	for _, size := range v.a.Plans.sizes.Sorted() {
		sizes = append(sizes, *size)
	}
	return sizes
}

// PlanKeys lists the keys on a plan among the first limit from the given one on. If there may be more, it says
// from which to go on.
func (v View) PlanKeys(plan, from string, limit int) (keys []string, next string) {
	members := v.a.Plans.members
	for i, encoded := range members.Keys(Assignment{from, plan}, Assignment{Plan: plan + "\x01"}, limit+1) {
		if key := encoded[len(plan)+1:]; i == limit {
			next = key
		} else if members.Peek(Assignment{key, plan}) != nil {
			keys = append(keys, key)
		}
	}
	return keys, next
}
