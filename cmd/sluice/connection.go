package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
)

func connectionCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "connection",
		Short:   "List the clients of all nodes, or close one",
		Example: "  sluice connection list",
	}, connectionListCommand(), connectionCloseCommand())
}

func connectionListCommand() *cobra.Command {
	var query client.ConnectionQuery
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the clients of all nodes, and what each holds",
		Example: `  sluice connection list
  sluice connection list --queue jobs --of-user shop`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), requestTimeout)
			defer cancel()
			c, err := dialToLook(ctx, cmd)
			if err != nil {
				return err
			}
			defer c.Close()
			list, err := c.Connections(ctx, query)
			if err != nil {
				return err
			}
			for _, n := range list.Silent {
				fmt.Fprintln(os.Stderr, printable(fmt.Sprintf("sluice: node %s %s, so its connections are missing", n.Node, n.Why)))
			}
			if len(list.Connections) == 0 {
				noteMissing(cmd, c, "check --queue", query.Queue)
			}
			return report(cmd, list, connectionsText(list.Connections))
		},
	}
	narrowingFlag(cmd.Flags(), &query.Node, "node", "only those of this `NODE`")
	narrowingFlag(cmd.Flags(), &query.User, "of-user", "only those of this `USER`")
	narrowingFlag(cmd.Flags(), &query.Queue, "queue", "only those that consume this `QUEUE`")
	return cmd
}

func connectionsText(connections []client.Connection) string {
	if len(connections) == 0 {
		return "No connection matches."
	}
	t := newTable("ID", "USER", "ADDRESS", "PROTOCOL", "CLIENT", "SINCE", "CONSUMERS", "UNACKED", "PERMITS", "BLOCKED", "QUEUES")
	for _, c := range connections {
		var queues []string
		for _, consumer := range c.Consumers {
			queues = append(queues, consumer.Queue)
		}
		slices.Sort(queues)
		t.row(c.ID, c.User, c.Remote, c.Protocol, preview(c.Name), instant(c.Since), c.ConsumerCount, c.Unacked, c.Permits, c.BlockedPublishes,
			preview(strings.Join(slices.Compact(queues), ",")))
	}
	return t.String()
}

func connectionCloseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "close ID",
		Short: "Close a connection, so that its messages go back",
		Long: `Close a connection on any node. Its messages go back with no attempt spent. Most clients connect
again by themselves; to keep one out, remove its user or change the password.`,
		Example: "  sluice connection close n2:k3x7fq2mda:17",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			r := request{method: http.MethodDelete, path: "/v1/connections/" + url.PathEscape(args[0])}
			return show(cmd, r, func(c client.Connection) string {
				return printable(fmt.Sprintf("closed %s from %s, which held %s", c.ID, c.Remote, messages(int64(c.Unacked))))
			})
		},
	}
}
