package main

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
)

func quotaCommand() *cobra.Command {
	verbs := []*cobra.Command{quotaShowCommand(), quotaSetCommand(), quotaAcquireCommand(), quotaResetCommand(), quotaDeleteCommand()}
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

func quotaSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set QUOTA",
		Short: "Create a quota, or change its rule",
		Long: `Create a quota, or change its rule. Settings that are not named stay as they are, and what has
been spent stays spent.`,
		Example: `  sluice quota set api --rate 100/s --burst 200
  sluice quota set merchant --algorithm sliding-window --rate 100/m --per key --override big-shop:rate=1000/m
  sluice quota set api --rate 100/m --per key --plan pro:rate=1000/m --plan staff:rate=unlimited
  sluice quota set tokens --rate 1000000/month --time-zone Europe/Berlin --per key --overdraft
  sluice quota set database --algorithm concurrency --limit 20`,
	}
	s := newSetter(cmd, policy.QuotaKeys())
	cmd.Flags().Var(&value{kind: "string", parse: func(text string) error {
		s.given = true
		return s.settings.SetOverride(text)
	}}, "override", "one key's or user's own setting, as `KEY:SETTING=VALUE`; may be repeated")
	overridden := cmd.Flags().StringArray("unset-override", nil, "remove the override of this `key` or user; may be repeated")
	cmd.Flags().Var(&value{kind: "string", parse: func(text string) error {
		s.given = true
		return s.settings.SetPlan(text)
	}}, "plan", "a setting for the keys on a plan, as `PLAN:SETTING=VALUE`; may be repeated")
	var unplanned []policy.Place
	cmd.Flags().Var(&value{kind: "string", parse: func(text string) error {
		place, err := planPlace(text)
		unplanned = append(unplanned, place)
		return err
	}}, "unset-plan", "remove a plan from this quota, or one of its settings, as `PLAN[:SETTING]`; may be repeated")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := destination.Name(args[0]).Check(); err != nil {
			return usageError{err}
		}
		var unset []policy.Place
		for _, key := range *overridden {
			unset = append(unset, policy.Place{Section: policy.QuotasSection, Name: args[0], Override: key})
		}
		for _, place := range unplanned {
			place.Name = args[0]
			unset = append(unset, place)
		}
		return s.change(cmd, policy.Place{Section: policy.QuotasSection, Name: args[0]},
			policy.Document{Quotas: map[string]policy.Quota{args[0]: s.settings}}, unset...)
	}
	return cmd
}

// planPlace reads PLAN or PLAN:SETTING. A plan whose name has a colon is written with another at its end.
func planPlace(text string) (policy.Place, error) {
	place := policy.Place{Section: policy.QuotasSection, Plan: text}
	if colon := strings.LastIndex(text, ":"); colon >= 0 {
		place.Plan, place.Key = text[:colon], text[colon+1:]
	}
	if place.Plan == "" {
		return place, errors.New("it names no plan; write PLAN or PLAN:SETTING, such as pro:burst")
	}
	return place, nil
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

func quotaResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset QUOTA",
		Short: "Forget what a key has spent, or close its breaker",
		Long:  "Forget what a key or user has spent, or close its breaker. A quota with one counter needs no --key.",
		Example: `  sluice quota reset api --key shop-7
  sluice quota reset smtp`,
	}
	query := counterFlag(cmd, "the `KEY` or user whose counter is reset")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		done := say("reset quota %s", args[0])
		if query.Has("key") {
			done = say("reset key %q of quota %s", query.Get("key"), args[0])
		}
		return show(cmd, request{method: http.MethodPost, path: quotaPath(args[0]) + "/reset?" + query.Encode()}, done)
	}
	return cmd
}

// counterFlag adds --key, and returns the query that it fills. An empty key is a key: that of the requests which give none.
func counterFlag(cmd *cobra.Command, help string) url.Values {
	query := url.Values{}
	cmd.Flags().Var(&once{Value: &value{kind: "string", parse: func(key string) error {
		query.Set("key", key)
		return nil
	}}}, "key", help)
	return query
}
