package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

const (
	plansPath = "/v1/plans"
	// failoverPatience is how long one request is repeated, failoverPause apart, while the cluster has no leader.
	failoverPatience = time.Minute
	failoverPause    = 200 * time.Millisecond
)

func planCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "plan",
		Short: "Say which keys are on which plan",
		Long: `Say which keys or users are on which plan. What a plan allows is up to each quota, and is set with
"sluice quota set --plan" or in the policy file. A key is on one plan, in all the quotas that have it.`,
		Example: `  sluice quota set api --rate 100/m --per key --plan pro:rate=1000/m
  sluice plan set shop-7 pro`,
	}, planSetCommand(), planUnsetCommand(), planListCommand(), planImportCommand())
}

func planSetCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "set KEY PLAN",
		Short:             "Put a key on a plan, at once; what it has spent stays spent",
		Example:           "  sluice plan set shop-7 pro",
		Args:              operands,
		ValidArgsFunction: completeFrom(plansPath, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[1] == "" {
				return misuse("the plan is empty; name one, or take the key off its plan with `sluice plan unset`")
			}
			return assignOne(cmd, admin.Assignment{Key: args[0], Plan: args[1]},
				fmt.Sprintf("put key %q on plan %s", args[0], args[1]), fmt.Sprintf("key %q is on plan %s already", args[0], args[1]))
		},
	}
}

func planUnsetCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "unset KEY",
		Short:             "Take a key off its plan, so that it gets each quota's own allowance",
		Example:           "  sluice plan unset shop-7",
		Args:              operands,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return assignOne(cmd, admin.Assignment{Key: args[0]},
				fmt.Sprintf("took key %q off its plan", args[0]), fmt.Sprintf("key %q is on no plan", args[0]))
		},
	}
}

func assignOne(cmd *cobra.Command, a admin.Assignment, changed, unchanged string) error {
	if refused := a.Check(); refused != nil {
		return misuse("%s", refused.Message)
	}
	if !utf8.ValidString(a.Key) { // JSON would make another key of it
		return misuse("the key %.60q is not UTF-8, so it cannot be on a plan", a.Key)
	}
	body, err := json.Marshal([]admin.Assignment{a})
	if err != nil {
		return err
	}
	c, err := dial(cmd.Context(), cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	answer, err := assign(cmd.Context(), c, body)
	if err != nil {
		return err
	}
	if answer.Changed == 0 {
		return report(cmd, answer, unchanged)
	}
	return report(cmd, answer, changed)
}

// assign sends a list of assignments until a node answers for them. Making them again does no harm.
func assign(ctx context.Context, c *client.Client, list []byte) (sluicehttp.Assigned, error) {
	for until := time.Now().Add(failoverPatience); ; time.Sleep(failoverPause) {
		answer, err := fetch[sluicehttp.Assigned](ctx, c, request{http.MethodPatch, plansPath, list})
		passing := errors.Is(err, client.ErrOutcomeUnknown) || errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOverloaded)
		if !passing || ctx.Err() != nil || time.Now().After(until) {
			return answer, err
		}
	}
}
