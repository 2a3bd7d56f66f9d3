package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/internal/observe/explain"
)

func explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain QUEUE",
		Short: "Say why a queue is backed up, and what to do",
		Long: `Say how a queue is doing and, if it is backed up, why: the likeliest cause first, each with
what was measured and a command to paste. Any node answers for the whole cluster, even one that
has no leader. Nothing is changed.`,
		Example: `  sluice explain emails
  sluice explain emails --json | jq -r '.findings[0].cause'`,
		Args:              operands,
		ValidArgsFunction: completeQueue,
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, get(queuePath(args[0])+"/explain"), explanationText)
		},
	}
}

func explanationText(r explain.Report) string {
	t := newTable("queue", r.Queue)
	t.row("holds", fmt.Sprintf("%s ready, %s delayed, %s unacked", explain.Number(r.Ready), explain.Number(r.Delayed), explain.Number(r.Unacked)))
	t.row("rates", fmt.Sprintf("%s in, %s out, %s failing, over the last %s", explain.Rate(r.In), explain.Rate(r.Out), explain.Rate(r.Failed), r.Period))
	t.row("consumers", r.ConsumerCount)
	if r.Ready+r.Unacked > 0 {
		t.row("oldest", r.Oldest)
	}
	t.row("metadata", r.Metadata)
	t.row("outlook", r.Outlook())

	var text strings.Builder
	text.WriteString(t.String())
	switch {
	case len(r.Findings) > 0:
	case r.Delayed > 0:
		text.WriteString("\nNo findings. The delayed messages wait for their due time, or for a retry.\n")
	default:
		text.WriteString("\nNo findings: nothing is holding this queue up.\n")
	}
	for i, f := range r.Findings {
		fmt.Fprintf(&text, "\n%d. %s\n   %s\n   %s\n\n     %s\n", i+1, f.Cause, printable(f.Evidence), printable(f.Advice), printable(f.Remedy))
	}
	return text.String()
}
