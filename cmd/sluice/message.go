package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
)

const (
	defaultPeek = 10
	// previewRunes is how much of a body fits in a table.
	previewRunes = 60
)

func queuePeekCommand() *cobra.Command {
	var filter client.Filter
	cmd := &cobra.Command{
		Use:   "peek QUEUE",
		Short: "Show a queue's messages without taking them",
		Long: `Show a queue's messages without taking them: the ready ones key by key, then the delayed and the
unacked. Acked ones, which keep_acked holds, are shown with --state acked or --id.`,
		Example: `  sluice queue peek jobs.dead
  sluice queue peek orders --key shop-7 --where "amount > 100"
  sluice queue peek jobs --count 100000 --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := dialToLook(cmd.Context(), cmd)
			if err != nil {
				return err
			}
			defer c.Close()
			l := listing[client.PeekedMessage]{
				headings: []any{"ID", "STATE", "KEY", "PRIORITY", "ATTEMPTS", "ORIGIN", "HOLDER", "REASON", "BODY"},
				cells:    peekCells, none: "No message matches.",
			}
			if filter == (client.Filter{Count: filter.Count}) {
				l.none = "The queue is empty."
			}
			shown, err := l.print(cmd, c.Peek(cmd.Context(), args[0], filter))
			if err == nil && shown == defaultPeek && !cmd.Flag("count").Changed && !wantsJSON(cmd) {
				fmt.Fprintf(os.Stderr, "sluice: these are the first %d; --count shows more\n", shown)
			}
			if err == nil && shown == 0 {
				noteMissing(cmd, c, "check --origin", filter.Origin)
			}
			return err
		},
	}
	filterFlags(cmd.Flags(), &filter, defaultPeek)
	sinceFlag(cmd.Flags(), &filter)
	return cmd
}

func peekCells(m client.PeekedMessage) []any {
	body := preview(bodyText(&m))
	if m.JMS != nil {
		body += "  [" + preview(m.JMS.ID)
		if len(m.JMS.Properties) > 0 {
			body += " " + preview(pairs(m.JMS.Properties))
		}
		body += "]"
	}
	return []any{m.ID, messageState(&m), preview(m.Key), m.Priority, m.Attempts, m.Origin, preview(cmp.Or(m.Holder, m.AckedBy)), preview(m.Reason), body}
}

func messageState(m *client.PeekedMessage) string {
	if m.Dead {
		return m.State + ",dead"
	}
	return m.State
}

func bodyText(m *client.PeekedMessage) string {
	switch {
	case m.JMS != nil && m.JMS.Map != nil:
		return "{" + pairs(m.JMS.Map) + "}"
	case m.Binary != nil:
		return "(" + size(int64(m.Size)) + " of binary)"
	}
	return m.Body
}

func preview(text string) string {
	if start := fmt.Sprintf("%.*s", previewRunes, text); start != text {
		return start + "..."
	}
	return text
}

// pairs lists a map as NAME=VALUE, by name.
func pairs[V any](values map[string]V) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, fmt.Sprintf("%s=%v", name, values[name]))
	}
	return strings.Join(all, " ")
}

// instant is empty for the zero time.
func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func messageCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "message",
		Short:   "Find a single message",
		Example: "  sluice message show 4711",
	}, &cobra.Command{
		Use:   "show ID",
		Short: "Say where a message is, and why",
		Long: `Say where a message is, and what holds it back. ID is the number that a publish answers with, or
a JMSMessageID. An acked message is found only in a queue with keep_acked.`,
		Example: `  sluice message show 4711
  sluice message show ID:shop-41207-1700000000000-1:1:1:1:7 --json`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return misuse("ID is empty; give the number that a publish answers with, or a JMSMessageID")
			}
			return show(cmd, get("/v1/messages/"+url.PathEscape(args[0])), func(found []client.FoundMessage) string {
				copies := make([]string, len(found))
				for i := range found {
					copies[i] = messageText(&found[i])
				}
				return strings.Join(copies, "\n")
			})
		},
	})
}

func messageText(m *client.FoundMessage) string {
	t := newTable("id", m.ID)
	t.row("queue", m.Queue)
	t.row("state", messageState(&m.PeekedMessage))
	t.rowIfSet("key", m.Key)
	t.row("priority", m.Priority)
	t.row("published", instant(m.Published))
	t.rowIfSet("due", instant(m.Due))
	t.rowIfSet("expires", instant(m.Expires))
	t.rowIfSet("holder", m.Holder)
	t.rowIfSet("held since", instant(m.Leased))
	t.row("failed attempts", m.Attempts)
	t.rowIfSet("origin", m.Origin)
	t.rowIfSet("last reason", m.Reason)
	t.rowIfSet("acked", instant(m.Acked))
	t.rowIfSet("acked by", m.AckedBy)
	t.rowIfSet("headers", pairs(m.Headers))
	if m.JMS != nil {
		t.row("JMS id", m.JMS.ID)
		t.row("JMS form", m.JMS.Form)
		t.rowIfSet("JMS properties", pairs(m.JMS.Properties))
	}
	t.row("size", size(int64(m.Size)))
	t.row("body", bodyText(&m.PeekedMessage))
	for _, b := range m.HeldBack {
		barrierRows(t, b)
	}
	return t.String()
}

func barrierRows(t *table, b client.Barrier) {
	if !b.Until.IsZero() {
		b.Message += ", until " + instant(b.Until)
	}
	t.row("held back", b.Message)
	t.rowIfSet("  remedy", b.Command)
}
