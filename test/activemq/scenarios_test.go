//go:build activemq

package activemq

import (
	"path/filepath"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/test/toolchain"
)

func runScenarios(t *testing.T, product string, usual, failing listeners, extraSuites ...string) {
	t.Run("JMS", func(t *testing.T) {
		args := []string{"Scenario", product, usual.url(), failing.url(), "Messages", "Acks", "Destinations", "Routed", "Special", "Flow", "Spring", "Xa"}
		scenarios(t, java(t, append(args, extraSuites...)...))
	})
	t.Run("STOMP", func(t *testing.T) {
		scenarios(t, command(t, python, "testdata/stomp_scenarios.py", usual.stomp, failing.stomp))
	})
	t.Run("PHP", func(t *testing.T) {
		scenarios(t, command(t, "php", "testdata/stomp_scenarios.php", usual.stomp))
	})
}

func TestTheScenariosDescribeActiveMQ(t *testing.T) {
	t.Parallel()
	runScenarios(t, "activemq", startActiveMQ(t, false, toolchain.SmallJVM...), startActiveMQ(t, true, toolchain.SmallJVM...))
}

// The clients use a follower, so every request makes the longer trip.
func TestTheScenariosPassOnSluice(t *testing.T) {
	t.Parallel()
	cluster := proc.Start(t, 3)
	routes, err := filepath.Abs("testdata/routed.yaml") // commands run in an empty directory
	testkit.Must(t, err)
	cluster.Sluice("apply", routes)
	cluster.Sluice("queue", "set", "block.>", "--memory-limit", "64KiB", "--cursor", "memory")
	cluster.Sluice("queue", "set", "fail.>", "--memory-limit", "64KiB", "--cursor", "memory", "--when-full", "fail")
	follower := listenersOf(cluster.Others(cluster.Leader())[0])
	runScenarios(t, "sluice", follower, follower, "Refusals")
}

func listenersOf(n *proc.Node) listeners {
	return listeners{openwire: n.IP + ":61616", stomp: n.IP + ":61613"}
}
