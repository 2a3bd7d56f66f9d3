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

// The rules of quotas have no switch, so the cluster is given other rules than the checks expect.
func TestAQuotaThatBreaksItsRuleIsSeen(t *testing.T) {
	for name, c := range map[string]struct {
		stated, given string
		seen          history.Violation
	}{
		"several keys": {"rate: 8/3650d, per: key", "rate: 8/3650d", history.Misbilled},
		"overdraft":    {"rate: 8/3650d", "rate: 8/3650d, overdraft: true", history.Misbilled},
		"warm-up":      {", warm_up: 1h", "", history.Misbilled},
		"plans":        {"banned: {rate: 0/s}", "banned: {}", history.Misbilled},
		"reservations": {"rate: 40/3650d", "rate: 40/100ms", history.Misbilled},
		"calendar":     {"rate: 30/month, time_zone: America/New_York", "algorithm: fixed-window, rate: 30/s", history.Misbilled},
		"ceiling":      {"limit: 4, adaptive", "limit: 5, adaptive", history.Misbilled},
		"retries":      {"charged: {algorithm: sliding-window, rate: 3/", "charged: {algorithm: sliding-window, rate: 4/", history.OverAdmitted},
	} {
		t.Run(name, func(t *testing.T) {
			expectFinding(t, scenario{Misstated: []string{c.stated, c.given}, Faults: 400, Only: []string{"delay links"}}, c.seen)
		})
	}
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
