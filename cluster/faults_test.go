//go:build faults

package cluster

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
)

// alone is inMemory for a test that changes the process's one plan, and so runs beside no other.
func alone(t *testing.T, test func(t *testing.T, base Config)) {
	synctest.Test(t, func(t *testing.T) { test(t, memory(t)) })
}

func inject(t testing.TB, plan faults.Plan) {
	faults.Set(plan)
	t.Cleanup(heal)
}

func heal() { faults.Set(faults.Plan{}) }

// cut drops what a node sends, what it is sent, or both.
func (r *rig) cut(n *testNode, out, in bool) {
	var plan faults.Plan
	for _, other := range r.nodes {
		plan.Links = append(plan.Links,
			faults.LinkFault{From: n.given.Name, To: other.given.Name, Drop: out},
			faults.LinkFault{From: other.given.Name, To: n.given.Name, Drop: in})
	}
	inject(r.t, plan)
}

func TestIsolatingLeadersUnderWritesLeavesReplicasAlike(t *testing.T) {
	alone(t, func(t *testing.T, base Config) {
		for store, files := range map[string]vfs.FS{"wal": base.Files, "bolt": nil} {
			base.LogStore, base.Files, base.retention = store, files, tight
			r := newRig(t, 3, base)
			load := r.load(r.nodes...)
			for _, way := range []struct{ out, in bool }{{true, true}, {true, false}, {false, true}} {
				leader, other := r.leader(), r.followers()[0]
				r.cut(leader, way.out, way.in)
				r.await(func() error {
					name, _ := other.group.Leader()
					return unless(name != "" && name != leader.given.Name, "the cut-off leader was not replaced")
				})
				r.write(other, 100, 100)
				heal()
				r.leader()
				r.awaitReady()
			}
			load.finish()
			r.killAll()
		}
	})
}

func TestASilentNodeLosesItsIncarnationAndBeginsAnother(t *testing.T) {
	alone(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		leader, silent := r.leader(), r.followers()[0]
		term := leader.group.Report().Term
		old, _, _ := silent.local()
		r.cut(silent, true, true)
		silent.group.Propose(order.AppendUint64(nil, 1))
		r.await(func() error { return unless(slices.Contains(leader.look().Ended, old), "the incarnation lives on") })
		heal()
		r.await(func() error {
			self, losses, _ := silent.local()
			return unless(self > old && losses == 1, "incarnation %d after %d losses", self, losses)
		})
		r.write(silent, 1, 0)
		if late := r.agree().Counts[old]; late != 0 {
			t.Errorf("%d commands of the ended incarnation applied", late)
		}
		if now := leader.group.Report().Term; now != term {
			t.Errorf("one cut-off follower moved the term from %d to %d", term, now)
		}
	})
}

func TestALeaderWithOnlyNonVotersCannotVouchForItsCommits(t *testing.T) {
	alone(t, func(t *testing.T, base Config) {
		base.Voters = 3
		r := newRig(t, 3, base)
		voters := r.followers()
		r.add("n4")
		r.add("n5")
		r.awaitRoles(3, 2)
		leader := r.leader()
		var plan faults.Plan
		for _, voter := range voters {
			plan.Links = append(plan.Links, faults.LinkFault{From: voter.given.Name, To: leader.given.Name, Drop: true})
		}
		inject(t, plan)
		if !leader.group.Report().Leading {
			t.Fatal("the leader was deposed before it was asked")
		}
		if _, err := leader.mesh.Call(t.Context(), leader.id, mesh.TopicCommit, nil); err == nil {
			t.Error("non-voters made up a quorum")
		}
	})
}

func TestACommandThatTakesLongerThanTheSilenceLimitToSendStillApplies(t *testing.T) {
	alone(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		leader, follower := r.leader(), r.followers()[0]
		const size, delay = 8 << 20, 100 * time.Millisecond // 64 chunks
		inject(t, faults.Plan{Links: []faults.LinkFault{{From: follower.given.Name, To: leader.given.Name, Delay: delay}}})
		r.write(follower, 1, size)
	})
}

func TestAPowerCutLosesConfirmedCommandsOnlyWithoutFsync(t *testing.T) {
	alone(t, func(t *testing.T, base Config) {
		for _, noFsync := range []bool{false, true} {
			inject(t, faults.Plan{LoseUnsynced: true})
			base.retention = roomy
			r := newRig(t, 3, base)
			r.agree()
			inject(t, faults.Plan{LoseUnsynced: true, NoFsync: noFsync})
			r.write(r.nodes[0], 10_000, 10)
			configs := r.killAll()
			heal()
			for _, config := range configs {
				r.start(config)
			}
			r.awaitReady()
			if total := r.agree().Total; (total == 10_000) == noFsync {
				t.Errorf("with NoFsync %t, %d of 10000 commands remain", noFsync, total)
			}
			r.killAll()
		}
	})
}

func TestAFullDiskStopsThatNodeWhichLaterCatchesUp(t *testing.T) {
	alone(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		full, other := r.leader(), r.followers()[0]
		inject(t, faults.Plan{FullDisks: []string{full.given.Name}})
		r.write(other, 10, 100)
		if err := r.awaitFailure(full); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "free space") {
			t.Errorf("stopped with %v", err)
		}
		heal()
		r.start(full.given)
		r.awaitReady()
		r.agree()
	})
}

func BenchmarkFailoverOnFreeze(b *testing.B) {
	benchmarkFailover(b, func(r *rig, leader *testNode) func() {
		r.cut(leader, true, true)
		return heal
	})
}
