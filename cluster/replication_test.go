package cluster

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestCommandsFromAnyNodeApplyOnceAndInOrderEverywhere(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		for _, n := range r.nodes {
			r.write(n, 2000, 500)
			r.write(n, 1, 2*raftnet.PieceBytes)
		}
		if total := r.agree().Total; total != 3*2001 {
			t.Errorf("%d commands applied, want %d", total, 3*2001)
		}
	})
}

func TestTheLargestCommandSurvivesARestart(t *testing.T) {
	testkit.Long(t, "a command of 65 MiB, over real sockets and disks")
	t.Parallel()
	r := newRig(t, 2, Config{retention: roomy})
	follower := r.followers()[0]
	r.write(follower, 1, ledger.MaxCommand-8)
	r.start(r.kill(follower))
	if total := r.agree().Total; total != 1 {
		t.Errorf("%d commands applied, want 1", total)
	}
}

func TestKillingLeadersLosesAndRepeatsNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		base.retention = tight
		r := newRig(t, 3, base)
		load := r.load(r.nodes...)
		for range 4 {
			leader := r.leader()
			incarnation, _, _ := leader.local()
			config := r.kill(leader)
			r.write(r.nodes[0], 100, 100)
			r.await(func() error {
				return unless(slices.Contains(r.nodes[0].look().Ended, incarnation), "the dead node's incarnation lives on")
			})
			load.through(r.start(config))
			r.awaitReady()
		}
		load.finish()
	})
}

func TestWholeClusterRestartKeepsEverythingAndEndsOldIncarnations(t *testing.T) {
	onEveryStore(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		r.write(r.nodes[0], 300, 100)
		testkit.Must(t, r.nodes[0].group.Snapshot())
		r.write(r.nodes[1], 200, 100)
		for _, config := range slices.Backward(r.killAll()) {
			r.start(config)
		}
		r.awaitReady()
		if state := r.agree(); state.Total != 500 || len(state.Ended) != 3 {
			t.Errorf("%d commands and %d ended incarnations, want 500 and 3", state.Total, len(state.Ended))
		}
	})
}

func TestANodeFarBehindCatchesUpWithOneSnapshotUnderLoad(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		base.retention = tight
		r := newRig(t, 3, base)
		away := r.followers()[0]
		config := r.kill(away)
		left, _ := away.storage.Log.Last()
		load := r.load(r.nodes...)
		r.await(func() error {
			first, _ := r.leader().storage.Log.FirstIndex()
			return unless(first > left+1, "the log still starts at %d", first)
		})
		back := r.start(config)
		r.awaitReady()
		load.finish()
		if _, _, restores := back.local(); restores != 1 {
			t.Errorf("%d snapshots were installed, want 1", restores)
		}
		// The test machine does not store what it restores, so this is a crash in mid-install.
		config = r.kill(back)
		testkit.Must(t, r.files().RemoveAll(back.file))
		r.start(config)
		r.awaitReady()
		r.agree()
	})
}

func TestAnIdleClusterTrimsItsLogAndThenWritesNothing(t *testing.T) {
	onEveryStore(t, func(t *testing.T, base Config) {
		base.retention = tight
		base.retention.SnapshotBytes = 1 << 30
		r := newRig(t, 3, base)
		for range 20 {
			r.write(r.nodes[0], 10, 4000)
		}
		last := r.agree().Position.Index
		r.await(func() error {
			for _, n := range r.nodes {
				if held := n.storage.Log.Weight(0, last); n.storage.Snapshots.Newest().Index < last || held > 3*tight.TrailingBytes {
					return unless(false, "%s holds %d bytes of log", n.given.Name, held)
				}
			}
			return nil
		})
		var before map[string]time.Time
		r.await(func() error { // the last trim may still be on its way to the disk
			before = r.modified()
			time.Sleep(3 * tight.Idle)
			return unless(maps.Equal(before, r.modified()), "files are still changing")
		})
		testkit.Must(t, r.nodes[1].group.CatchUp(t.Context()))
		r.nodes[2].Status(t.Context())
		time.Sleep(3 * tight.Idle)
		if !maps.Equal(before, r.modified()) || r.agree().Position.Index != last {
			t.Error("an idle cluster wrote to disk")
		}
	})
}

func (r *rig) modified() map[string]time.Time {
	times := map[string]time.Time{}
	for _, n := range r.nodes {
		r.eachFile(n.given.Dir, func(path string, info fs.FileInfo) { times[path] = info.ModTime() })
	}
	if len(times) == 0 {
		r.t.Fatal("the nodes have no files")
	}
	return times
}

func TestTheLeaderTicksWhenWorkFallsDue(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 1, base)
		n := r.nodes[0]
		due := n.group.Now() + int64(500*time.Millisecond)
		n.with(func() { n.due = due })
		r.write(n, 1, 0)
		written := n.look().Position.Index
		r.await(func() error { return unless(n.look().Position.Time >= due, "log time has not reached the work") })
		if ticks := n.look().Position.Index - written; ticks > 1 {
			t.Errorf("%d ticks were logged for one deadline", ticks)
		}
	})
}

func TestANodeWithASkewedClockLeadsOnTheClustersTime(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		for _, skew := range []time.Duration{time.Hour, -time.Hour} {
			config := r.kill(r.followers()[0])
			config.WallClock = func() time.Time { return time.Now().Add(skew) }
			skewed := r.start(config)
			r.awaitReady()
			testkit.Must(t, skewed.group.TransferLeader(t.Context(), config.Name))
			time.Sleep(200 * time.Millisecond)
			before := skewed.look().Position.Time
			r.write(skewed, 1, 0)
			stamp := skewed.look().Position.Time
			if off := time.Since(time.Unix(0, stamp)).Abs(); off > time.Second || stamp <= before {
				t.Errorf("with a clock %s out, log time is %s out and moved %d ns", skew, off, stamp-before)
			}
		}
	})
}

func TestCatchUpSeesWhatAnotherNodeHadConfirmed(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		slow := r.followers()[0]
		slow.with(func() { slow.beforeApply = func(group.Entry) error { time.Sleep(30 * time.Millisecond); return nil } })
		for want := uint64(1); want <= 5; want++ {
			r.write(r.leader(), 1, 0)
			testkit.Must(t, slow.group.CatchUp(t.Context()))
			if total := slow.look().Total; total != want {
				t.Fatalf("caught up to %d commands, want %d", total, want)
			}
		}
	})
}

func TestAnErrorFromTheMachineStopsOnlyThatNode(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		broken, cause := r.leader(), errors.New("unknown command")
		survivor := r.followers()[0]
		broken.with(func() { broken.beforeApply = func(group.Entry) error { return cause } })
		r.write(survivor, 1, 0)
		if err := r.awaitFailure(broken); !errors.Is(err, cause) {
			t.Errorf("stopped with %v", err)
		}
		r.write(survivor, 1, 0)
	})
}

func TestAFlippedBitInTheLastAppendIsMendedFromTheLeader(t *testing.T) {
	t.Parallel()
	t.Run("wal in memory", func(t *testing.T) { inMemory(t, flipLastAppend) })
	onDisk(t, raftlog.WAL, flipLastAppend)
}

func flipLastAppend(t *testing.T, base Config) {
	base.retention = roomy
	r := newRig(t, 3, base)
	r.write(r.nodes[0], 1, 0)
	r.agree()
	follower := r.followers()[0]
	config := r.kill(follower)
	held, _ := follower.storage.Log.Last()

	var segment string
	r.eachFile(filepath.Join(config.Dir, datadir.Log), func(path string, _ fs.FileInfo) {
		if filepath.Ext(path) == ".wal" {
			segment = max(segment, path)
		}
	})
	data, err := r.files().ReadFile(segment)
	testkit.Must(t, err)
	const endMarker = 8
	data[len(bytes.TrimRight(data, "\x00"))-endMarker-1] ^= 1
	testkit.Must(t, r.files().WriteFile(segment, data))

	restarted := r.start(config)
	r.awaitReady()
	if got := restarted.Integrity(); restarted.storage.Findings.Last >= held || got.Condition != Sound || got.Repairs != 1 || restarted.id != follower.id {
		t.Errorf("its log ended at %d of %d, and now it is %+v", restarted.storage.Findings.Last, held, got)
	}
	if total := r.agree().Total; total != 1 {
		t.Errorf("%d commands after the restart, want 1", total)
	}
}

func TestAFlippedBitInTheLogHasThatNodeRebuilt(t *testing.T) {
	onEveryStore(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		marker := []byte("a run of bytes to look for on disk")
		_, _, err := r.nodes[0].confirm(t.Context(), 1, marker)
		testkit.Must(t, err)
		r.agree() // so that on no node is the marker in the last append
		r.write(r.nodes[0], 1, 0)
		r.agree()
		config := r.kill(r.followers()[0])
		r.eachFile(filepath.Join(config.Dir, datadir.Log), func(path string, _ fs.FileInfo) {
			data, err := r.files().ReadFile(path)
			if testkit.Must(t, err); bytes.Contains(data, marker) {
				testkit.Must(t, r.files().WriteFile(path, bytes.ReplaceAll(data, marker, append([]byte("A"), marker[1:]...))))
			}
		})
		if repair := r.rebuild(config).Integrity().LastRepair; !strings.Contains(repair.Cause, config.Dir) {
			t.Errorf("it was rebuilt because %s", repair.Cause)
		}
		r.awaitRoles(3, 0)
		if total := r.agree().Total; total != 2 {
			t.Errorf("%d commands after the rebuild, want 2", total)
		}
	})
}
