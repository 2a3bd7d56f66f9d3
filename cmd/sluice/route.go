package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
)

func routeCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "route",
		Short: "Forward messages from one queue or topic to others",
		Example: `  sluice route set payments --from queue://pay.in --to queue://pay.ledger,queue://pay.fraud
  sluice route list`,
	}, routeListCommand(), routeSetCommand(), routeDeleteCommand())
}

func routeListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the routes",
		Example: "  sluice route list --json",
		Args:    operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			answer, err := get("/v1/policy").send(cmd)
			if err != nil {
				return err
			}
			part := struct {
				Routes map[string]policy.Route `json:"routes"`
			}{map[string]policy.Route{}}
			if err := json.Unmarshal(answer, &part); err != nil {
				return err
			}
			return report(cmd, part.Routes, routesText(part.Routes))
		},
	}
}

func routesText(routes map[string]policy.Route) string {
	if len(routes) == 0 {
		return "There are no routes. Add one with `sluice route set`."
	}
	t := newTable("NAME", "FROM", "TO", "WHERE", "SOURCE KEEPS")
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		r, keeps := routes[name], "nothing"
		switch _, virtual := r.Targets(); {
		case len(virtual) > 0 || r.Keeps() && !r.DropsUnmatched():
			keeps = "all"
		case r.Keeps():
			keeps = "matched"
		case r.Where != nil && !r.DropsUnmatched():
			keeps = "unmatched"
		}
		t.row(name, r.Source().String(), strings.Join(*r.To, ", "), cmp.Or(r.Condition(), "-"), keeps)
	}
	return t.String()
}

func routeSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set ROUTE",
		Short: "Add a route, or change its settings",
		Example: `  sluice route set payments --from queue://pay.in --to queue://pay.ledger,topic://audit --where "amount > 0"
  sluice route set orders --from 'topic://Orders.>' --to 'queue://Sub.*.{topic}'`,
		Args: operands,
	}
	s := newSetter(cmd, policy.RouteKeys())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.change(cmd, policy.Place{Section: policy.RoutesSection, Name: args[0]},
			policy.Document{Routes: map[string]policy.Route{args[0]: s.settings}})
	}
	return cmd
}

func routeDeleteCommand() *cobra.Command {
	cmd := destructive("Delete route %q, so that its messages stay where they are published?", &cobra.Command{
		Use:     "delete ROUTE",
		Short:   "Delete a route; what it has forwarded stays",
		Example: "  sluice route delete payments --force",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return changePolicy(cmd, policy.Change{DeleteRoutes: args})
		},
	})
	dryRunFlag(cmd)
	return cmd
}
