package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestMain(m *testing.M) {
	testkit.SideBySide(8)
	proc.Main(m)
}

// onBothLogStores runs a test once for each --log-store, which it gets as flags.
func onBothLogStores(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Parallel()
	for _, store := range []string{"wal", "bolt"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			test(t, "--log-store", store)
		})
	}
}

// numbers is what `seq from to` prints.
func numbers(from, to int) string {
	var lines strings.Builder
	for n := from; n <= to; n++ {
		fmt.Fprintln(&lines, n)
	}
	return lines.String()
}

func withInput(c proc.Command, input string) proc.Command {
	c.Stdin = strings.NewReader(input)
	return c
}

func decode[T any](t *testing.T, text string) (document T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return document
}

type queueCounts struct{ Ready, Delayed, Unacked, Consumers int }

func counts(t *testing.T, n *proc.Node, queue string) queueCounts {
	t.Helper()
	return decode[queueCounts](t, n.Sluice("queue", "show", queue, "--json"))
}

func awaitCounts(t *testing.T, n *proc.Node, queue string, want func(queueCounts) bool) {
	t.Helper()
	testkit.Eventually(t, func() error {
		var got queueCounts
		if err := n.Get("/v1/queues/"+queue, &got); err != nil || want(got) {
			return err
		}
		return fmt.Errorf("%s has %+v", queue, got)
	})
}

func awaitText(t *testing.T, output func() string, want string) {
	t.Helper()
	testkit.Await(t, strconv.Quote(want), output, func(got string) bool { return strings.Contains(got, want) })
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+.300v, want %+.300v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// exits runs a command and requires its status, and what it says on standard error.
func exits(t *testing.T, c proc.Command, status int, says ...string) {
	t.Helper()
	result := c.Run(t)
	if result.Status != status {
		t.Errorf("sluice %s: exit status %d, want %d\n%s", strings.Join(c.Args, " "), result.Status, status, result.Stderr)
	}
	contains(t, result.Stderr, says...)
}
