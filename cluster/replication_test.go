package cluster

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

func TestCommandsFromAnyNodeApplyOnceAndInOrderEverywhere(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		for _, n := range r.nodes {
			r.write(n, 2000, 500)
			r.write(n, 1, 2*entryBytes)
		}
		if total := r.agree().Total; total != 3*2001 {
			t.Errorf("%d commands applied, want %d", total, 3*2001)
		}
	})
}

func TestTheLargestCommandSurvivesARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, Config{retention: retention{1 << 30, 1 << 30, 1 << 30, time.Hour}})
	follower := r.followers()[0]
	r.write(follower, 1, maxCommand-8)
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
	onBothStores(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		r.write(r.nodes[0], 300, 100)
		r.must(r.nodes[0].Snapshot())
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
		left, _ := away.entries.Last()
		load := r.load(r.nodes...)
		r.await(func() error {
			first, _ := r.leader().entries.FirstIndex()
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
		r.must(os.RemoveAll(back.file))
		r.start(config)
		r.awaitReady()
		r.agree()
	})
}

func TestAnIdleClusterTrimsItsLogAndThenWritesNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		base.retention = tight
		base.retention.snapshotBytes = 1 << 30
		r := newRig(t, 3, base)
		for range 20 {
			r.write(r.nodes[0], 10, 4000)
		}
		last := r.agree().Position.Index
		r.await(func() error {
			for _, n := range r.nodes {
				if held := n.entries.Weight(0, last); n.snapshots.Newest().Index < last || held > 3*tight.trailingBytes {
					return unless(false, "%s holds %d bytes of log", n.given.Name, held)
				}
			}
			return nil
		})
		var before map[string]time.Time
		r.await(func() error { // the last trim may still be on its way to the disk
			before = modified(t, r)
			time.Sleep(3 * tight.idle)
			return unless(maps.Equal(before, modified(t, r)), "files are still changing")
		})
		r.must(r.nodes[1].CatchUp(t.Context()))
		r.nodes[2].Status(t.Context())
		time.Sleep(3 * tight.idle)
		if !maps.Equal(before, modified(t, r)) || r.agree().Position.Index != last {
			t.Error("an idle cluster wrote to disk")
		}
	})
}

func modified(t *testing.T, r *rig) map[string]time.Time {
	times := map[string]time.Time{}
	for _, n := range r.nodes {
		err := filepath.Walk(n.given.Dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				times[path] = info.ModTime()
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return times
}

func TestTheLeaderTicksWhenWorkFallsDue(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, Config{})
	n := r.nodes[0]
	due := n.Now() + int64(500*time.Millisecond)
	n.with(func() { n.due = due })
	r.write(n, 1, 0)
	written := n.look().Position.Index
	r.await(func() error { return unless(n.look().Position.Time >= due, "log time has not reached the work") })
	if ticks := n.look().Position.Index - written; ticks > 1 {
		t.Errorf("%d ticks were logged for one deadline", ticks)
	}
}

func TestANodeWithASkewedClockLeadsOnTheClustersTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{})
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		config := r.kill(r.followers()[0])
		joining := config
		joining.Join = []string{r.nodes[0].GossipAddr()}
		node, err := Open(joining)
		r.must(err)
		t.Cleanup(node.Kill)
		node.clock = newClock(time.Now().Add(skew))
		machine, err := openTally(config.Dir)
		r.must(err)
		r.must(node.Start(machine))
		skewed := &testNode{node, machine, config}
		r.nodes = append(r.nodes, skewed)
		r.awaitReady()
		r.must(skewed.TransferLeader(t.Context(), config.Name))
		time.Sleep(200 * time.Millisecond)
		before := skewed.look().Position.Time
		r.write(skewed, 1, 0)
		stamp := skewed.look().Position.Time
		if off := time.Since(time.Unix(0, stamp)).Abs(); off > patience || stamp <= before {
			t.Errorf("with a clock %s out, log time is %s out and moved %d ns", skew, off, stamp-before)
		}
	}
}

func TestCatchUpSeesWhatAnotherNodeHadConfirmed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{})
	slow := r.followers()[0]
	slow.with(func() { slow.beforeApply = func(Entry) error { time.Sleep(30 * time.Millisecond); return nil } })
	for want := uint64(1); want <= 5; want++ {
		r.write(r.leader(), 1, 0)
		r.must(slow.CatchUp(t.Context()))
		if total := slow.look().Total; total != want {
			t.Fatalf("caught up to %d commands, want %d", total, want)
		}
	}
}

func TestAnErrorFromTheMachineStopsOnlyThatNode(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{})
	broken, cause := r.leader(), errors.New("unknown command")
	survivor := r.followers()[0]
	broken.with(func() { broken.beforeApply = func(Entry) error { return cause } })
	r.write(survivor, 1, 0)
	if err := r.awaitFailure(broken); !errors.Is(err, cause) {
		t.Errorf("stopped with %v", err)
	}
	r.write(survivor, 1, 0)
}

func TestAFlippedBitInTheLastAppendIsMendedFromTheLeader(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{LogStore: raftlog.WAL, retention: retention{snapshotBytes: 1 << 30, trailingBytes: 1 << 30, idle: time.Hour}})
	r.write(r.nodes[0], 1, 0)
	r.agree()
	follower := r.followers()[0]
	config := r.kill(follower)
	held, _ := follower.entries.Last()

	segments, err := filepath.Glob(filepath.Join(config.Dir, datadir.Log, "wal", "*.wal"))
	r.must(err)
	data, err := os.ReadFile(slices.Max(segments))
	r.must(err)
	const endMarker = 8
	data[len(bytes.TrimRight(data, "\x00"))-endMarker-1] ^= 1
	r.must(os.WriteFile(slices.Max(segments), data, 0o600))

	restarted := r.start(config)
	r.awaitReady()
	if got := restarted.Integrity(); restarted.findings.Last >= held || got.Condition != Sound || got.Repairs != 1 || restarted.id != follower.id {
		t.Errorf("its log ended at %d of %d, and now it is %+v", restarted.findings.Last, held, got)
	}
	if total := r.agree().Total; total != 1 {
		t.Errorf("%d commands after the restart, want 1", total)
	}
}

func TestAFlippedBitInTheLogHasThatNodeRebuilt(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		marker := []byte("a run of bytes to look for on disk")
		_, _, err := r.nodes[0].confirm(t.Context(), 1, marker)
		r.must(err)
		r.agree() // so that on no node is the marker in the last append
		r.write(r.nodes[0], 1, 0)
		r.agree()
		config := r.kill(r.followers()[0])
		r.must(filepath.Walk(filepath.Join(config.Dir, datadir.Log), func(path string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			flipped := strings.ReplaceAll(string(data), string(marker), "A"+string(marker[1:]))
			return errors.Join(err, os.WriteFile(path, []byte(flipped), 0o600))
		}))
		if repair := r.rebuild(config).Integrity().LastRepair; !strings.Contains(repair.Cause, config.Dir) {
			t.Errorf("it was rebuilt because %s", repair.Cause)
		}
		r.awaitRoles(3, 0)
		if total := r.agree().Total; total != 2 {
			t.Errorf("%d commands after the rebuild, want 2", total)
		}
	})
}
