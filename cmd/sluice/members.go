package main

import (
	"cmp"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"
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

// dataFlag is serve's --data, for a command that works on a stopped node.
func dataFlag(cmd *cobra.Command, help string) *string {
	return cmd.Flags().String("data", cmp.Or(os.Getenv("SLUICE_DATA"), defaultDataDir), help)
}
