//go:build activemq

package activemq

import (
	"bufio"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/test/proc"
)

func TestFailoverLosesAndDuplicatesNoConfirmedSend(t *testing.T) {
	t.Parallel()
	for name, order := range map[string]func(leader *proc.Node, others []*proc.Node) []*proc.Node{
		"its node leads": func(leader *proc.Node, others []*proc.Node) []*proc.Node {
			return append([]*proc.Node{leader}, others...)
		},
		"its node follows": func(leader *proc.Node, others []*proc.Node) []*proc.Node { return append(others, leader) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := proc.Start(t, 3)
			leader := cluster.Leader()
			nodes := order(leader, cluster.Others(leader))
			var urls []string
			for _, n := range nodes {
				urls = append(urls, listenersOf(n).url())
			}
			confirmed := sendThroughAKill(t, "failover:("+strings.Join(urls, ",")+")?randomize=false", nodes[0])

			// The JMS client hides duplicates, so another one reads the queue.
			stored := strings.Fields(nodes[1].Sluice("consume", "kept", "--idle", "2s", "--prefetch", "1000"))
			slices.Sort(stored)
			slices.Sort(confirmed)
			if len(confirmed) == 0 || !slices.Equal(stored, confirmed) {
				t.Fatalf("%d were confirmed and %d stored, of which %d are distinct", len(confirmed), len(stored), len(slices.Compact(stored)))
			}
		})
	}
}

// sendThroughAKill kills victim while sends are in flight, and lists the confirmed sends.
func sendThroughAKill(t *testing.T, url string, victim *proc.Node) (confirmed []string) {
	const killAfter = 600
	sender := java(t, "Failover", url)
	sender.Stderr = t.Output()
	out, err := sender.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := sender.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if confirmed = append(confirmed, lines.Text()); len(confirmed) == killAfter {
			victim.Kill()
		}
	}
	if err := sender.Wait(); err != nil {
		t.Fatal(err)
	}
	return confirmed
}
