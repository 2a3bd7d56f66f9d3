package replica

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
)

func startReplica(t *testing.T) *Replica {
	r, err := Open(cluster.Config{Name: "n1", Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}, func(cause error) { panic(cause) })
	testkit.Must(t, err)
	testkit.Must(t, r.Start())
	t.Cleanup(func() { testkit.Must(t, r.Close(func() error { r.host.Kill(); return nil })) })
	testkit.Until(t, "it has an incarnation", func() bool { return r.proposals.Owner() != 0 })
	return r
}

// stoppedReplica has applied some entries. Its node has stopped, so only the test calls it.
func stoppedReplica(t *testing.T) stateMachine {
	t.Parallel()
	r := stateMachine{startReplica(t)}
	r.r.host.Kill()
	r.Lost()
	return r
}

func TestACheckpointReportsExactlyTheEntryThatItHolds(t *testing.T) {
	r, dir := stoppedReplica(t), filepath.Join(t.TempDir(), "checkpoint")
	tick := func() {
		_, err := r.Apply(group.Entry{Position: group.Position{Index: r.Applied().Index + 1}})
		testkit.Must(t, err)
	}
	testkit.Must(t, r.WriteBack())
	tick()
	testkit.Must(t, r.r.writeBackBetweenEntries()) // as Apply does when the write-back set is full
	tick()
	holds, err := r.Checkpoint(dir)
	testkit.Must(t, err)
	if _, err := os.Stat(filepath.Join(dir, "LOCK")); err == nil {
		t.Error("reading the checkpoint left a file in it")
	}
	testkit.Must(t, r.Restore(dir))
	if restored := r.Applied().Index; restored != holds {
		t.Errorf("the checkpoint was said to hold entry %d, and holds %d", holds, restored)
	}
}

func TestAFailedRestoreSaysWhyAndLeavesNothingToPanic(t *testing.T) {
	r, dir := stoppedReplica(t), filepath.Join(t.TempDir(), "checkpoint")
	_, err := r.Checkpoint(dir)
	testkit.Must(t, err)
	manifests, err := filepath.Glob(filepath.Join(dir, "MANIFEST-*"))
	testkit.Must(t, err)
	testkit.Must(t, os.Remove(manifests[0]))
	if err := r.Restore(dir); !errors.Is(err, datadir.ErrDamaged) || !strings.Contains(err.Error(), "MANIFEST") {
		t.Errorf("restoring gave %v", err)
	}
	if _, err := r.Checkpoint(dir + "2"); err == nil {
		t.Error("a checkpoint was made of no state")
	}
	if r.r.Audit(t.Context(), nil) == nil || r.r.Read(func(fsm.View) error { return nil }) == nil {
		t.Error("the state can still be examined")
	}
	(&reclaimer{replica: r.r}).reclaim(t.Context())
}

// novelty is a command as a later release might extend it.
type novelty struct {
	fsm.Manage
	needs codec.Level
}

func (n *novelty) Code(c *codec.Coder) {
	n.Manage.Code(c)
	c.Require(n.needs)
}

func TestACommandIsProposedOnlyAtALevelThatHasBeenLogged(t *testing.T) {
	t.Parallel()
	r := startReplica(t)
	testkit.Until(t, "the level is logged", func() bool {
		r.Lock()
		defer r.Unlock()
		return r.State().Level() == codec.Latest
	})
	for needs, want := range map[codec.Level]refusal.Code{codec.Latest: refusal.NotFound, codec.Latest + 1: refusal.BadRequest} {
		answer := make(chan *refusal.Error, 1)
		r.Lock()
		r.Proposals().Propose(&novelty{fsm.Manage{Queue: "absent", Action: fsm.Pause}, needs}, OnAnswer(func(a *fsm.Answer) { answer <- a.Refusal }))
		r.Unlock()
		if got := <-answer; got == nil || got.Code != want {
			t.Errorf("at level %d: got %v, want %s", needs, got, want)
		}
	}
}
