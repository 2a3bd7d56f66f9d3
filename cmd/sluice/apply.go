package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/fsm/policy"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

const (
	// maxPreviews bounds how often apply starts again because somebody else changed the policy.
	maxPreviews = 5
	// A list of removals has at most maxListed lines, and maxListedOfEntry for one queue, quota or schedule,
	// so that the overrides of one quota cannot hide the loss of another.
	maxListed        = 40
	maxListedOfEntry = 10
)

// application is one run of apply.
type application struct {
	change policy.Change
	force  bool
	// tag is that of the policy which the user means to replace, or "" for any.
	tag string
}

func applyCommand() *cobra.Command {
	var a application
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Make the cluster's policy match a file",
		Long: `Make the cluster's policy match FILE, or standard input for "-", all at once or not at all.

If that would remove settings, routes, quotas or schedules that the file leaves out, it lists them.
At a terminal it then asks; in a script it changes nothing and exits 1, unless --force is given.
Usage limits that the file leaves out are kept, and so are messages and the keys on plans.

A file from "sluice export --with-tag" is applied only if nobody has changed the policy since.`,
		Example: `  sluice apply policy.yaml --dry-run
  sluice apply policy.yaml
  sluice apply policy.yaml --force --if-match 3f2a9c41d07be6558a1c90e4`,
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
			a.change, a.tag = policy.Change{Replace: true, Set: *document}, cmp.Or(a.tag, sluicehttp.PinnedTag(file))
			if a.tag == "*" {
				a.tag = ""
			}
			err = a.run(cmd)
			if errors.Is(err, client.ErrPolicyChanged) && a.tag != "" {
				return fmt.Errorf("%w\n`sluice export --with-tag` prints the present policy, and --dry-run --if-match '*' shows how the file differs from it", err)
			}
			return err
		},
	}
	dryRunFlag(cmd)
	cmd.Flags().BoolVarP(&a.force, "force", "f", false, "remove what the file leaves out, without asking")
	narrowingFlag(cmd.Flags(), &a.tag, "if-match", "apply only if the policy has this `TAG`, whatever the file's if-match line says; * is any")
	return cmd
}

func (a *application) run(cmd *cobra.Command) error {
	c, err := dial(cmd.Context(), cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	if a.force || isDryRun(cmd) {
		answer, err := a.send(cmd.Context(), c, a.tag, isDryRun(cmd))
		if err != nil {
			return err
		}
		return report(cmd, answer, changesText(answer)+tagText(answer))
	}
	for previews := 1; ; previews++ {
		answer, err := a.previewAndApply(cmd.Context(), c)
		if err == nil {
			return report(cmd, answer, changesText(answer))
		}
		if !errors.Is(err, client.ErrPolicyChanged) || a.tag != "" || previews == maxPreviews {
			return err
		}
		fmt.Fprintln(os.Stderr, "sluice: the policy has changed meanwhile, so the file is compared with it again")
	}
}

// previewAndApply changes only the policy that the list of removals was made from.
func (a *application) previewAndApply(ctx context.Context, c *client.Client) (answer sluicehttp.PolicyChanges, _ error) {
	preview, err := a.send(ctx, c, a.tag, true)
	if err != nil {
		return answer, err
	}
	agreed := a.removals(preview)
	if err := confirmRemovals(agreed); err != nil {
		return answer, err
	}
	if answer, err = a.send(ctx, c, preview.Tag, false); err != nil || preview.Tag != "" {
		return answer, err
	}
	// A node of the first release has no tags, so a change that came between can only be reported.
	if more := len(a.removals(answer)) - len(agreed); more > 0 {
		answer.Warnings = append(answer.Warnings, fmt.Sprintf("the policy changed meanwhile, so it lost %s more; upgrade the node to rule that out", settings(more)))
	}
	return answer, nil
}

func (a *application) send(ctx context.Context, c *client.Client, tag string, dryRun bool) (answer sluicehttp.PolicyChanges, _ error) {
	r, err := policyRequest(a.change, dryRun)
	if err != nil {
		return answer, err
	}
	if tag != "" {
		r.path += "&if_match=" + url.QueryEscape(tag)
	}
	return fetch[sluicehttp.PolicyChanges](ctx, c, r)
}

// tagText tells the reader of a dry run how to apply exactly what it shows.
func tagText(answer sluicehttp.PolicyChanges) string {
	if !answer.DryRun || answer.Tag == "" || len(answer.Changes) == 0 {
		return ""
	}
	return fmt.Sprintf("\nto make just these changes, pass --if-match %s", answer.Tag)
}

// removals leaves out the mark of an empty plan, which goes when the plan gets its first setting.
func (a *application) removals(answer sluicehttp.PolicyChanges) []policy.Difference {
	return slices.DeleteFunc(slices.Clone(answer.Changes), func(d policy.Difference) bool {
		_, planStays := a.change.Set.Quotas[d.Name].Plans[d.Plan]
		return d.New != nil || d.Key == "" && planStays
	})
}

func confirmRemovals(removed []policy.Difference) error {
	if len(removed) == 0 {
		return nil
	}
	list, count := removalsText(removed), settings(len(removed))
	if isTerminal(os.Stdin) {
		return confirm(fmt.Sprintf("%sRemove %s that the file leaves out?", list, count))
	}
	return fmt.Errorf("this would remove %s that the file leaves out:\n%sNothing was changed. "+
		"Add to the file what should stay, as `sluice export` prints it, or pass --force", count, list)
}

func removalsText(removed []policy.Difference) string {
	var text strings.Builder
	listed, ofEntry := 0, map[policy.Place]int{}
	for _, d := range removed {
		entry := policy.Place{Section: d.Section, Name: d.Name}
		if ofEntry[entry]++; listed < maxListed && ofEntry[entry] <= maxListedOfEntry {
			fmt.Fprintln(&text, printable(d.String()))
			listed++
		}
	}
	if listed < len(removed) {
		fmt.Fprintf(&text, "and %d more, which --dry-run lists\n", len(removed)-listed)
	}
	return text.String()
}

func settings(count int) string {
	return fmt.Sprint(count, " ", english.PluralWord(count, "setting", ""))
}
