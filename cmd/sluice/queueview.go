package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
	// previewRunes is how much of a body fits in a table.
	previewRunes = 60
)

func queueListCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the queues and what they hold",
		Example: `  sluice queue list
  sluice queue list --watch`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if watch {
				return watchQueues(cmd)
			}
			return show(cmd, get("/v1/queues"), queuesText)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "list them again every second, until interrupted")
	return cmd
}

func watchQueues(cmd *cobra.Command) error {
	ctx := interruptible(cmd)
	c, err := dialToLook(ctx, cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	for ctx.Err() == nil {
		answer, err := get("/v1/queues").on(ctx, c)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		if isTerminal(os.Stdout) {
			fmt.Print(clearScreen)
		}
		if err := showAnswer(cmd, answer, queuesText); err != nil {
			return err
		}
		select {
		case <-time.After(watchInterval):
		case <-ctx.Done():
		}
	}
	return nil
}

func queuesText(queues []admin.QueueInfo) string {
	if len(queues) == 0 {
		return "There are no queues yet. `sluice publish QUEUE BODY` makes one."
	}
	t := newTable("NAME", "READY", "DELAYED", "UNACKED", "CONSUMERS", "SIZE", "STATE")
	for _, q := range queues {
		t.row(q.Name, q.Ready, q.Delayed, q.Unacked, q.Consumers, size(q.Bytes), queueState(q))
	}
	return t.String()
}

func queueState(q admin.QueueInfo) string {
	if q.Paused {
		return "paused"
	}
	return "active"
}

func queueShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show QUEUE",
		Short:   "Show a queue's counts and the settings in force",
		Example: "  sluice queue show jobs",
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, get(queuePath(args[0])), queueText)
		},
	}
}

func queueText(q admin.QueueInfo) string {
	t := newTable("name", q.Name)
	t.row("kind", q.Kind)
	t.row("state", queueState(q))
	t.row("ready", q.Ready)
	t.row("delayed", q.Delayed)
	t.row("unacked", q.Unacked)
	t.row("consumers", q.Consumers)
	t.row("size", size(q.Bytes))
	t.row("published", q.Published)
	t.row("acked", q.Acked)
	t.row("failed", q.Failed)
	t.row("dead", q.Dead)
	t.row("expired", q.Expired)
	t.row("dropped", q.Dropped)
	var settings table
	settingRows(&settings, policy.QueueKeys(), q.Policy)
	return t.String() + "\n" + settings.String()
}

func queuePeekCommand() *cobra.Command {
	var count int
	cmd := &cobra.Command{
		Use:   "peek QUEUE",
		Short: "Show a queue's first messages without taking them",
		Example: `  sluice queue peek jobs.dead
  sluice queue peek jobs --count 100 --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, get(fmt.Sprintf("%s/messages?limit=%d", queuePath(args[0]), count)), peekText)
		},
	}
	intFlag(cmd.Flags(), &count, "count", 10, 1, 1000, "most messages to show")
	return cmd
}

func peekText(peeked []admin.PeekedMessage) string {
	if len(peeked) == 0 {
		return "The queue is empty."
	}
	t := newTable("ID", "STATE", "KEY", "PRIORITY", "ATTEMPTS", "ORIGIN", "REASON", "BODY")
	for _, m := range peeked {
		body := preview(m.Body)
		if m.BodyBase64 != nil {
			body = "(" + size(int64(m.Size)) + " of binary)"
		}
		t.row(m.ID, m.State, preview(m.Key), m.Priority, m.Attempts, m.Origin, preview(m.Reason), body)
	}
	return t.String()
}

func preview(text string) string {
	if start := fmt.Sprintf("%.*s", previewRunes, text); start != text {
		return start + "..."
	}
	return text
}
