package main

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/destination"
)

func queueCommand() *cobra.Command {
	verbs := []*cobra.Command{
		queueShowCommand(), queueSetCommand(), queuePeekCommand(), queuePurgeCommand(),
		queuePauseCommand(), queueResumeCommand(), queueRedriveCommand(), queueMoveCommand(), queueReplayCommand(), queueDeleteCommand(),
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
	return pausing("paused", &cobra.Command{
		Use:   "pause QUEUE",
		Short: "Stop the deliveries of a queue, or of one key; publishing goes on",
		Example: `  sluice queue pause jobs
  sluice queue pause orders --key shop-7`,
	})
}

func queueResumeCommand() *cobra.Command {
	return pausing("resumed", &cobra.Command{
		Use:   "resume QUEUE",
		Short: "Start the deliveries of a paused queue, or of a paused key, again",
		Example: `  sluice queue resume jobs
  sluice queue resume orders --key shop-7`,
	})
}

// pausing has cmd post to the route of its own name.
func pausing(past string, cmd *cobra.Command) *cobra.Command {
	var key string
	narrowingFlag(cmd.Flags(), &key, "key", "only this `KEY`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, what := request{method: http.MethodPost, path: queuePath(args[0]) + "/" + cmd.Name()}, args[0]
		if key != "" {
			r.path, what = r.path+"?key="+url.QueryEscape(key), fmt.Sprintf("key %q of %s", key, what)
		}
		err := show(cmd, r, say("%s %s", past, what))
		if err == nil && key != "" {
			noteElsewhere(cmd, args[0], key, func(e admin.KeyElsewhere) bool { return e.Retries })
		}
		return err
	}
	return cmd
}
