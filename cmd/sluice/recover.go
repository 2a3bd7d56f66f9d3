package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/replica"
)

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Revive a cluster that has lost its majority, from one stopped survivor",
		Long: `Make the stopped node in --data the only member of a new cluster that has all it holds.

This is for when a majority of the voters is lost for good, or a lone node is damaged. It says what
may be lost, and asks before it changes anything. The old files are kept in set-aside. Of several
survivors, choose the one with the highest term, and then the highest index.

It is also for when every node stops on one entry of the log, and names it. --skip-entry runs the
log on a copy of the state, checks that this entry is the culprit, and lists what it costs to skip it.`,
		Example: `  sluice cluster recover --data /var/lib/sluice
  sluice cluster recover --data /var/lib/sluice --skip-entry 5120`,
		Args: operands,
	}
	dir := dataFlag(cmd, "the survivor's data `directory`")
	force := cmd.Flags().BoolP("force", "f", false, "do not ask first")
	skip := cmd.Flags().UintSlice("skip-entry", nil, "give up the entry with this `index`, on which the node panics; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var recovery cluster.Recovery
		err := recoverNode(*dir, *skip, func(r cluster.Recovery) error {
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

func recoverNode(dir string, skip []uint, confirm func(cluster.Recovery) error) error {
	if len(skip) == 0 {
		return cluster.Recover(dir, replica.Examiner{}, confirm)
	}
	indexes := make([]uint64, len(skip))
	for i, index := range skip {
		indexes[i] = uint64(index)
	}
	return cluster.RecoverSkipping(dir, replica.Rehearser{Halt: halt}, indexes, confirm)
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
	if r.Skip != nil {
		text += skipText(r.Skip)
	}
	if len(r.Dropped) > 0 {
		text += "\nThese nodes are dropped, and must be emptied before they join again: " + strings.Join(r.Dropped, ", ") + "."
	}
	return text
}

func skipText(s *cluster.Skip) string {
	var text strings.Builder
	list := func(heading string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "\n%s:\n  %s", heading, strings.Join(lines, "\n  "))
		}
	}
	for _, entry := range s.Entries {
		if len(entry.Held) == 0 {
			fmt.Fprintf(&text, "\nEntry %d is skipped. It holds no client's request.", entry.Index)
		}
		list(fmt.Sprintf("Entry %d is skipped, and these are lost", entry.Index), entry.Held)
	}
	if s.Later > 0 {
		fmt.Fprintf(&text, "\nThe log goes on to index %d. Messages published in that part are kept, under new ids.", s.Entries[0].Index+s.Later)
	}
	list("These come later and might now remove the wrong messages, so they are undone and their messages come back", s.Undone)
	list("These come later and are refused, so they are lost if they were confirmed", s.Refused)
	return text.String() + "\nIf no node ever got past the entry, none of this was confirmed. Stop the client that caused the panic, or it may send the same again."
}
