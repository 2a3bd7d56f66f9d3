//go:build faults

package chaos

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// These tests leave files that pass their checksums, and are not the ones that the node wrote.

func (r *rig) replaceFile(path, with string) {
	content, err := os.ReadFile(with)
	testkit.Must(r.t, err)
	testkit.Must(r.t, disk.FS{}.WriteFile(path, content))
}

func TestANodeNeverTakesAnothersIdentity(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{})
	r.publishEach(r.members, 10)
	donor, victim := r.members[0], r.members[2]
	r.cluster.Kill()
	r.replaceFile(filepath.Join(victim.Dir, "node.json"), filepath.Join(donor.Dir, "node.json"))
	r.start(victim, r.members[1], donor)
	r.awaitRepair(victim, "different nodes")
	r.expectBodies("jobs", 10, marked)
}

func TestABoltFileThatIsSwappedUnderARunningNodeIsNoticed(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"raft/raft.db", "raft/wal/wal-meta.db"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, faults.Plan{QuickScrub: true})
			path := filepath.Join(r.members[0].Dir, name)
			r.replaceFile(path, path)
			r.awaitRepair(r.members[0], path)
		})
	}
}

// A directory that is put back whole agrees with itself, so its node votes. What that costs must be
// told, and must still be somewhere.
func TestWhatARolledBackDirectoryOutvotesIsReportedAndSetAside(t *testing.T) {
	t.Parallel()
	// The node has also forgotten its votes, so the same term may get a second leader.
	for name, elections := range map[string]int{"in the same term": 1, "in a later term": 4} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, old, aside := startRig(t, faults.Plan{}), t.TempDir(), t.TempDir()
			whole, lagging, rolledBack := r.members[0], r.members[1], r.members[2]
			r.cluster.Kill()
			testkit.Must(r.t, os.CopyFS(old, os.DirFS(rolledBack.Dir)))
			r.start(whole, rolledBack)
			whole.WaitReady()
			r.publishEach(only(whole), 100)
			for range elections {
				r.cluster.Kill()
				rolledBack.Dir = old
				r.start(lagging, rolledBack)
				rolledBack.WaitReady()
			}
			r.start(whole)
			r.awaitRepair(whole, "differ")

			testkit.Must(r.t, os.CopyFS(aside, os.DirFS(filepath.Join(whole.Dir, datadir.SetAside))))
			whole.Sluice("cluster", "recover", "--force", "--data", aside)
			saved, _ := startLone(t, aside)
			saved.expectBodies("jobs", 100, marked)
		})
	}
}

func TestAFirstNodeWithNoSeedsFindsItsClusterAgain(t *testing.T) {
	t.Parallel()
	start := func(r *rig, n *proc.Node) {
		n.Process = proc.Command{Env: n.Env, Args: []string{
			"serve", "--name", n.Name, "--data", n.Dir, "--bind", n.IP, "--cluster-secret-file", r.cluster.SecretFile,
		}}.Start(r.t)
	}
	remove := func(r *rig, pattern string) {
		paths, err := filepath.Glob(pattern)
		testkit.Must(r.t, err)
		for _, path := range paths {
			testkit.Must(r.t, os.RemoveAll(path))
		}
	}
	for name, damage := range map[string]func(*rig, *proc.Node){
		"emptied while it runs": func(r *rig, n *proc.Node) {
			n.Freeze()
			remove(r, filepath.Join(n.Dir, "*"))
			n.Thaw()
		},
		"both copies of its identity deleted": func(r *rig, n *proc.Node) {
			n.Kill()
			remove(r, filepath.Join(n.Dir, "node*.json"))
			start(r, n)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, faults.Plan{})
			first := r.members[0]
			first.Kill()
			start(r, first)
			r.settle()
			before := r.await(first, "scrubbed", func(m cluster.Member) bool { return m.Scrubs > 0 })
			r.publishEach(r.members, 10)
			damage(r, first)
			r.await(first, "rebuilt", func(m cluster.Member) bool { return m.Healthy && m.ID != before.ID })
			r.expectBodies("jobs", 10, marked)
		})
	}
}
