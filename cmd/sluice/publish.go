package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
)

// maxUnconfirmed bounds the confirms being waited for; the client's window bounds their bytes.
const maxUnconfirmed = 4096

type publishFlags struct {
	count                       int64
	lines, nonPersistent, topic bool
	key, dedupID, whenFull      string
	headers                     []string
	priority                    int
	delay, ttl, fullTimeout     time.Duration
	at                          time.Time
}

func publishCommand() *cobra.Command {
	var f publishFlags
	cmd := &cobra.Command{
		Use:   "publish QUEUE [BODY]",
		Short: "Publish messages",
		Long: `Publish BODY or, without one, standard input: whole, or a message a line with --lines.

It exits 0 only when every message is confirmed, and 3 if a limit or a quota refused one.
While one blocks it, it says which on standard error.`,
		Example: `  sluice publish emails hello
  sluice publish notify --key shop-7 --header kind=refund --delay 5m < event.json
  sluice publish reports run --at 2027-01-05T09:00:00Z
  seq 1000 | sluice publish jobs --lines --when-full fail`,
		Args:              operands,
		ValidArgsFunction: completeQueue,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	intFlag(flags, &f.count, "count", 1, 1, unbounded, "publish each message this many times")
	flags.BoolVar(&f.lines, "lines", false, "publish each line of standard input as a message")
	flags.StringVar(&f.key, "key", "", "the messages' key, such as a merchant or a tenant")
	flags.StringArrayVar(&f.headers, "header", nil, "a header, as `NAME=VALUE`; may be repeated")
	intFlag(flags, &f.priority, "priority", message.DefaultPriority, 0, 9, "0 to 9, highest first")
	durationFlag(flags, &f.delay, "delay", 0, 0, "deliver no sooner than this")
	instantFlag(flags, &f.at, "at", "deliver no sooner than this time, such as 2027-01-05T09:00:00Z")
	durationFlag(flags, &f.ttl, "ttl", 0, 0, "expire if not delivered in this time")
	flags.StringVar(&f.dedupID, "dedup-id", "", "store only the first message with this `id` within the queue's dedup window")
	flags.BoolVar(&f.nonPersistent, "non-persistent", false, "charge the temp limit instead of the store")
	flags.BoolVar(&f.topic, "topic", false, "QUEUE is a topic")
	flags.Var(choice(func(chosen string) { f.whenFull = chosen }, "", "block", "fail"), "when-full",
		"what to do when a limit or a quota has no room (default the queue's policy)")
	durationFlag(flags, &f.fullTimeout, "full-timeout", 0, 0, "block this long, then fail")
	return cmd
}

func (f *publishFlags) run(cmd *cobra.Command, args []string) error {
	to := args[0]
	if err := destination.Name(to).Check(); err != nil {
		return usageError{err}
	}
	if f.lines && len(args) > 1 {
		return misuse("--lines reads standard input, so it takes no BODY")
	}
	if err := f.checkAt(cmd); err != nil {
		return err
	}
	options, err := f.options()
	if err != nil {
		return err
	}
	c, err := dial(cmd.Context(), cmd, client.OnBlocked(blockedNotice()))
	if err != nil {
		return err
	}
	defer c.Close()

	// The first refusal stops the sending, but what is already on its way is still counted.
	sending, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	bodies, confirms := make(chan []byte), make(chan *client.Confirm, maxUnconfirmed)
	go func() {
		defer close(bodies)
		if err := f.read(args[1:], bodies); err != nil {
			stop(err)
		}
	}()
	go func() {
		defer close(confirms)
		stop(f.send(sending, bodies, func(body []byte) error {
			confirm, err := c.PublishAsync(sending, to, body, options...)
			if err == nil {
				confirms <- confirm
			}
			return err
		}))
	}()

	var result struct {
		Published  int64  `json:"published"`
		LastID     uint64 `json:"last_id,omitempty"`
		Duplicates int64  `json:"duplicates,omitempty"`
	}
	var refusal error
	for confirm := range confirms {
		if id, err := confirm.Wait(cmd.Context()); err == nil {
			result.Published, result.LastID = result.Published+1, id
			if confirm.Duplicate() {
				result.Duplicates++
			}
		} else if refusal == nil {
			refusal = err
			stop(err)
		}
	}
	if cause := context.Cause(sending); refusal == nil && !errors.Is(cause, context.Canceled) {
		refusal = cause
	}
	if refusal != nil {
		return fmt.Errorf("%w (%s published)", refusal, messages(result.Published))
	}
	if result.Duplicates > 0 {
		fmt.Fprintf(os.Stderr, "sluice: the dedup id was known already for %s, and only the first with that id is stored\n", messages(result.Duplicates))
	}
	return report(cmd, result, fmt.Sprintf("published %s to %s", messages(result.Published), to))
}

// checkAt only remarks on a time that has passed: a script that runs late still wants its message delivered.
func (f *publishFlags) checkAt(cmd *cobra.Command) error {
	if !cmd.Flag("at").Changed {
		return nil
	}
	if cmd.Flag("delay").Changed {
		return misuse("--at and --delay both say when to deliver; give one of them")
	}
	now := time.Now()
	if err := (&message.Message{TTL: f.ttl}).CheckDue(f.at, now); err != nil {
		return usageError{err}
	}
	if f.at.Before(now) {
		fmt.Fprintf(os.Stderr, "sluice: %s has passed, so nothing is held back\n", f.at.Format(time.RFC3339))
	}
	return nil
}

func (f *publishFlags) options() ([]client.PublishOption, error) {
	options := []client.PublishOption{
		client.Key(f.key), client.DedupID(f.dedupID), client.Priority(f.priority), client.Delay(f.delay), client.At(f.at), client.TTL(f.ttl),
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			return nil, misuse("--header %q is not a name and a value; write NAME=VALUE", header)
		}
		options = append(options, client.Header(name, value))
	}
	if f.nonPersistent {
		options = append(options, client.NonPersistent())
	}
	if f.topic {
		options = append(options, client.Topic())
	}
	if f.fullTimeout > 0 {
		options = append(options, client.FullTimeout(f.fullTimeout))
	}
	switch f.whenFull {
	case "block":
		options = append(options, client.BlockWhenFull())
	case "fail":
		options = append(options, client.FailWhenFull())
	}
	return options, nil
}

// read yields the BODY operand, if there is one, or what standard input holds.
func (f *publishFlags) read(operand []string, bodies chan<- []byte) error {
	switch {
	case len(operand) > 0:
		bodies <- []byte(operand[0])
		return nil
	case !f.lines:
		body, err := readFile("-", maxMessageSize)
		if err == nil {
			bodies <- body
		}
		return err
	}
	return readLines(os.Stdin, func(line []byte) { bodies <- line })
}

// send publishes each body --count times, until there are no more or ctx ends.
func (f *publishFlags) send(ctx context.Context, bodies <-chan []byte, publish func([]byte) error) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case body, more := <-bodies:
			if !more {
				return nil
			}
			for i := int64(0); i < f.count && ctx.Err() == nil; i++ {
				if err := publish(body); err != nil {
					return err
				}
			}
		}
	}
}

// blockedNotice names the limit that holds the producer. A quota blocks it again after every
// message, so it speaks only when the limit is another.
func blockedNotice() func(string, *client.Error) {
	var mu sync.Mutex
	var last client.Error
	return func(_ string, cause *client.Error) {
		mu.Lock()
		defer mu.Unlock()
		if cause.Code != last.Code || cause.Limit != last.Limit {
			last = *cause
			fmt.Fprintf(os.Stderr, "sluice: blocked (%s): %s\n", cause.Code, printable(cause.Message))
		}
	}
}
