package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/fsm/policy"
)

func auditCommand() *cobra.Command {
	var since time.Duration
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show who changed or destroyed what, the newest first",
		Example: `  sluice audit --since 24h
  sluice audit --json | jq '.[] | select(.action == "purge")'`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := dialToLook(cmd.Context(), cmd)
			if err != nil {
				return err
			}
			defer c.Close()
			_, err = listing[client.AuditRecord]{
				headings: []any{"TIME", "USER", "ADDRESS", "ACTION", "TARGET", "RESULT", "DETAILS"},
				cells:    auditCells, none: "Nothing is recorded.",
			}.print(cmd, c.Audit(cmd.Context(), since))
			return err
		},
	}
	durationFlag(cmd.Flags(), &since, "since", 0, minDuration, "only what happened within this long")
	return cmd
}

func auditCells(r client.AuditRecord) []any {
	details := slices.DeleteFunc([]string{pairs(r.Details), pairs(r.Counts)}, func(text string) bool { return text == "" })
	for _, c := range r.Changes {
		place := policy.Place{Section: c.Section, Name: c.Name, Plan: c.Plan, Override: c.Override, Key: c.Key}
		details = append(details, policy.Difference{Place: place, Old: c.Old, New: c.New}.String())
	}
	if r.Omitted > 0 {
		details = append(details, fmt.Sprintf("and %d more", r.Omitted))
	}
	return []any{instant(r.Time), r.User, r.Address, r.Action, preview(r.Target), r.Result, strings.Join(details, "; ")}
}
