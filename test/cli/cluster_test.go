package cli

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// holdsExactly requires that the queue has the lines of want, each once and in order.
func holdsExactly(t *testing.T, n *proc.Node, queue, want string) {
	t.Helper()
	count := strings.Count(want, "\n")
	equal(t, counts(t, n, queue), queueCounts{Ready: count})
	equal(t, n.Sluice("consume", queue, "--count", strconv.Itoa(count)), want)
	equal(t, counts(t, n, queue), queueCounts{})
}

// publishAround has one `sluice publish`, connected to first, send 1 to 4000 while disturb runs.
func publishAround(t *testing.T, c *proc.Cluster, first *proc.Node, disturb func()) {
	t.Helper()
	input, feed := io.Pipe()
	defer input.Close()
	publish := c.Command("publish", "orders", "--lines", "--server", first.IP+","+c.Servers())
	publish.Stdin = input
	publisher := publish.Start(t)

	disturbed := make(chan struct{})
	go func() {
		defer feed.Close()
		fmt.Fprint(feed, numbers(1, 3000))
		<-disturbed
		fmt.Fprint(feed, numbers(3001, 4000))
	}()
	awaitCounts(t, first, "orders", func(q queueCounts) bool { return q.Ready > 0 })
	disturb()
	close(disturbed)
	equal(t, publisher.Wait(), proc.Result{Stdout: "published 4000 messages to orders\n"})
}

func TestNodesFormOneClusterInAnyStartOrder(t *testing.T) {
	onBothLogStores(t, func(t *testing.T, flags ...string) {
		for _, order := range [][]int{{2, 1, 0}, {1, 0, 2}} {
			c := proc.New(t, 3, flags...)
			for position, i := range order {
				n := c.Nodes[i]
				n.Start()
				testkit.Eventually(t, func() error { return n.Get("/healthz", &struct{}{}) })
				if position == 0 {
					exits(t, n.Command("ready", n.URL()), 1, "not ready")
				}
			}
			c.Start()
			for i, n := range c.Nodes {
				n.Sluice("publish", "orders", strconv.Itoa(i+1))
				contains(t, n.Sluice("cluster", "status"), "n1", "n2", "n3", "leader")
			}
			holdsExactly(t, c.Nodes[0], "orders", numbers(1, 3))
			c.Kill()
		}
	})
}

func TestKillingTheLeaderLosesNothing(t *testing.T) {
	onBothLogStores(t, func(t *testing.T, flags ...string) {
		c := proc.Start(t, 3, flags...)
		leader := c.Leader()
		publishAround(t, c, leader, leader.Kill)

		leader.Start()
		leader.WaitReady()
		holdsExactly(t, leader, "orders", numbers(1, 4000))
	})
}

func TestAFrozenLeaderIsReplaced(t *testing.T) {
	onBothLogStores(t, func(t *testing.T, flags ...string) {
		c := proc.Start(t, 3, flags...)
		leader := c.Leader()
		publishAround(t, c, c.Others(leader)[0], leader.Freeze)

		leader.Thaw()
		awaitCounts(t, leader, "orders", func(q queueCounts) bool { return q.Ready == 4000 })
		holdsExactly(t, c.Others(leader)[1], "orders", numbers(1, 4000))
	})
}

func TestSIGTERMHandsOverLeadershipAndExitsCleanly(t *testing.T) {
	onBothLogStores(t, func(t *testing.T, flags ...string) {
		c := proc.Start(t, 3, flags...)
		leader := c.Leader()
		publishAround(t, c, leader, func() { equal(t, leader.Terminate().Status, 0) })
		contains(t, leader.Stderr(), "handing over leadership")
		holdsExactly(t, c.Leader(), "orders", numbers(1, 4000))
	})
}

func TestMessagesAndAcksSurviveKillingEveryNode(t *testing.T) {
	onBothLogStores(t, func(t *testing.T, flags ...string) {
		c := proc.Start(t, 3, flags...)
		withInput(c.Command("publish", "orders", "--lines"), numbers(1, 1000)).Output(t)
		equal(t, c.Sluice("consume", "orders", "--count", "400"), numbers(1, 400))
		c.Kill()
		for _, n := range c.Nodes {
			n.Flags = nil // a data directory remembers its log store
		}
		c.Start()
		holdsExactly(t, c.Nodes[2], "orders", numbers(401, 1000))
	})
}

func TestNodesComeBackAtOtherAddresses(t *testing.T) {
	onBothLogStores(t, func(t *testing.T, flags ...string) {
		c := proc.Start(t, 3, flags...)
		c.Sluice("publish", "orders", "1")

		moved := c.Leader()
		moved.Kill()
		moved.IP = proc.FreshIP(t)
		c.Start()
		moved.Sluice("publish", "orders", "2")

		c.Kill()
		for _, n := range c.Nodes {
			n.IP = proc.FreshIP(t)
		}
		c.Start()
		c.Sluice("publish", "orders", "3")
		holdsExactly(t, moved, "orders", numbers(1, 3))
		equal(t, len(decode[struct{ Nodes []struct{} }](t, c.Sluice("cluster", "status", "--json")).Nodes), 3)
	})
}

func TestAQuotaHoldsAcrossNodesAndAFailover(t *testing.T) {
	onBothLogStores(t, func(t *testing.T, flags ...string) {
		c := proc.Start(t, 3, flags...)
		c.Sluice("quota", "set", "api", "--rate", "100/30d")
		c.Sluice("queue", "set", "jobs", "--publish-quota", "api", "--when-full", "fail")

		var publishers []*proc.Process
		for _, n := range c.Nodes {
			publishers = append(publishers, n.Command("publish", "jobs", "x", "--count", "20").Start(t))
		}
		for _, p := range publishers {
			equal(t, p.Wait().Status, 0)
		}

		leader := c.Leader()
		leader.Kill()
		survivors := c.Others(leader)
		publishers = nil
		for _, n := range survivors {
			publishers = append(publishers, n.Command("publish", "jobs", "x", "--count", "50").Start(t))
		}
		for _, p := range publishers {
			result := p.Wait()
			equal(t, result.Status, 3)
			contains(t, result.Stderr, `"api"`)
		}
		equal(t, counts(t, survivors[0], "jobs").Ready, 100)
	})
}

func TestWithoutAMajorityCommandsStillShowWhatANodeKnows(t *testing.T) {
	t.Parallel()
	c := proc.Start(t, 3)
	survivor := c.Leader()
	survivor.Sluice("publish", "orders", "x")
	for _, n := range c.Others(survivor) {
		n.Kill()
	}
	testkit.Eventually(t, func() error {
		if result := c.Command("cluster", "status").Run(t); !strings.Contains(result.Stdout, "There is no leader") {
			return fmt.Errorf("got %+v", result)
		}
		return nil
	})
	testkit.Eventually(t, func() error {
		if result := c.Command("queue", "list").Run(t); !strings.Contains(result.Stdout, "orders") || !strings.Contains(result.Stderr, "out of date") {
			return fmt.Errorf("got %+v", result)
		}
		return nil
	})
}

func TestDevRunsThreeNodesAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	ip, temp := proc.FreshIP(t), t.TempDir()
	dev := proc.Command{Args: []string{"dev", "--bind", ip}, Env: []string{"TMPDIR=" + temp}}.Start(t)
	awaitText(t, dev.Stdout, "Three nodes are ready")

	proc.Command{Args: []string{"publish", "emails", "hello", "--server", ip}}.Output(t)
	third := net.JoinHostPort(ip, "7420")
	equal(t, proc.Command{Args: []string{"consume", "emails", "--count", "1", "--server", third}}.Output(t), "hello\n")

	equal(t, dev.Terminate().Status, 0)
	left, err := os.ReadDir(temp)
	if err != nil || len(left) > 0 {
		t.Errorf("left %v behind (%v)", left, err)
	}
}
