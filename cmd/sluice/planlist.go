package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cmd/sluice/internal/planfile"
	"github.com/sluicemq/sluice/internal/admin"
)

// firstKeys is how many keys of each plan the list of plans shows.
const firstKeys = 3

type planSummary struct {
	admin.PlanInfo
	FirstKeys []string `json:"first_keys,omitempty"`
}

func planListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [PLAN]",
		Short: "List the plans, or all the keys on one",
		Long: `List the plans, with their quotas and how many keys are on them. With PLAN, print all its keys as
CSV that "sluice plan import" reads. Keys may be secrets, so only those who may assign them see them.`,
		Example: `  sluice plan list
  sluice plan list pro > pro.csv`,
		Args:              operands,
		ValidArgsFunction: completeFrom(plansPath, 0),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := dialToLook(cmd.Context(), cmd)
			if err != nil {
				return err
			}
			defer c.Close()
			switch {
			case len(args) == 0:
				return listPlans(cmd, c)
			case wantsJSON(cmd):
				_, err := printArray(planKeys(cmd.Context(), c, args[0]))
				return err
			}
			return printPlanFile(planKeys(cmd.Context(), c, args[0]))
		},
	}
}

func listPlans(cmd *cobra.Command, c *client.Client) error {
	plans, err := fetch[[]planSummary](cmd.Context(), c, get(plansPath))
	if err != nil {
		return err
	}
	for i := range plans {
		if plans[i].Keys == 0 {
			continue
		}
		page, err := fetch[admin.PlanKeys](cmd.Context(), c, keysRequest(plans[i].Name, "", firstKeys))
		if errors.Is(err, client.ErrPermissionDenied) {
			break
		} else if err != nil && !errors.Is(err, client.ErrNotFound) { // a plan may go meanwhile
			return err
		}
		plans[i].FirstKeys = page.Keys
	}
	return report(cmd, plans, plansText(plans))
}

func plansText(plans []planSummary) string {
	if len(plans) == 0 {
		return "There are no plans yet. `sluice quota set NAME --per key --plan pro:rate=1000/m` defines one."
	}
	t := newTable("PLAN", "KEYS", "QUOTAS", "FIRST KEYS")
	var notes strings.Builder
	for _, plan := range plans {
		var keys []string
		for _, key := range plan.FirstKeys {
			keys = append(keys, preview(key))
		}
		if len(keys) > 0 && plan.Keys > int64(len(keys)) {
			keys = append(keys, "...")
		}
		t.row(plan.Name, plan.Keys, strings.Join(plan.Quotas, ","), strings.Join(keys, ", "))
		if len(plan.Quotas) == 0 {
			fmt.Fprintf(&notes, "No quota has plan %q any more, so its keys get each quota's own allowance.\n", plan.Name)
		}
	}
	return t.String() + notes.String()
}

func keysRequest(plan, from string, limit int) request {
	query := url.Values{"from": {from}, "limit": {strconv.Itoa(limit)}}
	return get(plansPath + "/" + url.PathEscape(plan) + "/keys?" + query.Encode())
}

// planKeys ends after an error.
func planKeys(ctx context.Context, c *client.Client, plan string) iter.Seq2[admin.Assignment, error] {
	return func(yield func(admin.Assignment, error) bool) {
		for from := ""; ; {
			page, err := fetch[admin.PlanKeys](ctx, c, keysRequest(plan, from, admin.MaxPlanKeys))
			if err != nil {
				yield(admin.Assignment{}, err)
				return
			}
			for _, key := range page.Keys {
				if !yield(admin.Assignment{Key: key, Plan: plan}, nil) {
					return
				}
			}
			if from = page.Next; from == "" {
				return
			}
		}
	}
}

// printPlanFile gives a pipe or a file the keys as they are, and a terminal their control characters as escapes.
func printPlanFile(assignments iter.Seq2[admin.Assignment, error]) error {
	out, terminal := bufio.NewWriter(os.Stdout), isTerminal(os.Stdout)
	header := planfile.Header + "\n"
	for a, err := range assignments {
		if err != nil {
			return cmp.Or(out.Flush(), err)
		}
		row := planfile.Format(a)
		if terminal {
			row = printable(row)
		}
		if _, err := out.WriteString(header + row + "\n"); err != nil {
			return err
		}
		header = ""
	}
	fmt.Fprint(out, header)
	return out.Flush()
}
