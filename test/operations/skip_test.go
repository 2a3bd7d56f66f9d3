package operations

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const panicOnPoison = `{"panic_on": "poison"}`

// flawed is a cluster whose Apply panics where a plan says.
type flawed struct {
	*proc.Cluster
	t             *testing.T
	program, plan string
}

func startFlawed(t *testing.T, size int) *flawed {
	f := &flawed{Cluster: proc.New(t, size), t: t, program: proc.Tagged(t, "faults"), plan: filepath.Join(t.TempDir(), "plan")}
	for _, n := range f.Nodes {
		n.Program, n.Env = f.program, []string{"SLUICE_FAULTS=" + f.plan}
	}
	f.Start()
	return f
}

func (f *flawed) inject(plan string) {
	testkit.Must(f.t, os.WriteFile(f.plan+".new", []byte(plan), 0o600))
	testkit.Must(f.t, os.Rename(f.plan+".new", f.plan))
}

// awaitPanic requires that a node stops with these words, and returns the entry that it names.
func (f *flawed) awaitPanic(n *proc.Node, words ...string) int {
	f.t.Helper()
	result := n.Wait()
	named := regexp.MustCompile(`applying entry (\d+) of the log panicked`).FindStringSubmatch(result.Stderr)
	if result.Status != 1 || named == nil {
		f.t.Fatalf("%s ended with status %d, and named no entry", n.Name, result.Status)
	}
	wantWords(f.t, result.Stderr, words...)
	if _, err := os.Stat(filepath.Join(n.Dir, "set-aside")); err == nil {
		f.t.Errorf("%s took the panic for damage", n.Name)
	}
	index, err := strconv.Atoi(named[1])
	testkit.Must(f.t, err)
	return index
}

func (f *flawed) skipping(n *proc.Node, indexes ...int) proc.Command {
	command := proc.Command{Program: n.Program, Env: n.Env, Args: []string{"cluster", "recover", "--data", n.Dir}}
	for _, index := range indexes {
		command.Args = append(command.Args, "--skip-entry", strconv.Itoa(index))
	}
	return command
}

// skip answers yes, and requires that these words came before the question.
func (f *flawed) skip(n *proc.Node, indexes []int, words ...string) {
	f.t.Helper()
	command := f.skipping(n, indexes...)
	command.Stdin = strings.NewReader("y\n")
	result := command.Run(f.t)
	f.t.Log(result.Stderr)
	testkit.Equal(f.t, "the exit status", result.Status, 0)
	wantWords(f.t, result.Stderr, words...)
	n.Start()
	n.WaitReady()
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in:\n%s", word, text)
		}
	}
}

func wantBodies(t *testing.T, n *proc.Node, queue string, want ...string) {
	t.Helper()
	var held struct{ Ready, Unacked int }
	testkit.Must(t, n.Get("/v1/queues/"+queue, &held))
	got := strings.Fields(n.Sluice("consume", queue, "--count", fmt.Sprint(held.Ready+held.Unacked)))
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", queue, got, want)
	}
}

func TestAnEntryThatStopsEveryNodeIsNamedAndCanBeSkipped(t *testing.T) {
	t.Parallel()
	f := startFlawed(t, 3)
	f.Sluice("publish", "orders", "first")
	f.inject(panicOnPoison)
	survivor := f.Leader()
	sender := f.Command("publish", "orders", "poison").Start(t)
	culprit := f.awaitPanic(survivor, `1 publish to "orders"`, "injected into a command", "--skip-entry")
	sender.Kill()
	f.Kill()

	// Had any of the entry been stored, the nodes would now start after it.
	for _, n := range f.Nodes {
		n.Start()
	}
	testkit.Until(t, "a node stops again", func() bool { return slices.ContainsFunc(f.Nodes, stopped) })
	survivor = f.Nodes[slices.IndexFunc(f.Nodes, stopped)]
	testkit.Equal(t, "the entry after a restart", f.awaitPanic(survivor), culprit)
	f.Kill()

	fails(t, f.skipping(survivor, culprit-1), "not the culprit")
	fails(t, f.skipping(survivor, culprit+1000), "not in this node's log")
	fails(t, f.skipping(survivor, culprit), `1 publish to "orders"`, "nothing was changed")
	f.skip(survivor, []int{culprit}, fmt.Sprintf("Entry %d is skipped", culprit))
	for _, n := range f.Others(survivor) {
		n.Dir = t.TempDir()
	}
	f.Start()
	f.Sluice("publish", "orders", "second")
	awaitAlike(t, f.Nodes...)
	wantBodies(t, survivor, "orders", "first", "second")
}

func stopped(n *proc.Node) bool { return !n.Running() }

// Here the entry applies at first, and panics only when it is replayed, as it might under a new
// build. So what follows it was confirmed.
func TestWhatFollowsASkippedEntryRemovesNoMessageAndLosesNoneUnsaid(t *testing.T) {
	t.Parallel()
	f := startFlawed(t, 1)
	n, ctx := f.Nodes[0], t.Context()
	defer keepBusy(t, n)()
	f.Sluice("queue", "set", "small", "--store-limit", "100", "--when-full", "fail")
	c, err := client.Dial(ctx, n.Addr(), client.NoDiscovery())
	testkit.Must(t, err)
	var given []uint64
	publish := func(queue string, bodies ...string) {
		for _, body := range bodies {
			id, err := c.Publish(ctx, queue, []byte(body))
			testkit.Must(t, err)
			given = append(given, id)
		}
	}
	publish("orders", "poison", "a", "b")
	// Without the poison, the tag of this ack is that of a.
	testkit.Equal(t, "what is acked", f.Sluice("consume", "orders", "--count", "1"), "poison\n")
	publish("small", "acked")
	f.Sluice("consume", "small", "--count", "1")
	publish("small", "crowded-out")
	publish("input", "raw")
	testkit.Must(t, c.Consume(ctx, "input", func(ctx context.Context, m *client.Message) error {
		tx := c.Begin()
		tx.Ack(m)
		tx.Publish("orders", []byte("cooked"))
		return tx.Commit(ctx)
	}, client.ManualAck(), client.MaxMessages(1)))
	publish("orders", "more-poison", "c")
	publish("purged", "old")
	f.Sluice("queue", "purge", "purged", "--force")
	testkit.Must(t, c.Close())
	n.Kill()

	f.inject(panicOnPoison)
	n.Start()
	first := f.awaitPanic(n)
	refusal := f.skipping(n, first).Run(t).Stderr
	_, named, _ := strings.Cut(strings.TrimSpace(refusal), "add --skip-entry ")
	second, err := strconv.Atoi(named)
	if err != nil {
		t.Fatalf("the second culprit is not named in: %s", refusal)
	}
	f.skip(n, []int{first, second}, "2 acks", "1 ack in a transaction", `1 publish to "orders" in a transaction`,
		`1 request to purge "purged"`, "lost if they were confirmed:\n  1 publish to \"small\"\n")

	var peeked []struct{ ID uint64 }
	testkit.Must(t, n.Get("/v1/queues/orders/messages", &peeked))
	for _, m := range peeked {
		if slices.Contains(given, m.ID) {
			t.Errorf("id %d was given before", m.ID)
		}
	}
	awaitAlike(t, n)
	wantBodies(t, n, "orders", "a", "b", "c")
	wantBodies(t, n, "small", "acked")
	wantBodies(t, n, "input", "raw")
	wantBodies(t, n, "purged", "old")
}

// keepBusy keeps the node from the snapshot that it takes when idle, until stop.
func keepBusy(t *testing.T, n *proc.Node) (stop func()) {
	n.Sluice("quota", "set", "busy", "--rate", "1000/s")
	ctx, cancel := context.WithCancel(t.Context())
	c, err := client.Dial(ctx, n.Addr(), client.NoDiscovery())
	testkit.Must(t, err)
	go func() {
		for run := n.Process; run.Running() && testkit.Sleep(ctx, 100*time.Millisecond) == nil; {
			_, _ = c.TryAcquire(ctx, "busy", 1) // only its entry matters
		}
	}()
	return func() {
		cancel()
		c.Close()
	}
}

func TestAPanicFromStoredStateIsNotSkippedAndAMendedBuildLosesNothing(t *testing.T) {
	t.Parallel()
	f := startFlawed(t, 1)
	n := f.Nodes[0]
	f.Sluice("publish", "orders", "first")
	var replica struct{ Applied int }
	testkit.Must(t, n.Get("/v1/replica/hash", &replica))
	n.Kill()
	f.inject(fmt.Sprintf(`{"panic_from": %d}`, replica.Applied+1))
	n.Start()
	culprit := f.awaitPanic(n, "no client's request", "skipping it cannot help", "restore a backup")
	fails(t, f.skipping(n, culprit), "even without its commands", "a build that lacks the fault")

	f.inject("{}")
	f.Start()
	wantBodies(t, n, "orders", "first")
}
