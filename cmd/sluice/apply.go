package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

func applyCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Make the cluster's policy match a file",
		Long: `Make the cluster's policy match FILE, or standard input for "-", all at once or not at all.

Queue settings, quotas and schedules that the file leaves out are removed. At a terminal it lists
those and asks first; in a script it goes ahead and warns. Usage limits that the file leaves out are
kept, and no message is touched.`,
		Example: `  sluice apply policy.yaml --dry-run
  sluice apply policy.yaml`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readFile(args[0], policy.MaxFileBytes)
			if err != nil {
				return err
			}
			document, err := policy.Parse(file)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			change := policy.Change{Replace: true, Set: *document}
			if force || isDryRun(cmd) {
				return changePolicy(cmd, change)
			}
			if !isTerminal(os.Stdin) {
				return applyAndWarn(cmd, change)
			}
			if err := confirmRemovals(cmd, change); err != nil {
				return err
			}
			return changePolicy(cmd, change)
		},
	}
	dryRunFlag(cmd)
	cmd.Flags().BoolVarP(&force, "force", "f", false, "remove what the file leaves out, with no question and no warning")
	return cmd
}

func confirmRemovals(cmd *cobra.Command, change policy.Change) error {
	preview, err := policyRequest(change, true)
	if err != nil {
		return err
	}
	answer, err := preview.send(cmd)
	if err != nil {
		return err
	}
	changes, err := decodeAnswer[sluicehttp.PolicyChanges](answer)
	removed := removals(changes)
	if err != nil || len(removed) == 0 {
		return err
	}
	var question strings.Builder
	for _, removal := range removed {
		fmt.Fprintln(&question, printable(removal.String()))
	}
	return confirm(fmt.Sprintf("%sRemove %s?", &question, leftOut(removed)))
}

// applyAndWarn is for scripts, which have nobody to ask.
func applyAndWarn(cmd *cobra.Command, change policy.Change) error {
	r, err := policyRequest(change, false)
	if err != nil {
		return err
	}
	return show(cmd, r, func(answer sluicehttp.PolicyChanges) string {
		if removed := removals(answer); len(removed) > 0 {
			answer.Warnings = append(answer.Warnings, "removed "+leftOut(removed)+"; --dry-run shows that beforehand")
		}
		return changesText(answer)
	})
}

func removals(answer sluicehttp.PolicyChanges) []policy.Difference {
	return slices.DeleteFunc(slices.Clone(answer.Changes), func(d policy.Difference) bool { return d.New != nil })
}

func leftOut(removed []policy.Difference) string {
	return english.Plural(len(removed), "setting", "") + " that the file leaves out"
}

func exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export",
		Short:   "Print the cluster's policy as a file for apply",
		Example: "  sluice export > policy.yaml",
		Args:    operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if wantsJSON(cmd) {
				return show(cmd, get("/v1/policy"), say(""))
			}
			file, err := get("/v1/policy?format=yaml").send(cmd)
			if err == nil {
				_, err = os.Stdout.Write(file)
			}
			return err
		},
	}
}
