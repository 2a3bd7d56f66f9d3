package console

import (
	"cmp"
	"fmt"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/limits"
)

// ruleText sums up a quota, for a key on a plan. Either may be empty.
func ruleText(quota policy.Quota, plan, key string) string {
	switch rule := quota.Rule(plan, key); {
	case rule.Closed():
		return "nothing allowed"
	case rule.Unlimited():
		return "unlimited"
	case rule.Adaptive && rule.Limit == limits.MaxCount:
		return "adaptive"
	case rule.Adaptive:
		return fmt.Sprintf("adaptive, up to %d at once", rule.Limit)
	case rule.Algorithm == limits.Concurrency:
		return fmt.Sprintf("%d at once", rule.Limit)
	case rule.Algorithm == limits.Breaker:
		return "opens for " + limits.FormatDuration(rule.Breaker.OpenFor)
	case rule.Algorithm == limits.TokenBucket && rule.Rate.Bytes:
		return fmt.Sprintf("%s, burst %s", rule.Rate, limits.Size(rule.Burst))
	case rule.Algorithm == limits.TokenBucket:
		return fmt.Sprintf("%s, burst %d", rule.Rate, rule.Burst)
	default:
		return rule.Rate.String()
	}
}

// ruleTerms has a sentence for each setting that ruleText leaves out.
func ruleTerms(quota policy.Quota) (terms []string) {
	rule := quota.Rule("", "")
	add := func(holds bool, format string, args ...any) {
		if holds {
			terms = append(terms, fmt.Sprintf(format, args...))
		}
	}
	begins := map[limits.Period]string{limits.Day: "each day", limits.Week: "each Monday", limits.Month: "on the 1st of each month"}
	add(rule.Rate.Calendar != 0, "It starts afresh %s, at midnight in %s.", begins[rule.Rate.Calendar], cmp.Or(rule.Zone.Name, "UTC"))
	add(rule.Overdraft, "It admits any request while something is left, and charges it in full.")
	add(rule.WarmUp > 0, "After a rest it starts at a third of its rate, and takes %s to reach it.", limits.FormatDuration(rule.WarmUp))
	add(rule.Adaptive, "It finds its limit from the latency and the failures that holders report.")
	add(quota.CountsBytes(), "A message costs its size in bytes.")
	add(quota.ReserveTTL != nil, "A reservation can be settled for %s, and then stays spent.", limits.FormatDuration(quota.ReservationLife()))
	return terms
}

// resettable is false for a quota that counts nothing but the permits that are out.
func resettable(quota policy.Quota) bool {
	rule := quota.Rule("", "")
	return rule.Algorithm != limits.Concurrency || rule.Adaptive
}
