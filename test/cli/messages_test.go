package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestChosenMessagesAreFoundPurgedMovedAndReplayed(t *testing.T) {
	n := oneNode(t)
	sluice := func(line string) string { return n.Sluice(strings.Fields(line)...) }
	sluice("queue set jobs --keep-acked 1h")
	sluice("publish jobs first --key ann --header region=eu")
	sluice("publish jobs bulk --key bob --count 2100")
	id := fmt.Sprint(decode[[]client.PeekedMessage](t, n.Sluice("queue", "peek", "jobs", "--where", "region = 'eu'", "--json"))[0].ID)
	equal(t, len(decode[[]client.PeekedMessage](t, sluice("queue peek jobs --key bob --count 5000 --json"))), 2100)
	equal(t, strings.Count(sluice("queue peek jobs --count 2000"), "\n"), 2001)
	equal(t, sluice("queue peek jobs --key nobody --json"), "[]\n")

	for line, says := range map[string]string{
		"queue purge jobs --force --key=":        "empty",
		"queue purge jobs -f --key ann --key bo": "twice",
		"queue pause jobs --key=":                "empty",
		"queue move jobs":                        "--to is missing",
		"queue replay jobs":                      "--since",
	} {
		exits(t, n.Command(strings.Fields(line)...), 2, says)
	}
	exits(t, n.Command("queue", "purge", "jobs", "--force", "--where", "region = = 1"), 1, "at byte 9")
	exits(t, n.Command("queue", "purge", "jobs", "--key", "bob"), 1, "2100 messages", "--force")
	contains(t, sluice("queue purge jobs --dry-run"), "would purge 2101 messages")
	contains(t, sluice("queue move jobs --to slow --key bob --count 100"), "moved 100 messages from jobs to slow")
	for line, says := range map[string]string{
		"queue move jobs --to sloe --dry-run":   `--to makes a new queue: there is no queue "sloe"; did you mean "slow"?`,
		"queue redrive slow --origin jbos":      `did you mean "jobs"?`,
		"queue peek slow --origin jbos":         `did you mean "jobs"?`,
		"connection list --queue jbos":          `did you mean "jobs"?`,
		"publish once x --dedup-id 1 --count 3": "known already for 2 messages",
	} {
		contains(t, n.Command(strings.Fields(line)...).Run(t).Stderr, says)
	}
	contains(t, sluice("queue redrive slow"), "moved 0 messages", "100 published here directly", "sluice queue move slow")
	equal(t, decode[struct{ Purged int }](t, sluice("queue purge jobs --key bob --force --json")).Purged, 2000)
	exits(t, n.Command("queue", "purge", "slow", "--id", id), 1, "not in slow but in jobs")

	sluice("queue pause jobs --key ann")
	contains(t, sluice("queue show jobs"), "paused key  ann")
	contains(t, sluice("queue show jobs --key ann"), "its key is paused")
	contains(t, sluice("message show "+id), "jobs", "region=eu", "sluice queue resume jobs --key ann")
	sluice("queue resume jobs --key ann")
	equal(t, sluice("consume jobs --count 1"), "first\n")
	contains(t, sluice("message show "+id), "acked by")
	contains(t, sluice("usage"), "keep_acked holds")
	contains(t, sluice("queue replay jobs --since 1h"), "replayed 1 message")
	equal(t, sluice("consume jobs --count 1"), "first\n")

	operation := decode[[]struct{ Operation string }](t, sluice("operation list --json"))[0].Operation
	contains(t, sluice("operation cancel "+operation), "replay", "done")
	contains(t, sluice("audit --since 1h"), "replay", "key=bob", "keep_acked")
	equal(t, decode[[]client.AuditRecord](t, sluice("audit --json"))[0].Action, "replay")
	withInput(n.Command("apply", "-", "--force"), "schedules: {nightly: {cron: '0 2 * * *', queue: reports}}").Output(t)
	contains(t, sluice("schedule list"), "nightly", "0 2 * * * UTC", "reports")
}

func TestAHeldMessageIsReportedAndItsHolderClosed(t *testing.T) {
	n := oneNode(t)
	const hostile = "a\x1b[2J\u009b\u202e\nb"
	c, err := client.Dial(t.Context(), n.Addr(), client.Name(hostile))
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	number, err := c.Publish(t.Context(), "jobs", []byte(hostile), client.Key(hostile), client.Header("h", hostile))
	testkit.Must(t, err)
	id := fmt.Sprint(number)
	go func() {
		_ = c.Consume(t.Context(), "jobs", func(context.Context, *client.Message) error { <-t.Context().Done(); return nil })
	}()
	awaitCounts(t, n, "jobs", func(q queueCounts) bool { return q.Unacked == 1 })

	contains(t, n.Sluice("queue", "purge", "jobs", "--force"), "purged 0 messages", "1 matched", "1 held by consumers", "sluice connection list --queue jobs")
	exits(t, n.Command("queue", "move", "jobs", "--to", "other", "--id", id), 1, "a consumer holds it")
	n.Sluice("queue", "pause", "jobs", "--key", hostile)
	for _, line := range []string{"queue peek jobs", "queue show jobs", "message show " + id, "connection list", "audit"} {
		for _, format := range []string{"--json=false", "--json"} {
			if out := n.Sluice(append(strings.Fields(line), format)...); strings.ContainsAny(out, "\x1b\u009b\u202e") || strings.Contains(out, "\nb\n") || !strings.Contains(out, `\u202e\nb`) {
				t.Errorf("sluice %s %s prints %q", line, format, out)
			}
		}
	}
	equal(t, decode[[]client.PeekedMessage](t, n.Sluice("queue", "peek", "jobs", "--json"))[0].Body, hostile)

	holder := decode[client.ConnectionList](t, n.Sluice("connection", "list", "--queue", "jobs", "--json")).Connections[0]
	contains(t, n.Sluice("connection", "close", holder.ID), "held 1 message")
	awaitCounts(t, n, "jobs", func(q queueCounts) bool { return q.Ready == 1 })
}
