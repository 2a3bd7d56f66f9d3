package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
)

type consumeFlags struct {
	count, prefetch, concurrency int
	idle                         time.Duration
	topic                        bool
	durable                      string
	exec                         execFlags
}

func consumeCommand() *cobra.Command {
	var f consumeFlags
	cmd := &cobra.Command{
		Use:   "consume QUEUE",
		Short: "Print messages, or run a command for each",
		Long: `Print each message's body and a newline, then ack it. It waits for its acks before it exits.

With --exec it runs "sh -c CMD" instead, with the body on standard input and SLUICE_MESSAGE_ID,
SLUICE_MESSAGE_QUEUE, SLUICE_MESSAGE_KEY and SLUICE_MESSAGE_ATTEMPT in the environment. The header
trace-id is SLUICE_MESSAGE_HEADER_TRACE_ID, and $SLUICE_MESSAGE_HEADERS_FILE has them all as JSON.

Exit status 0 acks the message, 65 dead-letters it at once, and 75 snoozes it. Any other is a failed
attempt, and consuming goes on. The end of standard error is kept as the reason.`,
		Example: `  sluice consume emails --count 1
  sluice consume jobs --concurrency 8 --exec './resize.sh' --idle 30s
  sluice consume 'prices.>' --topic --durable audit --json`,
		Args:              operands,
		ValidArgsFunction: completeQueue,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	intFlag(flags, &f.count, "count", 0, 1, unbounded, "exit after this many are acked")
	durationFlag(flags, &f.idle, "idle", 0, minDuration, "exit after this long with nothing to do")
	intFlag(flags, &f.prefetch, "prefetch", 0, 0, unbounded, "most messages sent ahead; 0 pulls (default the queue's policy)")
	intFlag(flags, &f.concurrency, "concurrency", 1, 1, maxWorkers, "how many messages to handle at once")
	flags.BoolVar(&f.topic, "topic", false, "QUEUE is a topic or a pattern of topics")
	flags.StringVar(&f.durable, "durable", "", "`name` of a topic subscription that outlives this command; implies --topic")
	f.exec.add(flags)
	return cmd
}

func (f *consumeFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.exec.check(cmd.Flags()); err != nil {
		return err
	}
	c, err := dial(cmd.Context(), cmd)
	if err != nil {
		return err
	}
	defer c.Close()

	ctx, stop := context.WithCancel(interruptible(cmd))
	defer stop()
	idle := idleTimer{limit: f.idle, expire: stop}
	out := printer{json: wantsJSON(cmd), terminal: isTerminal(os.Stdout)}
	options := append(f.options(cmd), client.OnReady(func() { idle.add(0) }))

	err = c.Consume(ctx, args[0], func(_ context.Context, m *client.Message) error {
		idle.add(1)
		defer idle.add(-1)
		if f.exec.command != "" {
			return f.exec.handle(m)
		}
		if !out.print(m) {
			stop()
			return client.Snooze(0) // the message is not at fault
		}
		return nil
	}, options...)
	return errors.Join(err, out.err)
}

func (f *consumeFlags) options(cmd *cobra.Command) []client.ConsumeOption {
	options := []client.ConsumeOption{client.Concurrency(f.concurrency), client.MaxMessages(f.count)}
	if cmd.Flag("prefetch").Changed {
		options = append(options, client.Prefetch(f.prefetch))
	}
	if f.topic {
		options = append(options, client.Topic())
	}
	if f.durable != "" {
		options = append(options, client.Durable(f.durable))
	}
	return options
}

// printer writes whole messages to standard output, from any number of handlers.
type printer struct {
	json, terminal bool

	mu  sync.Mutex
	err error
}

func (p *printer) print(m *client.Message) (ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
	case p.json:
		p.err = json.NewEncoder(os.Stdout).Encode(documentOf(m))
	case p.terminal:
		_, p.err = fmt.Println(printableLines(string(m.Body)))
	default:
		_, p.err = os.Stdout.Write(append(slices.Clip(m.Body), '\n'))
	}
	return p.err == nil
}

// messageDocument has a Body if that is UTF-8, and otherwise a BodyBase64.
type messageDocument struct {
	ID         uint64            `json:"id"`
	Queue      string            `json:"queue"`
	Key        string            `json:"key,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
	Attempt    int               `json:"attempt"`
	Body       *string           `json:"body,omitempty"`
	BodyBase64 []byte            `json:"body_base64,omitempty"`
}

func documentOf(m *client.Message) messageDocument {
	document := messageDocument{ID: m.ID, Queue: m.Queue, Key: m.Key, Headers: m.Headers, Attempt: m.Attempt}
	if utf8.Valid(m.Body) {
		document.Body = new(string(m.Body))
	} else {
		document.BodyBase64 = m.Body
	}
	return document
}

// idleTimer calls expire once no handler has run for limit, unless that is 0.
type idleTimer struct {
	limit  time.Duration
	expire func()

	mu      sync.Mutex
	running int
	timer   *time.Timer
}

// add counts handlers in and out. Its first call starts the clock.
func (t *idleTimer) add(handlers int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		t.timer.Stop()
	}
	if t.running += handlers; t.running == 0 && t.limit > 0 {
		t.timer = time.AfterFunc(t.limit, t.expire)
	}
}
