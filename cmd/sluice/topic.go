package main

import (
	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
)

func topicCommand() *cobra.Command {
	set := &cobra.Command{
		Use:   "set PATTERN",
		Short: "Change the settings of topics and their subscriptions",
		Long: `Change the settings of a topic and its subscriptions, or of all that match a pattern. They win over
those of "sluice queue set", which cover queues and topics alike.`,
		Example: `  sluice topic set 'prices.>' --memory-limit 15MiB
  sluice topic set '>' --store-limit 0`,
		Args: operands,
	}
	s := newSetter(set, policy.QueueKeys())
	set.RunE = func(cmd *cobra.Command, args []string) error {
		if err := destination.Name(args[0]).CheckPattern(); err != nil {
			return usageError{err}
		}
		return s.change(cmd, policy.Place{Section: policy.TopicsSection, Name: args[0]},
			policy.Document{Topics: map[string]policy.Queue{args[0]: s.settings}})
	}
	return group(&cobra.Command{
		Use:     "topic",
		Short:   "Configure topics apart from queues",
		Example: "  sluice topic set 'prices.>' --memory-limit 15MiB",
	}, set)
}
