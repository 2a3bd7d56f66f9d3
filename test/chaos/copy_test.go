//go:build faults

package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/defence"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// unscrubbed leaves damage to be found by whoever copies it.
var unscrubbed = faults.Plan{ShortLog: true, Without: []defence.Defence{defence.Scrub}}

// fillTables leaves 700 messages in every node's tables and snapshot, and no longer in its log.
func (r *rig) fillTables() {
	r.publishMany(r.dial(r.members), "jobs", 700, marked)
	r.outgrowLog(r.members[0], 0)
	for _, n := range r.members {
		n.Sluice("backup", filepath.Join(r.t.TempDir(), "backup")) // which takes a snapshot
	}
}

func sluice(t testing.TB, args ...string) *proc.Process { return proc.Command{Args: args}.Start(t) }

func restored(t *testing.T, file string) (*rig, *proc.Node) {
	dir := t.TempDir()
	proc.Command{Args: []string{"restore", file, "--data", dir}}.Output(t)
	return startLone(t, dir)
}

func TestABackupComesFromASoundNodeAndTheDamagedOneIsRebuilt(t *testing.T) {
	t.Parallel()
	r, file := startRig(t, unscrubbed), filepath.Join(t.TempDir(), "backup")
	r.fillTables()
	leader := r.cluster.Leader()
	r.alter(leader, "state/*.sst", flipMarked)
	leader.Sluice("backup", file, "--server", servers(append(only(leader), r.others(leader)...)))
	r.awaitRepair(leader, ".sst")
	r.expectBodies("jobs", 700, marked)
	copied, _ := restored(t, file)
	copied.expectBodies("jobs", 700, marked)
}

func TestRestoreRefusesABackupOfDamagedTables(t *testing.T) {
	t.Parallel()
	plan := faults.Plan{Without: []defence.Defence{defence.Scrub, defence.Verification}}
	r, file := startRig(t, plan), filepath.Join(t.TempDir(), "backup")
	r.fillTables()
	r.alter(r.members[0], "state/*.sst", flipMarked)
	r.members[0].Sluice("backup", file) // without verification the damage is copied
	expectRefusal(t, sluice(t, "restore", file, "--data", t.TempDir()), "refused", ".sst", "checksum")
}

func TestALoneNodeGivesNoBackupOfDamageAndServesOn(t *testing.T) {
	t.Parallel()
	r, n := startLone(t, "")
	r.fillTables()
	r.alter(n, "state/*.sst", flipMarked)
	expectRefusal(t, n.Command("backup", filepath.Join(t.TempDir(), "backup")).Start(t), ".sst", "checksum")
	r.awaitCondition(n, cluster.Damaged)
	n.Sluice("publish", "others", "hello")
	if got := n.Sluice("consume", "others", "--count", "1"); got != "hello\n" {
		t.Errorf("another queue gave %q", got)
	}
}

func TestALoneNodeDeliversAllButTheDamagedBlock(t *testing.T) {
	t.Parallel()
	const inOneBlock = 17
	r, n := startLone(t, "")
	r.fillTables()
	n.Terminate()
	r.alter(n, "state/*.sst", flipMarked)
	r.start(n)
	n.WaitReady()
	n.Command("consume", "jobs").Start(t)
	r.awaitCondition(n, cluster.Damaged)
	testkit.Eventually(t, func() error {
		r.expectAlive()
		q := r.queue("jobs")
		left := q.Ready + q.Delayed + q.Unacked
		return unless(q.Delayed > 0 && left <= inOneBlock, "it should keep just what it cannot read: %+v", q)
	})
}

func TestAFollowerIsNeverRebuiltFromADamagedSnapshot(t *testing.T) {
	t.Parallel()
	flipNearTheEnd := func(data []byte) []byte {
		data[len(data)-3] ^= 1
		return data
	}
	for file, flip := range map[string]func([]byte) []byte{"*.sst": flipMarked, "MANIFEST*": flipNearTheEnd} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, unscrubbed)
			leader := r.cluster.Leader()
			follower := r.others(leader)[0]
			r.fillTables()
			follower.Kill()
			r.wipe(follower)
			r.alter(leader, "snapshots/*/files/"+file, flip)
			r.start(follower)
			r.awaitRepair(leader, strings.Trim(file, "*"))
			r.expectBodies("jobs", 700, marked)
		})
	}
}

func TestNoIDIsGivenTwiceAfterARestoreOrARecovery(t *testing.T) {
	t.Parallel()
	var ids []uint64
	publish := func(r *rig, nodes ...*proc.Node) {
		c := r.dial(nodes)
		id, err := c.Publish(t.Context(), "jobs", nil)
		testkit.Must(r.t, err)
		testkit.Must(r.t, c.Close())
		ids = append(ids, id)
	}
	r, file := startRig(t, faults.Plan{}), filepath.Join(t.TempDir(), "backup")
	publish(r, r.members...)
	survivor := r.members[0]
	survivor.Sluice("backup", file)
	survivor.Kill()
	publish(r, r.others(survivor)...)
	r.cluster.Kill()

	for range 2 {
		copied, n := restored(t, file)
		publish(copied, n)
	}
	survivor.Sluice("cluster", "recover", "--force", "--data", survivor.Dir)
	recovered, n := startLone(t, survivor.Dir)
	publish(recovered, n)
	if !slices.IsSorted(ids) || len(slices.Compact(slices.Clone(ids))) != len(ids) || slices.Max(ids) >= 1<<53 {
		t.Errorf("the ids were %v", ids)
	}
	recovered.expectBodies("jobs", 2, nil)
}

func TestACopyOfARunningNodesDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{})
	r.publishEach(r.members, 10)
	original, twin := r.cluster.Leader(), r.cluster.Nodes[fewestNodes]
	original.Freeze()
	testkit.Must(r.t, os.CopyFS(twin.Dir, os.DirFS(original.Dir)))
	original.Thaw()
	for _, twin.Name = range []string{twin.Name, original.Name} {
		r.start(twin)
		expectRefusal(t, twin.Process, "a copy of a running node's", original.IP)
	}
	r.expectBodies("jobs", 10, marked)
	if status := r.status(); slices.ContainsFunc(status.Nodes, func(m cluster.Member) bool { return strings.HasPrefix(m.Address, twin.IP+":") }) {
		t.Errorf("the copy is taken for the original: %+v", status)
	}
}

func TestWithoutTheTwinCheckACopyDisplacesTheOriginal(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{Without: []defence.Defence{defence.TwinCheck}})
	original, twin := r.others(r.cluster.Leader())[0], r.cluster.Nodes[fewestNodes]
	original.Freeze()
	testkit.Must(r.t, os.CopyFS(twin.Dir, os.DirFS(original.Dir)))
	original.Thaw()
	r.start(twin)
	r.awaitLogged(twin, "listening")
	testkit.Eventually(t, func() error {
		status := r.status()
		return unless(slices.ContainsFunc(status.Nodes, func(m cluster.Member) bool { return strings.HasPrefix(m.Address, twin.IP+":") }),
			"the copy has not been taken for the original: %+v", status)
	})
}
