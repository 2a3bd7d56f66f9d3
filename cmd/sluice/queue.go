package main

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
)

func queueCommand() *cobra.Command {
	verbs := []*cobra.Command{
		queueShowCommand(), queueSetCommand(), queuePeekCommand(), queuePurgeCommand(),
		queuePauseCommand(), queueResumeCommand(), queueRedriveCommand(), queueDeleteCommand(),
	}
	for _, verb := range verbs {
		verb.Args, verb.ValidArgsFunction = operands, completeQueue
	}
	return group(&cobra.Command{
		Use:   "queue",
		Short: "Look at, configure and manage queues",
		Long: `Look at, configure and manage queues. A queue exists from its first use.
A durable subscription is the queue NAME@TOPIC.`,
		Example: `  sluice queue list --watch
  sluice queue set 'notify.>' --max-attempts 3`,
	}, append(verbs, queueListCommand())...)
}

func queuePath(name string) string { return "/v1/queues/" + url.PathEscape(name) }

func queueSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set PATTERN",
		Short: "Change the settings of a queue, or of all that match a pattern",
		Long: `Change the settings of a queue, or of all that match a pattern, in which * is one word and > the
rest. For each setting the most specific pattern wins. Settings that are not named stay as they are.`,
		Example: `  sluice queue set jobs --publish-quota api --when-full fail
  sluice queue set 'notify.>' --store-limit 2GiB --retry-queue notify.retry
  sluice queue set jobs --ordered=false --unset publish-quota`,
	}
	s := newSetter(cmd, policy.QueueKeys())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := destination.Name(args[0]).CheckPattern(); err != nil {
			return usageError{err}
		}
		return s.change(cmd, policy.Place{Section: policy.QueuesSection, Name: args[0]},
			policy.Document{Queues: map[string]policy.Queue{args[0]: s.settings}})
	}
	return cmd
}

func queuePurgeCommand() *cobra.Command {
	return destructive("Delete the messages in queue %q?", &cobra.Command{
		Use:     "purge QUEUE",
		Short:   "Delete a queue's messages",
		Example: "  sluice queue purge jobs.dead --force",
		RunE: func(cmd *cobra.Command, args []string) error {
			r := request{method: http.MethodDelete, path: queuePath(args[0]) + "/messages"}
			return show(cmd, r, func(answer struct{ Purged int64 }) string {
				return fmt.Sprintf("purged %s from %s", messages(answer.Purged), args[0])
			})
		},
	})
}

func queueDeleteCommand() *cobra.Command {
	return destructive("Delete queue %q and all its messages?", &cobra.Command{
		Use:     "delete QUEUE",
		Short:   "Delete a queue and its messages, and end its consumers",
		Example: "  sluice queue delete jobs",
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, request{method: http.MethodDelete, path: queuePath(args[0])}, say("deleted %s", args[0]))
		},
	})
}

func queuePauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "pause QUEUE",
		Short:   "Stop a queue's deliveries; publishing goes on",
		Example: "  sluice queue pause jobs",
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, request{method: http.MethodPost, path: queuePath(args[0]) + "/pause"}, say("paused %s", args[0]))
		},
	}
}

func queueResumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "resume QUEUE",
		Short:   "Start a paused queue's deliveries again",
		Example: "  sluice queue resume jobs",
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, request{method: http.MethodPost, path: queuePath(args[0]) + "/resume"}, say("resumed %s", args[0]))
		},
	}
}

func queueRedriveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "redrive DEAD-LETTER-QUEUE",
		Short:   "Move dead letters back to the queues they came from",
		Example: "  sluice queue redrive jobs.dead",
		RunE: func(cmd *cobra.Command, args []string) error {
			r := request{method: http.MethodPost, path: queuePath(args[0]) + "/redrive"}
			return show(cmd, r, func(answer struct{ Redriven int64 }) string {
				return fmt.Sprintf("moved %s back from %s", messages(answer.Redriven), args[0])
			})
		},
	}
}
