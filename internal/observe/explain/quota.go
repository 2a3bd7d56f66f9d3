package explain

import (
	"cmp"
	"fmt"

	"github.com/sluicemq/sluice/limits"
)

func deliveryQuota(e *Evidence) *Finding {
	q := e.Quota
	if q == nil || e.Paused || e.ConsumerCount == 0 || q.Origin.Aside == 0 && e.heldBack() == 0 && (e.Ready == 0 || e.OldestReady < noticeable) {
		return nil
	}
	spent := " and is used up"
	if q.Rule.Closed() {
		spent = ""
	}
	all, idle := e.workers()
	f := &Finding{
		Cause: DeliveryQuota, Limit: q.Name, Origin: q.Origin.Queue,
		Evidence: fmt.Sprintf("Quota %s allows %s%s, with %s and %d of %s idle.%s%s",
			quote(q.Name), q.allowance(), spent, e.backlog(), idle, count(all, "worker"), q.terms(), q.Origin.words()+e.heldBackWords()),
		Advice: "More consumers will not help. " + cmp.Or(q.advice(), "Raise the quota if what it protects can take more."),
		Remedy: raiseQuota(q),
	}
	if q.Rule.Algorithm == limits.Breaker {
		f.Cause, f.Advice = BreakerOpen, "Mend what that breaker guards; it then closes by itself."
	}
	return f
}

func (q *Quota) allowance() string {
	allowance := q.Rule.Rate.String()
	switch {
	case q.Rule.Closed():
		allowance = "nothing"
	case q.Rule.Algorithm == limits.Concurrency:
		allowance = fmt.Sprintf("%d at once", q.Limit)
	case q.Rule.Algorithm == limits.Breaker:
		allowance = "nothing while it is open"
	}
	switch {
	case q.Key != "":
		allowance += " for key " + quote(q.Key)
	case q.PerKey:
		allowance += " for each key"
	}
	return allowance
}

// terms is a sentence for each thing that makes the allowance other than the quota's plain rate or limit.
func (q *Quota) terms() (words string) {
	switch {
	case q.Overridden:
		words = " The key has an override."
	case q.Plan != "":
		words = fmt.Sprintf(" The key is on plan %s.", quote(q.Plan))
	}
	switch rule := &q.Rule; {
	case rule.Closed():
	case rule.Rate.Calendar != 0 && q.Reset > 0:
		words += fmt.Sprintf(" It starts afresh in %s, at midnight in %s.", q.Reset, cmp.Or(rule.Zone.Name, "UTC"))
	case rule.WarmUp > 0:
		words += fmt.Sprintf(" After a rest it starts at a third of that rate, and takes %s to reach it.", limits.FormatDuration(rule.WarmUp))
	case rule.Adaptive && rule.Limit < limits.MaxCount:
		words += fmt.Sprintf(" The limit adapts to the backend, and is now %s under a ceiling of %s.", Number(q.Limit), Number(rule.Limit))
	case rule.Adaptive:
		words += fmt.Sprintf(" The limit adapts to the backend, and is now %s.", Number(q.Limit))
	}
	return words
}

// belowCeiling reports whether the backend sets the limit, and not the policy.
func (q *Quota) belowCeiling() bool { return q.Rule.Adaptive && q.Limit < q.Rule.Limit }

// advice is empty where the cure is to raise the quota.
func (q *Quota) advice() string {
	switch {
	case q.Rule.Algorithm == "": // it has been deleted
	case q.Rule.Closed():
		return "Waiting changes nothing: it takes another plan, override or rule."
	case q.belowCeiling():
		return "The limit rises by itself as the backend answers faster and fails less, so look there."
	}
	return ""
}

func (o Origin) words() string {
	if o.Queue == "" {
		return ""
	}
	words := fmt.Sprintf(" It is that of queue %s, and holds for that queue's retries here too.", quote(o.Queue))
	if o.Aside > 0 {
		words += fmt.Sprintf(" It keeps %s among the delayed, so that those of other queues can pass.", count(o.Aside, "message"))
	}
	return words
}

// raiseQuota is the command that doubles a quota, or that shows one which doubling would not help.
func raiseQuota(q *Quota) string {
	named := q.Key != "" && pasteable(q.Key)
	show := Command("quota show", q.Name)
	if named {
		show = Command("quota show", q.Name, "--key", q.Key)
	}
	if q.Rule.Algorithm == "" || q.Rule.Algorithm == limits.Breaker || q.Rule.Closed() || q.Rule.Unlimited() || q.belowCeiling() {
		return show
	}
	rate := q.Rule.Rate
	rate.Count = min(2*rate.Count, limits.MaxCount)
	setting, value := "rate", rate.String()
	if q.Rule.Algorithm == limits.Concurrency {
		setting, value = "limit", fmt.Sprint(min(2*q.Rule.Limit, limits.MaxCount))
	}
	switch {
	case (q.Overridden || q.Alone) && named:
		return Command("quota set", q.Name, "--override", q.Key+":"+setting+"="+value)
	case q.Overridden:
		return show
	case q.Plan != "":
		return Command("quota set", q.Name, "--plan", q.Plan+":"+setting+"="+value)
	}
	return Command("quota set", q.Name, "--"+setting, value)
}
