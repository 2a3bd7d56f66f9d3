//go:build activemq

package activemq

import (
	"path/filepath"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// These scenarios show what ActiveMQ has no equal of, so they run only on Sluice.
func TestPoliciesAndExplainWorkForUnchangedListeners(t *testing.T) {
	t.Parallel()
	cluster := proc.Start(t, 1)
	policy, err := filepath.Abs("testdata/retries.yaml")
	testkit.Must(t, err)
	cluster.Sluice("apply", policy)
	node := cluster.Leader()
	url := listenersOf(node).url()
	for _, suite := range []string{"Retries", "Pacing"} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			scenarios(t, java(t, "-Dapi=http://"+node.IP+":7401", "Scenario", "sluice", url, url, suite))
		})
	}
}
