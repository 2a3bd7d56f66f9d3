package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

func quotaCommand() *cobra.Command {
	verbs := []*cobra.Command{quotaShowCommand(), quotaSetCommand(), quotaAcquireCommand(), quotaDeleteCommand()}
	for _, verb := range verbs {
		verb.Args, verb.ValidArgsFunction = operands, completeQuota
	}
	return group(&cobra.Command{
		Use:   "quota",
		Short: "Define, look at and draw on cluster-wide quotas",
		Example: `  sluice quota set api --rate 100/s --burst 200
  sluice quota acquire api && curl https://api.example.com/`,
	}, append(verbs, quotaListCommand(), quotaReleaseCommand())...)
}

func quotaPath(name string) string { return "/v1/quotas/" + url.PathEscape(name) }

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
	t := newTable("NAME", "ADMITTED", "REFUSED", "WAITING", "RULE")
	for _, q := range quotas {
		t.row(q.Name, q.Admitted, q.Refused, q.Waiting, ruleText(q.Rule))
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
	return strings.Join(settings, " ")
}

func quotaShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show QUOTA",
		Short:   "Show a quota's rule, its counts and its hottest keys",
		Example: "  sluice quota show api",
		RunE:    func(cmd *cobra.Command, args []string) error { return show(cmd, get(quotaPath(args[0])), quotaText) },
	}
}

func quotaText(q admin.QuotaInfo) string {
	t := newTable("name", q.Name)
	settingRows(t, policy.QuotaKeys(), &q.Rule)
	for _, key := range slices.Sorted(maps.Keys(q.Rule.Overrides)) {
		t.row("override", key+": "+ruleText(policy.Quota{Allowance: q.Rule.Overrides[key]}))
	}
	t.row("admitted", q.Admitted)
	t.row("refused", q.Refused)
	if q.Rule.Shadowed() {
		t.row("would refuse", q.WouldRefuse)
	}
	t.row("waiting", q.Waiting)
	if q.Remaining != nil {
		t.row("remaining", *q.Remaining)
	}
	if q.State != "" {
		t.row("state", q.State)
	}
	if !q.Rule.PerKey() && !q.Rule.PerUser() {
		return t.String()
	}
	hottest := newTable("KEY", "ADMITTED", "REFUSED", "NOW")
	for _, key := range q.Hottest {
		hottest.row(preview(key.Key), key.Admitted, key.Refused, cmp.Or(key.State, fmt.Sprintf("%d remaining", key.Remaining)))
	}
	return t.String() + "\n" + hottest.String()
}

func quotaSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set QUOTA",
		Short: "Create a quota, or change its rule",
		Long: `Create a quota, or change its rule. Settings that are not named stay as they are, and what has
been spent stays spent.`,
		Example: `  sluice quota set api --rate 100/s --burst 200
  sluice quota set merchant --algorithm sliding-window --rate 100/m --per key --override big-shop:rate=1000/m
  sluice quota set database --algorithm concurrency --limit 20`,
	}
	s := newSetter(cmd, policy.QuotaKeys())
	cmd.Flags().Var(&value{kind: "string", parse: func(text string) error {
		s.given = true
		return s.settings.SetOverride(text)
	}}, "override", "one key's or user's own setting, as `KEY:SETTING=VALUE`; may be repeated")
	overridden := cmd.Flags().StringArray("unset-override", nil, "remove the override of this `key` or user; may be repeated")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := destination.Name(args[0]).Check(); err != nil {
			return usageError{err}
		}
		var unset []policy.Place
		for _, key := range *overridden {
			unset = append(unset, policy.Place{Section: policy.QuotasSection, Name: args[0], Override: key})
		}
		return s.change(cmd, policy.Place{Section: policy.QuotasSection, Name: args[0]},
			policy.Document{Quotas: map[string]policy.Quota{args[0]: s.settings}}, unset...)
	}
	return cmd
}

func quotaDeleteCommand() *cobra.Command {
	cmd := destructive("Delete quota %q and its counters?", &cobra.Command{
		Use:     "delete QUOTA",
		Short:   "Delete a quota that no queue uses",
		Example: "  sluice quota delete api --force",
		RunE: func(cmd *cobra.Command, args []string) error {
			return changePolicy(cmd, policy.Change{DeleteQuotas: args})
		},
	})
	dryRunFlag(cmd)
	return cmd
}

func quotaAcquireCommand() *cobra.Command {
	var (
		key  string
		n    int64
		wait time.Duration
	)
	cmd := &cobra.Command{
		Use:   "acquire QUOTA[,QUOTA...]",
		Short: "Take room in quotas, all or none",
		Long: `Take room in one or more quotas, all or none. It exits 0 if granted and 3 if refused.

A concurrency quota or a breaker grants a permit, which lasts until "sluice quota release" or
the quota's permit_ttl.`,
		Example: `  sluice quota acquire api
  sluice quota acquire site,user --key ann -n 5 --wait 10s`,
		RunE: func(cmd *cobra.Command, args []string) error {
			query := url.Values{"key": {key}, "n": {strconv.FormatInt(n, 10)}, "wait": {limits.FormatDuration(wait)}}
			r := request{method: http.MethodPost, path: quotaPath(args[0]) + "/acquire?" + query.Encode()}
			return show(cmd, r, func(grant sluicehttp.Grant) string {
				if grant.Permit != 0 {
					return fmt.Sprintf("granted permit %d", grant.Permit)
				}
				if grant.Limit == 0 {
					return "granted"
				}
				return fmt.Sprintf("granted; %s has %d of %d left", grant.Quota, grant.Remaining, grant.Limit)
			})
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "which counter of a quota that is per key")
	cmd.Flags().Int64VarP(&n, "n", "n", 1, "how many units")
	durationFlag(cmd.Flags(), &wait, "wait", 0, 0, "wait in line this long, at most 1m, instead of only trying")
	return cmd
}

func quotaReleaseCommand() *cobra.Command {
	var failed bool
	cmd := &cobra.Command{
		Use:     "release PERMIT",
		Short:   "Give back a permit from acquire",
		Example: "  sluice quota release 17 --failed",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			path := fmt.Sprintf("/v1/permits/%s/release?failed=%t", url.PathEscape(args[0]), failed)
			return show(cmd, request{method: http.MethodPost, path: path}, say("released permit %s", args[0]))
		},
	}
	cmd.Flags().BoolVar(&failed, "failed", false, "tell a breaker that the call failed")
	return cmd
}
