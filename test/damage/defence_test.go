//go:build faults

package damage

import (
	"errors"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/defence"
)

// These tests show that the check can fail. Each runs a cell that passes in the matrix.

func trialWithout(t *testing.T, off defence.Defence, c cell) *trial {
	t.Parallel()
	r := startRig(t, t, c.kind.setup, 0)
	r.switchOff(r.victim, off)
	return &trial{rig: r, cell: c}
}

func (tr *trial) expectFailure(want error) {
	tr.t.Helper()
	_, err := tr.run()
	if !errors.Is(err, want) {
		tr.t.Fatalf("the check missed that %v; it says: %v", want, err)
	}
	tr.t.Log(err)
}

// expectLoss lets the victim and the lagging node elect, and the whole copy give way to them.
func (tr *trial) expectLoss() {
	tr.mustElect = true
	tr.switchOff(tr.other, defence.TruncationGuard)
	tr.expectFailure(errLost)
}

func TestWithoutExaminationMessagesAreLost(t *testing.T) {
	trialWithout(t, defence.Examination, cell{kindNamed("last-segment"), situation{stopped: true, lagging: true}, remove}).expectLoss()
}

func TestWithoutAbstentionATornAppendIsLost(t *testing.T) {
	trialWithout(t, defence.Abstention, cell{kindNamed("last-segment"), situation{stopped: true, lagging: true}, flipEnd}).expectLoss()
}

// expectStuck gives up once a sound node has scrubbed many times over. The defence is then switched
// on again, and the same check must pass, which shows that nothing else held the victim up.
func (tr *trial) expectStuck(condition cluster.Condition) {
	const enough = 15
	var from uint64
	tr.hopeless = func() bool {
		other, err := selfOf(tr.other)
		if from == 0 {
			from = other.Scrubs
		}
		victim, _ := selfOf(tr.victim) // one that does not answer is in no condition
		return err == nil && other.Scrubs > from+enough && victim.Condition == condition
	}
	tr.expectFailure(errUnhealed)
	if self, err := selfOf(tr.victim); err != nil || self.Repairs > 0 || !tr.wound.remains() {
		tr.t.Fatalf("the damage should still be there: %+v, %v", self, err)
	}
	tr.hopeless = nil
	tr.switchOff(tr.victim)
	if harmless, err := tr.check(); err != nil || harmless != "" {
		tr.t.Fatalf("with the defence on again, the damage should be reported: %q, %v", harmless, err)
	}
}

func TestWithoutTheScrubDamageGoesUnnoticed(t *testing.T) {
	trialWithout(t, defence.Scrub, cell{kindNamed("last-segment"), situation{}, flipMiddle}).expectStuck(cluster.Sound)
}

func TestWithoutRepairTheVictimStaysDamaged(t *testing.T) {
	trialWithout(t, defence.Repair, cell{kindNamed("last-segment"), situation{stopped: true}, flipMiddle}).expectStuck(cluster.Damaged)
}
