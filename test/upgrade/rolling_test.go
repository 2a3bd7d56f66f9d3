//go:build upgrade

package upgrade

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestAClusterIsUpgradedUnderLoad(t *testing.T) {
	t.Parallel()
	for _, logStore := range []string{"wal", "bolt"} {
		t.Run(logStore, func(t *testing.T) {
			t.Parallel()
			upgradeCluster(t, logStore)
		})
	}
}

func upgradeCluster(t *testing.T, logStore string) {
	r := startReleased(t, logStore)
	first, second, last := r.Nodes[0], r.Nodes[1], r.Nodes[2]

	r.stage("the first node is upgraded", func() {
		first.Terminate()
		r.upgrade(first)
	})
	r.stage("a released leader is killed", func() {
		r.appoint(last)
		r.kill(last)
		r.restart(last)
	})
	r.stage("a released node is rebuilt from today's leader", func() {
		r.appoint(first)
		second.Kill()
		second.Dir = t.TempDir()
		r.restart(second)
		r.wantSnapshotInstalled(second)
	})
	r.stage("today's leader is killed, and rebuilt from a released one", func() {
		r.appoint(first)
		r.kill(first)
		testkit.Must(t, os.RemoveAll(filepath.Join(first.Dir, "raft")))
		r.restart(first)
		r.wantSnapshotInstalled(first)
	})
	r.stage("the second node is killed, and comes back upgraded", func() {
		second.Kill()
		r.upgrade(second)
	})
	r.stage("one of today's followers is killed under a released leader", func() {
		r.appoint(last)
		second.Kill()
		r.restart(second)
	})
	r.stage("the last released node is down", func() {
		r.kill(last)
		// Each node looks for a higher level once a second, so this is time enough to raise it wrongly.
		time.Sleep(3 * time.Second)
	})
	r.stage("the last node is upgraded", func() {
		r.upgrade(last)
	})
	r.stage("the upgraded cluster loses its leader", func() {
		leader := r.Leader()
		r.kill(leader)
		r.restart(leader)
	})

	r.load.finish()
	r.replicasAgree()
	for n, repairs := range map[*proc.Node]int{first: 1, second: 0, last: 0} {
		r.accountsAreRight(n)
		r.wantRepairs(n, repairs)
	}
}

// rig is a cluster under load, whose nodes may be of either release.
type rig struct {
	*proc.Cluster
	t         *testing.T
	released  string
	plans     string
	load      *load
	sightings map[uint64]sighting
}

func startReleased(t *testing.T, logStore string) *rig {
	r := &rig{
		Cluster:   proc.New(t, 3, "--log-store", logStore, "--allow-anonymous"),
		t:         t,
		released:  releasedBinary(t),
		plans:     t.TempDir(),
		sightings: map[uint64]sighting{},
	}
	for _, n := range r.Nodes {
		n.Program = r.released
	}
	r.stage("the release runs alone", func() {
		r.Start()
		// The log outgrows what a snapshot leaves of it, so an empty node can catch up only by the snapshot.
		r.releasedCommand("bench", "throughput", "--messages", "56", "--size", "1MiB").Output(t)
		r.load = startLoad(t, r.Cluster, r.releasedCommand)
	})
	return r
}

// stage makes a change, after which the load must go on and the replicas agree.
func (r *rig) stage(name string, change func()) {
	r.t.Helper()
	r.t.Log(name)
	change()
	r.load.flows()
	r.replicasAgree()
}

// releasedCommand is the release's command line, pointed at all nodes.
func (r *rig) releasedCommand(args ...string) proc.Command {
	command := r.Command(args...)
	command.Program = r.released
	return command
}

func (r *rig) appoint(n *proc.Node) {
	r.t.Helper()
	if r.Leader() != n {
		r.releasedCommand("cluster", "transfer-leader", n.Name).Output(r.t)
	}
	r.load.flows()
}

// kill is kill -9, after which one of the two other nodes leads.
func (r *rig) kill(n *proc.Node) {
	r.t.Helper()
	n.Kill()
	r.Leader()
}

// restart returns once the node is a healthy voter. One of today's has also read all its files by
// then, and so had the time to raise an alarm.
func (r *rig) restart(n *proc.Node) {
	r.t.Helper()
	r.plan(n, `{"quick_scrub": true}`)
	r.Start()
	r.awaitVoters(n)
	if !isReleased(n) {
		r.scrubbed(n)
	}
	r.plan(n, `{}`)
}

// plan replaces a node's fault plan, which a released node does not read.
func (r *rig) plan(n *proc.Node, text string) {
	file := filepath.Join(r.plans, n.Name)
	n.Env = []string{"SLUICE_FAULTS=" + file}
	testkit.Must(r.t, os.WriteFile(file+".new", []byte(text), 0o600))
	testkit.Must(r.t, os.Rename(file+".new", file))
}

// upgrade starts a stopped node with today's binary, which must not take what it finds for damage.
func (r *rig) upgrade(n *proc.Node) {
	r.t.Helper()
	n.Program = ""
	r.restart(n)
	r.wantRepairs(n, 0)
}

func (r *rig) running() []*proc.Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n *proc.Node) bool { return !n.Running() })
}

func isReleased(n *proc.Node) bool { return n.Program != "" }

func describe(n *proc.Node) string {
	if isReleased(n) {
		return n.Name + " of " + lastRelease
	}
	return n.Name + " of today"
}
