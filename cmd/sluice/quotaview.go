package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/limits"
)

// maxOverridesShown keeps a quota's counts on the screen.
const maxOverridesShown = 50

func quotaListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the quotas and what they have admitted",
		Example: "  sluice quota list",
		Args:    operands,
		RunE:    func(cmd *cobra.Command, _ []string) error { return show(cmd, get("/v1/quotas"), quotasText) },
	}
}

func quotasText(quotas []admin.QuotaInfo) string {
	if len(quotas) == 0 {
		return "There are no quotas yet. `sluice quota set NAME --rate 100/s` makes one."
	}
	t := newTable("NAME", "ADMITTED", "REFUSED", "WAITING", "LIMIT", "REMAINING", "RULE")
	for _, q := range quotas {
		t.row(q.Name, q.Admitted, q.Refused, q.Waiting, limitText(q.Allowance), countText(q.Remaining), ruleText(q.Rule))
	}
	return t.String()
}

func ruleText(rule policy.Quota) string {
	var settings []string
	for _, key := range policy.QuotaKeys() {
		if text, ok := key.Get(&rule); ok {
			settings = append(settings, key.Name+"="+text)
		}
	}
	if len(rule.Plans) > 0 {
		settings = append(settings, "plans="+strings.Join(slices.Sorted(maps.Keys(rule.Plans)), ","))
	}
	if len(rule.Overrides) > 0 {
		settings = append(settings, fmt.Sprint("overrides=", len(rule.Overrides)))
	}
	return strings.Join(settings, " ")
}

func limitText(a admin.Allowance) string {
	if a.Unlimited {
		return "unlimited"
	}
	return countText(a.Limit)
}

func countText(count *int64) string {
	if count == nil {
		return ""
	}
	return strconv.FormatInt(*count, 10)
}

func quotaShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show QUOTA",
		Short: "Show a quota's rule, its counts and its hottest keys, or one key's balance",
		Example: `  sluice quota show api
  sluice quota show api --key shop-7`,
	}
	query := counterFlag(cmd, "show what this `KEY` or user has left, which spends nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !query.Has("key") {
			return show(cmd, get(quotaPath(args[0])), quotaText)
		}
		answer, err := get(quotaPath(args[0]) + "?" + query.Encode()).send(cmd)
		if err != nil {
			return err
		}
		if !hasField(answer, "key") {
			return olderNode("--key")
		}
		return showAnswer(cmd, answer, balanceText)
	}
	return cmd
}

func quotaText(q admin.QuotaInfo) string {
	t := newTable("name", q.Name)
	settingRows(t, policy.QuotaKeys(), &q.Rule)
	for _, plan := range slices.Sorted(maps.Keys(q.Rule.Plans)) {
		t.row("plan", plan+": "+cmp.Or(ruleText(policy.Quota{Allowance: q.Rule.Plans[plan]}), "as the quota"))
	}
	for i, key := range slices.Sorted(maps.Keys(q.Rule.Overrides)) {
		if i == maxOverridesShown {
			t.row("override", fmt.Sprintf("and %d more, which --json lists", len(q.Rule.Overrides)-i))
			break
		}
		t.row("override", key+": "+ruleText(policy.Quota{Allowance: q.Rule.Overrides[key]}))
	}
	t.row("admitted", q.Admitted)
	t.row("refused", q.Refused)
	if q.Rule.Shadowed() {
		t.row("would refuse", q.WouldRefuse)
	}
	t.row("waiting", q.Waiting)
	if q.HeldMessages+q.BlockedPublishes > 0 {
		t.row("  callers", q.WaitingCallers)
		t.row("  held messages", q.HeldMessages)
		t.row("  blocked publishes", q.BlockedPublishes)
	}
	if q.Rule.Rule("", "").Adaptive {
		t.rowIfSet("limit now", limitText(q.Allowance))
	}
	counterRows(t, q.Allowance)
	return t.String() + waitingText(q.Queues) + hottestText(q)
}

func waitingText(queues []admin.WaitingQueue) string {
	if len(queues) == 0 {
		return ""
	}
	t := newTable("QUEUE", "HELD", "BLOCKED")
	for _, q := range queues {
		t.row(q.Queue, q.HeldMessages, q.BlockedPublishes)
	}
	return "\n" + t.String()
}

func hottestText(q admin.QuotaInfo) string {
	if !q.Rule.Keyed() {
		return ""
	}
	t := newTable("KEY", "ADMITTED", "REFUSED", "PLAN", "NOW")
	for _, key := range q.Hottest {
		now := cmp.Or(key.State, fmt.Sprintf("%d remaining", key.Remaining))
		if key.Unlimited {
			now = "unlimited"
		} else if key.Closed {
			now = "admits nothing"
		}
		t.row(preview(key.Key), key.Admitted, key.Refused, key.Plan, now)
	}
	if q.KeysHidden {
		return "\n" + t.String() + "Keys may be secrets, so only an admin of the quota sees them.\n"
	}
	return "\n" + t.String()
}

func balanceText(b admin.Balance) string {
	t := newTable("name", b.Name)
	t.row("key", b.Key)
	t.row("plan", b.Plan)
	t.row("override", b.Overridden)
	t.rowIfSet("rate", b.Rate)
	t.rowIfSet("limit", limitText(b.Allowance))
	counterRows(t, b.Allowance)
	return t.String()
}

func counterRows(t *table, a admin.Allowance) {
	t.rowIfSet("remaining", countText(a.Remaining))
	t.rowIfSet("used", countText(a.Used))
	if reset := time.Duration(a.ResetMS) * time.Millisecond; reset >= time.Minute {
		t.row("reset", fmt.Sprintf("in %s, at %s", limits.FormatDuration(reset.Round(time.Second)), instant(time.Now().Add(reset).Round(time.Second))))
	} else if reset > 0 {
		t.row("reset", "in "+limits.FormatDuration(reset))
	}
	t.rowIfSet("state", a.State)
}
