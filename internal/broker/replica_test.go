package broker

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/fsm"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stoppedReplica has applied some entries. Its node has stopped, so only the test calls it.
func stoppedReplica(t *testing.T) replica {
	t.Parallel()
	b, err := Open(Config{Cluster: cluster.Config{Name: "n1", Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}})
	must(t, err)
	t.Cleanup(b.Kill)
	must(t, b.await(t.Context(), func() bool { return b.owner != 0 }))
	b.node.Kill()
	replica{b}.Lost()
	return replica{b}
}

func TestACheckpointReportsExactlyTheEntryThatItHolds(t *testing.T) {
	r, dir := stoppedReplica(t), filepath.Join(t.TempDir(), "checkpoint")
	tick := func() {
		_, err := r.Apply(cluster.Entry{Position: cluster.Position{Index: r.Applied().Index + 1}})
		must(t, err)
	}
	must(t, r.WriteBack())
	tick()
	must(t, r.inspect((*fsm.Machine).WriteBack)) // as Apply does when the write-back set is full
	tick()
	holds, err := r.Checkpoint(dir)
	must(t, err)
	if _, err := os.Stat(filepath.Join(dir, "LOCK")); err == nil {
		t.Error("reading the checkpoint left a file in it")
	}
	must(t, r.Restore(dir))
	if restored := r.Applied().Index; restored != holds {
		t.Errorf("the checkpoint was said to hold entry %d, and holds %d", holds, restored)
	}
}

func TestAFailedRestoreSaysWhyAndLeavesNothingToPanic(t *testing.T) {
	r, dir := stoppedReplica(t), filepath.Join(t.TempDir(), "checkpoint")
	_, err := r.Checkpoint(dir)
	must(t, err)
	manifests, err := filepath.Glob(filepath.Join(dir, "MANIFEST-*"))
	must(t, err)
	must(t, os.Remove(manifests[0]))
	if err := r.Restore(dir); !errors.Is(err, datadir.ErrDamaged) || !strings.Contains(err.Error(), "MANIFEST") {
		t.Errorf("restoring gave %v", err)
	}
	if _, err := r.Checkpoint(dir + "2"); err == nil {
		t.Error("a checkpoint was made of no state")
	}
	if r.copyState(dir+"3") == nil || r.inspect((*fsm.Machine).WriteBack) == nil {
		t.Error("the state can still be examined")
	}
	r.reclaim(t.Context())
	must(t, r.Close())
}
