package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/replica"
)

func clusterRemoveCommand() *cobra.Command {
	return destructive("Remove node %q for good? It can return only with an empty data directory.", &cobra.Command{
		Use:     "remove NAME",
		Short:   "Take a node out of the cluster for good",
		Long:    "Take a node out of the cluster for good; if it runs, it stops. This is refused if it would break the quorum.",
		Example: "  sluice cluster remove n3",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			remove := request{method: http.MethodDelete, path: "/v1/cluster/nodes/" + url.PathEscape(args[0])}
			return show(cmd, remove, say("Removed node %s.", args[0]))
		},
	})
}

func transferLeaderCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "transfer-leader [NAME]",
		Short:   "Make the named voter the leader, or any other",
		Example: "  sluice cluster transfer-leader n2",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			transfer, heir := request{method: http.MethodPost, path: "/v1/cluster/transfer-leader"}, "Another node"
			if len(args) > 0 {
				transfer.path, heir = transfer.path+"?to="+url.QueryEscape(args[0]), args[0]
			}
			return show(cmd, transfer, say("%s leads now.", heir))
		},
	}
}

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Revive a cluster that has lost its majority, from one stopped survivor",
		Long: `Make the stopped node in --data the only member of a new cluster that has all it holds.

This is for when a majority of the voters is lost for good, or a lone node is damaged. It says what
may be lost, and asks before it changes anything. The old files are kept in set-aside. Of several
survivors, choose the one with the highest term, and then the highest index.`,
		Example: "  sluice cluster recover --data /var/lib/sluice",
		Args:    operands,
	}
	dir := dataFlag(cmd, "the survivor's data `directory`")
	force := cmd.Flags().BoolP("force", "f", false, "do not ask first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var recovery cluster.Recovery
		err := cluster.Recover(*dir, replica.Examiner{}, func(r cluster.Recovery) error {
			recovery = r
			fmt.Fprintln(os.Stderr, printableLines(recoveryText(r)))
			if *force {
				return nil
			}
			return confirm("Make it the only member of a new cluster?")
		})
		if err != nil {
			return err
		}
		return report(cmd, recovery, "Recovered. Start this node, and then the others, emptied, with --join.")
	}
	return cmd
}

func recoveryText(r cluster.Recovery) string {
	text := fmt.Sprintf("Node %s holds the log up to index %d, in term %d", r.Name, r.LastIndex, r.LastTerm)
	if !r.LastTime.IsZero() {
		text += ", written at " + r.LastTime.Format(time.RFC3339)
	}
	text += ".\nWhatever was confirmed after that will be lost, and what it holds unconfirmed will take effect."
	if r.Unreadable > 0 {
		text += fmt.Sprintf("\nIt once held %d more entries, which damage has cut off.", r.Unreadable)
	}
	if len(r.Dropped) > 0 {
		text += "\nThese nodes are dropped, and must be emptied before they join again: " + strings.Join(r.Dropped, ", ") + "."
	}
	return text
}

// dataFlag is serve's --data, for a command that works on a stopped node.
func dataFlag(cmd *cobra.Command, help string) *string {
	return cmd.Flags().String("data", cmp.Or(os.Getenv("SLUICE_DATA"), defaultDataDir), help)
}
