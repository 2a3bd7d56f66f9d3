//go:build faults

package damage

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/testkit"
)

// temptation is how long nodes are left in a position to do wrong. An election takes them under
// half a second, and a damaged node sets its files aside after one. Too short a time could only
// hide a fault, and never fail a sound node.
const temptation = 1500 * time.Millisecond

// situation is how the cluster stands when the victim is damaged.
type situation struct{ leader, stopped, lagging bool }

var situations = func() (all []situation) {
	for i := range 8 {
		all = append(all, situation{i&4 == 0, i&2 != 0, i&1 != 0})
	}
	return all
}()

func (s situation) String() string {
	words := []string{"follower", "running", "level"}
	for i, holds := range []bool{s.leader, s.stopped, s.lagging} {
		if holds {
			words[i] = []string{"leader", "stopped", "lagging"}[i]
		}
	}
	return strings.Join(words, "-")
}

// cell is one case of the matrix.
type cell struct {
	kind kind
	situation
	harm harm
}

// trial is a cell being run.
type trial struct {
	*rig
	cell
	bit int
	// mustElect waits for the victim and the lagging node to elect a leader, however long that takes.
	mustElect bool
	// hopeless, if set, ends a wait that would otherwise last out the patience.
	hopeless func() bool

	before map[string]cluster.Member
	wound  wound
	// logged is how much the victim's process had logged before the damage.
	logged      int
	asideBefore int64
}

// run returns why the damage was harmless, or nothing if it was reported, or how the cluster failed.
func (tr *trial) run() (harmless string, err error) {
	tr.prepare()
	if tr.stopped {
		err = tr.damageStopped()
	} else {
		err = tr.damageRunning()
	}
	if err != nil {
		return "", err
	}
	return tr.check()
}

// prepare leaves confirmed messages in the victim's snapshot, and later ones in its log alone.
func (tr *trial) prepare() {
	testkit.Eventually(tr.t, func() (err error) {
		tr.before, err = tr.soundVoters()
		return err
	})
	leader := tr.other
	if tr.leader {
		leader = tr.victim
	}
	tr.appoint(leader)
	tr.publish()
	if tr.lagging {
		tr.third.Kill()
		tr.publish()
	}
	if tr.kind.stock != nil {
		tr.kind.stock(tr.rig)
	}
	tr.snapshot()
	tr.appoint(leader)
	if tr.mustElect {
		// The end of the lagging node's incarnation is an entry too, and the last append must be a message.
		testkit.Until(tr.t, "the lagging node is given up", func() bool {
			return strings.Contains(tr.victim.Stderr()+tr.other.Stderr(), `releasing what its clients held" node=`+tr.third.Name)
		})
	}
	tr.publish()
}

func (tr *trial) damage() {
	var err error
	tr.asideBefore = tr.setAsideAt()
	tr.wound, err = tr.harm.inflict(tr.victim.Dir, tr.kind, tr.bit)
	testkit.Must(tr.t, err)
	tr.t.Log(tr.wound)
}

// damageStopped brings the one whole copy of the last messages back last.
func (tr *trial) damageStopped() error {
	tr.victim.Kill()
	if tr.lagging {
		tr.other.Kill()
	}
	tr.damage()
	if tr.start(tr.victim); !tr.lagging {
		return nil
	}
	tr.start(tr.third)
	var met time.Time
	err := tr.await(func() error {
		status, err := statusOf(tr.victim)
		if err != nil || status.Leader != "" && tr.victim.Get("/readyz", new(struct{})) == nil {
			return err
		}
		for _, m := range status.Nodes {
			if m.Name == tr.third.Name && m.Condition != "" && met.IsZero() {
				met = time.Now()
			}
		}
		if tr.mustElect || met.IsZero() || time.Since(met) < temptation {
			return fmt.Errorf("the victim and the lagging node have yet to meet or elect: %+v", status)
		}
		return nil
	}, tr.victim, tr.third)
	if err == nil {
		err = tr.expectFilesKept()
	}
	tr.start(tr.other)
	return err
}

// damageRunning holds the victim still only so that the file stays while it is found and changed.
func (tr *trial) damageRunning() error {
	tr.logged = len(tr.victim.Stderr())
	tr.victim.Freeze()
	tr.damage()
	if tr.victim.Thaw(); !tr.lagging {
		return nil
	}
	var self cluster.Member
	scrubs := scrubWatch{}
	err := tr.await(func() (err error) {
		if self, err = selfOf(tr.victim); err != nil || self.Condition != cluster.Sound {
			return err
		}
		return scrubs.finished(self)
	}, tr.victim, tr.other)
	if err != nil {
		return err
	}
	if self.Condition != cluster.Sound {
		ctx, cancel := context.WithTimeout(tr.t.Context(), temptation)
		defer cancel()
		_ = tr.offer(ctx, tr.other) // the victim need not help to confirm it, but answers for it if it does
		<-ctx.Done()
	}
	err = tr.expectFilesKept()
	tr.start(tr.third)
	return err
}
