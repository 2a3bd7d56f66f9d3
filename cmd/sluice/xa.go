package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/destination"
)

const byHandWarning = `Do this only if its coordinator will not come back, and decide as the transaction's other resources did.
It stays listed, and a coordinator that asks is told of a heuristic outcome, until it is forgotten.`

func xaCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "xa",
		Short:   "List the XA transactions in doubt, or decide one by hand",
		Example: "  sluice xa list",
	}, xaListCommand(), destructive("Commit XA transaction %q without its coordinator?", &cobra.Command{
		Use:     "commit XID",
		Short:   "Commit a prepared transaction without its coordinator",
		Long:    "Store a prepared transaction's messages, and ack those that it holds.\n" + byHandWarning,
		Example: "  sluice xa commit 131077:0a1f:01",
		Args:    operands,
		RunE:    decideXA(http.MethodPost, "/commit", "committed"),
	}), destructive("Roll back XA transaction %q without its coordinator?", &cobra.Command{
		Use:     "rollback XID",
		Short:   "Roll a prepared transaction back without its coordinator",
		Long:    "Drop a prepared transaction's messages, and have those that it acked delivered again.\n" + byHandWarning,
		Example: "  sluice xa rollback 131077:0a1f:01",
		Args:    operands,
		RunE:    decideXA(http.MethodPost, "/rollback", "rolled back"),
	}), &cobra.Command{
		Use:     "forget XID",
		Short:   "Stop listing a transaction that was decided by hand",
		Example: "  sluice xa forget 131077:0a1f:01",
		Args:    operands,
		RunE:    decideXA(http.MethodDelete, "", "forgot"),
	})
}

func decideXA(method, verb, done string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return show(cmd, request{method: method, path: "/v1/xa/" + url.PathEscape(args[0]) + verb}, func(d admin.Decided) string {
			if d.Messages+d.Acks == 0 {
				return printable(done + " " + d.Xid)
			}
			return printable(fmt.Sprintf("%s %s, which sent %s and acked %d", done, d.Xid, messages(d.Messages), d.Acks))
		})
	}
}

func xaListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the transactions that are prepared, or were decided by hand",
		Example: "  sluice xa list",
		Args:    operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := dialToLook(cmd.Context(), cmd)
			if err != nil {
				return err
			}
			defer c.Close()
			all := []admin.TransactionInfo{}
			for path := "/v1/xa"; ; {
				page, err := fetch[admin.TransactionPage](cmd.Context(), c, get(path))
				if err != nil {
					return err
				}
				if all = append(all, page.Transactions...); page.Next == "" {
					return report(cmd, all, transactionsText(all))
				}
				path = "/v1/xa?after=" + url.QueryEscape(page.Next)
			}
		},
	}
}

func transactionsText(transactions []admin.TransactionInfo) string {
	if len(transactions) == 0 {
		return "No XA transaction is in doubt."
	}
	names := func(all []destination.Name) string {
		var text strings.Builder
		for _, name := range all {
			text.WriteString("," + string(name))
		}
		return preview(strings.TrimPrefix(text.String(), ","))
	}
	t := newTable("XID", "STATE", "PREPARED", "USER", "CLIENT", "SENT", "SIZE", "TO", "ACKED", "FROM")
	for _, tx := range transactions {
		t.row(tx.Xid, tx.State, instant(tx.Prepared), tx.User, preview(tx.Client), tx.Messages, size(tx.Bytes), names(tx.To), tx.Acks, names(tx.From))
	}
	return t.String()
}
