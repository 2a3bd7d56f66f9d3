package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
)

func scheduleCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "schedule",
		Short:   "Look at the policy's schedules",
		Example: "  sluice schedule list",
	}, &cobra.Command{
		Use:     "list",
		Short:   "List the schedules, with their last and next occurrences",
		Example: "  sluice schedule list --json",
		Args:    operands,
		RunE:    func(cmd *cobra.Command, _ []string) error { return show(cmd, get("/v1/schedules"), schedulesText) },
	})
}

func schedulesText(schedules []client.Schedule) string {
	if len(schedules) == 0 {
		return "There are no schedules. Add them to a policy file under `schedules`, and `sluice apply` it."
	}
	t := newTable("NAME", "WHEN", "TO", "NEXT", "LAST", "PUBLISHED", "MISSED")
	var notes strings.Builder
	for _, s := range schedules {
		when, to := "every "+s.Every, s.Queue
		if s.Every == "" {
			when = s.Cron + " " + s.TimeZone
		}
		if s.Topic != "" {
			to = "topic " + s.Topic
		}
		t.row(s.Name, when, to, instant(s.Next), instant(s.Last), s.Published, s.Missed)
		if s.Blocked != "" {
			fmt.Fprintln(&notes, printable(s.Name+" is blocked: "+s.Blocked))
		} else if r := s.LastRefusal; r != nil {
			fmt.Fprintln(&notes, printable(fmt.Sprintf("%s was last refused at %s: %s", s.Name, instant(r.At), r.Message)))
		}
	}
	return t.String() + notes.String()
}
