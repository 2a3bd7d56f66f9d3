package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
)

func usageCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "usage",
		Short: "Show store, temp, metadata and memory against their limits",
		Long:  "Show the cluster's store, temp and metadata, and the memory and disk of the node that answers.",
		Example: `  sluice usage
  sluice usage set --store 10GiB`,
		RunE: func(cmd *cobra.Command, _ []string) error { return show(cmd, get("/v1/usage"), usageText) },
	}, usageSetCommand())
}

func usageText(u admin.Usage) string {
	t := newTable("METER", "SCOPE", "USED", "LIMIT", "FULL")
	meter := func(name, scope string, used, limit int64) {
		full := ""
		if limit > 0 {
			full = fmt.Sprintf("%.0f%%", 100*float64(used)/float64(limit))
		}
		t.row(name, scope, size(used), size(limit), full)
	}
	meter("store", "cluster", u.Store.Used, u.Store.Limit)
	meter("temp", "cluster", u.Temp.Used, u.Temp.Limit)
	meter("metadata", "cluster", u.Metadata.Used, u.Metadata.Limit)
	for kind, m := range u.Metadata.Kinds() {
		meter("  "+kind, "cluster", m.Used, m.Limit)
	}
	meter("memory", "node", u.Memory.Used, u.Memory.Limit)
	meter("  producers", "node", u.Memory.Producers.Used, u.Memory.Producers.Limit)
	meter("  consumers", "node", u.Memory.Consumers.Used, u.Memory.Consumers.Limit)

	var text strings.Builder
	fmt.Fprintf(&text, "%s\nThe node's disk has %s free; publishing stops at %s.\n", t, size(u.Disk.Free), size(u.Disk.Reserve))
	if u.Acked > 0 {
		fmt.Fprintf(&text, "keep_acked holds %s of acked messages, which give way to live ones.\n", size(u.Acked))
	}
	if u.Erasing {
		fmt.Fprintln(&text, "An erasure is pending: the node's files may still hold purged messages.")
	}
	for _, warning := range u.Warnings {
		fmt.Fprintln(&text, "Warning:", warning)
	}
	return text.String()
}

func usageSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set",
		Short:   "Change the cluster's store, temp and metadata limits",
		Example: "  sluice usage set --store 10GiB --temp 1GiB --metadata 1GiB",
		Args:    operands,
	}
	s := newSetter(cmd, policy.UsageKeys())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.change(cmd, policy.Place{Section: policy.UsageSection}, policy.Document{Usage: s.settings})
	}
	return cmd
}
