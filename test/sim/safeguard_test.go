//go:build faults

package sim

import (
	"slices"
	"testing"

	"github.com/sluicemq/sluice/internal/defence"
	"github.com/sluicemq/sluice/test/history"
)

// These tests show that the simulator finds what a defence prevents. To be quick, each narrows the faults
// to one kind, or makes a rare feature certain.

func TestWithoutTheClampTheLogForks(t *testing.T) {
	expectFinding(t, scenario{Without: []defence.Defence{defence.CommitClamp}, Faults: 4, Only: []string{"depose a leader while appends pause"}}, diverged)
}

func TestWithoutExaminationALogIsLost(t *testing.T) {
	expectFinding(t, scenario{Without: []defence.Defence{defence.Examination}, Faults: 1, Only: []string{"damage a log behind a laggard"}}, history.Lost)
}

func TestWithoutSteppedReleaseAConsumersDeathOverrunsAnEntry(t *testing.T) {
	expectFinding(t, withRare("hoard", defence.SteppedRelease), overran)
}

func TestWithoutSteppedFanOutAWideTopicOverrunsAnEntry(t *testing.T) {
	expectFinding(t, withRare("wide topic", defence.SteppedFanOut), overran)
}

// A time that wraps is in the past, so the counter is taken for refilled unless something has stopped first.
func TestWithoutSaturationAFarRefillBreaksTheCluster(t *testing.T) {
	expectFinding(t, withRare("far refill", defence.Saturation), history.OverAdmitted, stopped, restless, negativeWait)
}

// withRare has one mild fault, as the feature needs none.
func withRare(feature string, without ...defence.Defence) scenario {
	return scenario{Without: without, With: []string{feature}, Faults: 1, Only: []string{"delay links"}}
}

// expectFinding tries one seed after another, as a seed does not fix its run.
func expectFinding(t *testing.T, s scenario, anyOf ...history.Violation) {
	const mostSeeds = 100
	t.Parallel()
	for i := range uint64(mostSeeds) {
		s.Seed = *firstSeed + i
		r := s.runApart(t).discardLog()
		t.Logf("seed %d, in %v of CPU: %v", s.Seed, r.cpu, r.Findings)
		if slices.ContainsFunc(anyOf, func(v history.Violation) bool { return len(r.Findings[v]) > 0 }) {
			return
		}
	}
	t.Errorf("%d seeds missed that %s", mostSeeds, anyOf[0])
}
