//go:build activemq

package activemq

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// A failover client rejects a message whose id it has seen.
func TestAFailoverClientTakesAReplayUnderItsOwnID(t *testing.T) {
	t.Parallel()
	node := proc.Start(t, 1).Leader()
	node.Sluice("queue", "set", "replayed", "--keep-acked", "1h")
	receiver := java(t, "Replay", "failover:("+listenersOf(node).url()+")")
	receiver.Stderr = t.Output()
	out, err := receiver.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, receiver.Start())

	var ids []string
	for lines := bufio.NewScanner(out); len(ids) < 3 && lines.Scan(); {
		if ids = append(ids, lines.Text()); len(ids) == 3 {
			break
		}
		testkit.Eventually(t, func() error {
			if kept := node.Sluice("queue", "peek", "replayed", "--state", "acked", "--json"); !strings.Contains(kept, ids[0]) {
				return fmt.Errorf("the queue keeps %s", kept)
			}
			return nil
		})
		node.Sluice("queue", "replay", "replayed", "--id", ids[0])
	}
	testkit.Must(t, receiver.Wait())
	testkit.Equal(t, "the different ids", len(slices.Compact(ids)), 1)
}
