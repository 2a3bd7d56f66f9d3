package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

// changeCall is a method of the client, such as Purge.
type changeCall func(*client.Client, context.Context, string, client.Filter, ...client.ChangeOption) (client.Result, error)

// change is a purge, a redrive, a move or a replay.
type change struct {
	// verb is the command's name, and past what was then done.
	verb, past string
	call       changeCall
	// destroys has it ask first even without a terminal, and for a single message.
	destroys bool

	filter        client.Filter
	queue, to     string
	force, dryRun bool
}

func queuePurgeCommand() *cobra.Command {
	ch := &change{verb: "purge", past: "purged", call: (*client.Client).Purge, destroys: true}
	cmd := ch.command(&cobra.Command{
		Use:   "purge QUEUE",
		Short: "Delete a queue's messages, or those that a filter chooses",
		Long: `Delete a queue's messages, or those that a filter chooses. Those that consumers hold stay, and
are reported. It says how many match, and asks first.`,
		Example: `  sluice queue purge reminders --id 4711
  sluice queue purge orders --key shop-7 --dry-run
  sluice queue purge jobs.dead --force`,
	})
	sinceFlag(cmd.Flags(), &ch.filter)
	return cmd
}

func queueRedriveCommand() *cobra.Command {
	ch := &change{verb: "redrive", past: "redriven", call: (*client.Client).Redrive}
	cmd := ch.command(&cobra.Command{
		Use:   "redrive DEAD-LETTER-QUEUE",
		Short: "Move dead letters back to the queues they came from",
		Example: `  sluice queue redrive jobs.dead
  sluice queue redrive ActiveMQ.DLQ --origin payments --where "region = 'eu'"`,
	})
	ch.expiredFlag(cmd)
	return cmd
}

func queueMoveCommand() *cobra.Command {
	ch := &change{verb: "move", past: "moved"}
	ch.call = func(c *client.Client, ctx context.Context, queue string, f client.Filter, options ...client.ChangeOption) (client.Result, error) {
		return c.Move(ctx, queue, ch.to, f, options...)
	}
	cmd := ch.command(&cobra.Command{
		Use:     "move QUEUE",
		Short:   "Move messages to another queue",
		Example: "  sluice queue move orders --to orders.slow --key shop-7",
		PreRunE: func(*cobra.Command, []string) error {
			if ch.to == "" {
				return misuse("--to is missing; name the queue to move them to")
			}
			return nil
		},
	})
	narrowingFlag(cmd.Flags(), &ch.to, "to", "the `QUEUE` to move them to")
	ch.expiredFlag(cmd)
	return cmd
}

func queueReplayCommand() *cobra.Command {
	ch := &change{verb: "replay", past: "replayed", call: (*client.Client).Replay}
	cmd := ch.command(&cobra.Command{
		Use:   "replay QUEUE",
		Short: "Deliver acked messages again, from those that keep_acked holds",
		Example: `  sluice queue replay webhooks --since 24h --key shop-7
  sluice queue replay webhooks --id 4711`,
		PreRunE: func(*cobra.Command, []string) error {
			if ch.choosesAll() {
				return misuse("say which messages to replay, as with --since 24h or --id ID")
			}
			return nil
		},
	})
	sinceFlag(cmd.Flags(), &ch.filter)
	ch.expiredFlag(cmd)
	return cmd
}

func (ch *change) command(cmd *cobra.Command) *cobra.Command {
	filterFlags(cmd.Flags(), &ch.filter, 0)
	cmd.Flags().BoolVarP(&ch.force, "force", "f", false, "do not ask first")
	cmd.Flags().BoolVar(&ch.dryRun, "dry-run", false, "count what matches and change nothing")
	cmd.RunE = ch.run
	return cmd
}

func (ch *change) expiredFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&ch.filter.Expired, "expired", false, "also those whose time to live has ended")
}

func (ch *change) choosesAll() bool {
	return ch.filter == client.Filter{Expired: ch.filter.Expired, All: ch.filter.All}
}

func (ch *change) run(cmd *cobra.Command, args []string) error {
	ch.queue, ch.filter.All = args[0], ch.choosesAll()
	c, err := dial(cmd.Context(), cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	noteMissing(cmd, c, "--to makes a new queue", ch.to)
	result, err := ch.decide(cmd, c)
	if err != nil {
		return err
	}
	if result.Matched == 0 {
		noteMissing(cmd, c, "check --origin", ch.filter.Origin)
	}
	if err := report(cmd, ch.document(result), ch.text(result)); err != nil {
		return err
	}
	if ch.destroys && ch.filter.Key != "" {
		noteElsewhere(cmd, ch.queue, ch.filter.Key, func(e admin.KeyElsewhere) bool { return e.Messages > 0 })
	}
	if ch.filter.ID != "" && result.Done+result.Forgotten == 0 {
		return fmt.Errorf("message %s is not %s: %s", printable(ch.filter.ID), ch.past, printable(ch.whyNot(cmd.Context(), c, result)))
	}
	return nil
}

// decide counts first where it has to ask, and then makes the change.
func (ch *change) decide(cmd *cobra.Command, c *client.Client) (client.Result, error) {
	asks := !ch.force && (ch.destroys || isTerminal(os.Stdin) && ch.filter.ID == "")
	if !asks && !ch.dryRun {
		return ch.perform(interruptible(cmd), c)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), requestTimeout)
	defer cancel()
	counted, err := ch.call(c, ctx, ch.queue, ch.filter, client.DryRun())
	amount := messages(counted.Done)
	switch {
	case ch.dryRun:
		return counted, err
	case errors.Is(err, client.ErrBadRequest) && ch.filter == client.Filter{All: true} && ch.to == "":
		amount = "all messages" // a node of the first release cannot count them
	case err != nil:
		return counted, err
	case counted.Done+counted.Forgotten == 0:
		counted.State = "done"
		return counted, nil
	case counted.Forgotten > 0:
		amount += fmt.Sprintf(" and %d acked", counted.Forgotten)
	}
	if err := confirm(printable(fmt.Sprintf("This will %s %s %s. Go on?", ch.verb, amount, ch.where()))); err != nil {
		return client.Result{}, err
	}
	return ch.perform(interruptible(cmd), c)
}

func (ch *change) perform(ctx context.Context, c *client.Client) (client.Result, error) {
	result, err := ch.call(c, ctx, ch.queue, ch.filter, client.OnProgress(func(r client.Result) {
		fmt.Fprintf(os.Stderr, "sluice: operation %s has looked at %d of about %d messages, and %s %d\n", r.Operation, r.Examined, r.Total, ch.past, r.Done)
	}))
	if err == nil || result.Operation == "" || ctx.Err() == nil && !errors.Is(err, client.ErrOutcomeUnknown) {
		return result, err
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	begun := ""
	if result.State == "" {
		begun = ", if it has begun"
	}
	return result, fmt.Errorf("%w\nThe %s goes on in the cluster%s. `sluice operation list` shows it, and `sluice operation cancel %s` stops it",
		err, ch.verb, begun, result.Operation)
}

func (ch *change) where() string {
	if ch.to != "" {
		return fmt.Sprintf("from %s to %s", ch.queue, ch.to)
	}
	return "from " + ch.queue
}

// document has the count under the verb's own word too, as the HTTP API has.
func (ch *change) document(r client.Result) map[string]any {
	document := map[string]any{
		ch.past: r.Done, "action": ch.verb, "queue": ch.queue, "state": r.State, "examined": r.Examined, "total": r.Total,
		"matched": r.Matched, "done": r.Done, "held": r.Held, "expired": r.Expired, "direct": r.Direct, "forgotten": r.Forgotten,
	}
	for name, text := range map[string]string{"operation": r.Operation, "to": ch.to} {
		if text != "" {
			document[name] = text
		}
	}
	return document
}

func (ch *change) text(r client.Result) string {
	var text strings.Builder
	line := func(count int64, format string, args ...any) {
		if count > 0 {
			fmt.Fprintln(&text, printable(fmt.Sprintf("%d %s", count, fmt.Sprintf(format, args...))))
		}
	}
	did := fmt.Sprintf("%s %s %s", ch.past, messages(r.Done), ch.where())
	switch {
	case ch.dryRun:
		did = fmt.Sprintf("would %s %s %s", ch.verb, messages(r.Done), ch.where())
	case ch.verb == "redrive":
		did = fmt.Sprintf("moved %s back %s", messages(r.Done), ch.where())
	}
	fmt.Fprintf(&text, "%s; %d matched\n", printable(did), r.Matched)
	line(r.Forgotten, "acked and kept by keep_acked, and part of the purge too")
	line(r.Held, "held by consumers, and left; run this again once they are settled, or close a holder that `sluice connection list --queue %s` names",
		shellescape.Quote(ch.queue))
	line(r.Expired, "expired, and left; add --expired to bring those back too")
	line(r.Direct, "published here directly, with no origin, and left; `%s` moves those", explain.Command("queue move", ch.queue, "--to", "QUEUE"))
	return text.String()
}

// whyNot explains a change by id that did nothing.
func (ch *change) whyNot(ctx context.Context, c *client.Client, r client.Result) string {
	if r.Direct > 0 {
		return "it was published here directly, so it has no origin to go back to"
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := c.Message(ctx, ch.filter.ID)
	if err != nil && r.Held > 0 {
		return "a consumer holds it"
	} else if err != nil {
		return err.Error()
	}
	for _, m := range found {
		switch {
		case m.Queue != ch.queue:
		case m.State == client.StateUnacked:
			return "a consumer holds it: " + m.Holder
		default:
			return fmt.Sprintf("it is %s, and this %s with this filter does not choose it", m.State, ch.verb)
		}
	}
	return fmt.Sprintf("it is not in %s but in %s", ch.queue, found[0].Queue)
}
