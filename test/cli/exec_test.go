package cli

import (
	"strings"
	"testing"

	"github.com/sluicemq/sluice/test/proc"
)

func TestACommandsExitStatusSettlesItsMessage(t *testing.T) {
	t.Parallel()
	n := proc.Start(t, 1).Nodes[0]
	n.Sluice("queue", "set", "jobs", "--max-attempts", "2", "--backoff", "1ms")
	for _, status := range []string{"65", "75", "1", "0"} {
		n.Sluice("publish", "jobs", status, "--header", "exit-with="+status)
	}
	const script = `seq 2000 >&2; echo "gave up on $(cat)" >&2; exit $SLUICE_MESSAGE_HEADER_EXIT_WITH`
	consumer := n.Command("consume", "jobs", "--snooze", "1h", "--exec", script).Start(t)
	awaitCounts(t, n, "jobs.dead", func(c queueCounts) bool { return c.Ready == 2 })
	awaitCounts(t, n, "jobs", func(c queueCounts) bool { return c == queueCounts{Delayed: 1, Consumers: 1} })
	contains(t, consumer.Terminate().Stderr, numbers(1, 2000)+"gave up on 0\n", "is hopeless", "is snoozed for 1h")

	type peeked struct {
		Body, Reason string
		Attempts     int
	}
	equal(t, decode[[]peeked](t, n.Sluice("queue", "peek", "jobs", "--json"))[0], peeked{Body: "75"})
	for _, dead := range decode[[]peeked](t, n.Sluice("queue", "peek", "jobs.dead", "--json")) {
		equal(t, dead.Attempts, map[string]int{"65": 1, "1": 2}[dead.Body])
		if contains(t, dead.Reason, "exit status "+dead.Body); !strings.HasSuffix(dead.Reason, "2000\ngave up on "+dead.Body) {
			t.Errorf("the reason is %q", dead.Reason)
		}
	}

	n.Sluice("publish", "plain", "x")
	n.Sluice("consume", "plain", "--count", "1", "--snooze-status", "0", "--exec", `[ $SLUICE_MESSAGE_ATTEMPT = 2 ] || exit 75`)
}
