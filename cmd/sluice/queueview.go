package main

import (
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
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
		return "There are no queues yet, or none that you may view. `sluice publish QUEUE BODY` makes one."
	}
	t := newTable("NAME", "READY", "DELAYED", "UNACKED", "CONSUMERS", "SIZE", "STATE")
	for _, q := range queues {
		t.row(q.Name, q.Ready, q.Delayed, q.Unacked, q.Consumers, size(q.Bytes), pauseState(q.Paused))
	}
	return t.String()
}

func pauseState(paused bool) string {
	if paused {
		return "paused"
	}
	return "active"
}

func queueShowCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "show QUEUE",
		Short: "Show a queue's counts and the settings in force, or one of its keys",
		Example: `  sluice queue show jobs
  sluice queue show orders --key shop-7`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if key != "" {
				return show(cmd, get(queuePath(args[0])+"/keys?key="+url.QueryEscape(key)), keyText)
			}
			return show(cmd, get(queuePath(args[0])), queueText)
		},
	}
	narrowingFlag(cmd.Flags(), &key, "key", "show what this `KEY` holds, and what holds it back")
	return cmd
}

func queueText(q admin.QueueInfo) string {
	t := newTable("name", q.Name)
	t.row("kind", q.Kind)
	t.row("state", pauseState(q.Paused))
	for _, key := range q.PausedKeys {
		t.row("paused key", string(key))
	}
	t.row("ready", q.Ready)
	t.row("delayed", q.Delayed)
	t.row("unacked", q.Unacked)
	t.row("kept", q.Kept)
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

func keyText(k admin.KeyInfo) string {
	t := newTable("queue", k.Queue)
	t.row("key", k.Key)
	t.row("state", pauseState(k.Paused))
	t.row("ready", k.Ready)
	t.row("delayed", k.Delayed)
	t.row("unacked", k.Unacked)
	t.row("size", size(k.Bytes))
	if k.Limit > 0 {
		t.row("key_limit", size(k.Limit))
	}
	t.rowIfSet("oldest", instant(k.Oldest))
	for _, e := range k.Elsewhere {
		t.row("elsewhere", fmt.Sprintf("%s in %s", messages(e.Messages), e.Queue))
	}
	for _, b := range k.HeldBack {
		barrierRows(t, client.Barrier(b))
	}
	return t.String()
}

// noteElsewhere names the other queues in which a command for a key has to be repeated. The command has
// succeeded, so a failure to find them is no error.
func noteElsewhere(cmd *cobra.Command, queue, key string, matters func(admin.KeyElsewhere) bool) {
	answer, err := get(queuePath(queue) + "/keys?key=" + url.QueryEscape(key)).send(cmd)
	if err != nil {
		return
	}
	info, _ := decodeAnswer[admin.KeyInfo](answer)
	for _, e := range info.Elsewhere {
		if matters(e) {
			fmt.Fprintln(os.Stderr, printable(fmt.Sprintf("sluice: this does not reach %s, where the key has %s; `%s` does",
				e.Queue, messages(e.Messages), explain.KeyCommand("queue "+cmd.Name(), e.Queue, key))))
		}
	}
}
