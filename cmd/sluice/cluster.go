package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

func clusterCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "cluster",
		Short:   "Look at and manage the nodes",
		Example: "  sluice cluster status",
	}, clusterStatusCommand(), clusterRemoveCommand(), transferLeaderCommand(), recoverCommand())
}

func clusterStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show each node's role, health, lag, repairs and version",
		Example: "  sluice cluster status --json",
		Args:    operands,
		RunE:    func(cmd *cobra.Command, _ []string) error { return show(cmd, get("/v1/cluster"), clusterText) },
	}
}

func clusterText(status cluster.Status) string {
	t := newTable("NAME", "ROLE", "HEALTH", "LAG", "REPAIRS", "SCRUBBED", "ADDRESS", "VERSION")
	for _, n := range status.Nodes {
		repairs, scrubbed := upkeepCells(n.Integrity)
		t.row(n.Name, n.Role, healthCell(n), n.Lag, repairs, scrubbed, n.Address, n.Version)
	}
	text := t.String() + integrityNotes(status.Nodes)
	if status.Leader == "" {
		return text + "There is no leader."
	}
	return text
}

func healthCell(n cluster.Member) string {
	switch {
	case n.Condition != "" && n.Condition != cluster.Sound:
		return string(n.Condition)
	case n.Healthy:
		return "ready"
	}
	return "not ready"
}

// upkeepCells are empty for a node that has not said, as its zeros are not counts.
func upkeepCells(i cluster.Integrity) (repairs, scrubbed string) {
	switch {
	case i.Condition == "":
		return "", ""
	case i.Scrubs == 0:
		return fmt.Sprint(i.Repairs), "not yet"
	}
	return fmt.Sprint(i.Repairs), explain.Seconds(i.ScrubAge).String() + " ago"
}

// integrityNotes escapes each note whole: report lets newlines through, and one in a file's name
// could pass for another node's line.
func integrityNotes(nodes []cluster.Member) string {
	var notes strings.Builder
	for _, n := range nodes {
		if n.Detail != "" {
			fmt.Fprintln(&notes, printable(n.Name+": "+n.Detail))
		}
	}
	for _, n := range nodes {
		if last := n.LastRepair; last != nil {
			fmt.Fprintln(&notes, printable(fmt.Sprintf("%s was last repaired at %s UTC: %s", n.Name, last.At.UTC().Format(time.DateTime), last.Cause)))
		}
	}
	return notes.String()
}
