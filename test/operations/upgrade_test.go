//go:build upgrade

package operations

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/test/proc"
)

const lastRelease = "aa10933"

func buildLastRelease(t *testing.T) string {
	dir := t.TempDir()
	script := `git -C ../.. archive "$1" | tar -xC "$2" && cd "$2" && CGO_ENABLED=0 go build -o sluice ./cmd/sluice`
	if output, err := exec.Command("sh", "-c", script, "sh", lastRelease, dir).CombinedOutput(); err != nil {
		t.Fatalf("building commit %s, which a shallow clone lacks: %v\n%s", lastRelease, err, output)
	}
	return filepath.Join(dir, "sluice")
}

// outgrowLog leaves an empty node no way to catch up but by a snapshot.
func outgrowLog(c *proc.Cluster) {
	c.Sluice("bench", "throughput", "--messages", "100", "--size", "1MiB")
}

// awaitScrubbed gives a node the time to raise an alarm, and returns what it says of itself.
func awaitScrubbed(t *testing.T, n *proc.Node) (self cluster.Member) {
	t.Helper()
	proc.Eventually(t, func() error {
		var status cluster.Status
		err := n.Get("/v1/cluster", &status)
		for _, self = range status.Nodes {
			if self.Name == n.Name && self.Healthy && self.Scrubs > 0 {
				return nil
			}
		}
		return fmt.Errorf("%s sees %+v (%w)", n.Name, status.Nodes, err)
	})
	return self
}

func TestNodesOfTheLastReleaseShareAClusterAndRaiseNoAlarm(t *testing.T) {
	released := buildLastRelease(t)
	for _, logStore := range []string{"wal", "bolt"} {
		t.Run(logStore, func(t *testing.T) {
			t.Parallel()
			c := proc.New(t, 3, "--log-store", logStore)
			for _, n := range c.Nodes {
				n.Program = released
			}
			c.Start()
			tr := startTraffic(t, c.Servers())
			outgrowLog(c)
			restart := func(n *proc.Node) {
				c.Start()
				awaitMembers(t, n, 3, 0)
				tr.flows()
			}
			upgrade := func(n *proc.Node) {
				n.Terminate()
				n.Program = ""
				restart(n)
				if self := awaitScrubbed(t, n); self.Repairs > 0 {
					t.Errorf("%s took its upgrade for damage: %s", n.Name, self.LastRepair.Cause)
				}
			}
			first, second, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
			upgrade(first)

			appoint(t, c, first)
			second.Kill()
			second.Dir = t.TempDir()
			restart(second)

			appoint(t, c, second)
			first.Kill()
			must(t, os.RemoveAll(filepath.Join(first.Dir, "raft")))
			restart(first)

			upgrade(second)
			upgrade(last)
			tr.finish(c.Nodes...)
			for n, want := range map[*proc.Node]uint32{first: 1, second: 0, last: 0} {
				if self := awaitScrubbed(t, n); self.Repairs != want {
					t.Errorf("%s has had %d repairs, want %d; the last: %+v", n.Name, self.Repairs, want, self.LastRepair)
				}
			}
		})
	}
}

func appoint(t *testing.T, c *proc.Cluster, n *proc.Node) {
	t.Helper()
	if c.Leader() != n {
		c.Sluice("cluster", "transfer-leader", n.Name)
	}
}
