package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/internal/admin"
)

func operationCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "operation",
		Short:   "Follow or stop a purge, redrive, move or replay",
		Example: "  sluice operation list",
	}, &cobra.Command{
		Use:     "list",
		Short:   "List the operations that run or have lately ended",
		Example: "  sluice operation list",
		Args:    operands,
		RunE:    func(cmd *cobra.Command, _ []string) error { return show(cmd, get("/v1/operations"), operationsText) },
	}, &cobra.Command{
		Use:     "cancel NAME",
		Short:   "Stop an operation; what it has done stays done",
		Example: "  sluice operation cancel K3X7FQ2MDA4B",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			r := request{method: http.MethodDelete, path: "/v1/operations/" + url.PathEscape(args[0])}
			return show(cmd, r, func(o admin.OperationInfo) string { return operationsText([]admin.OperationInfo{o}) })
		},
	})
}

func operationsText(operations []admin.OperationInfo) string {
	if len(operations) == 0 {
		return "No operation runs, or has lately ended."
	}
	t := newTable("NAME", "ACTION", "QUEUE", "TO", "STATE", "EXAMINED", "MATCHED", "DONE", "HELD", "USER", "STARTED", "FILTER")
	var notes strings.Builder
	for _, o := range operations {
		t.row(o.Operation, o.Action, o.Queue, o.To, o.State, fmt.Sprintf("%d/%d", o.Examined, o.Total),
			o.Matched, o.Done, o.Held, o.User, instant(o.Started), preview(pairs(o.Filter)))
		if o.Message != "" {
			fmt.Fprintln(&notes, printable(o.Operation+" stopped: "+o.Message))
		}
	}
	return t.String() + notes.String()
}
