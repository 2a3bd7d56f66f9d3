package conformance

import (
	"flag"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

var patience = flag.Duration("patience", testkit.Patience, "how long to wait for a driver or a node")

func TestMain(m *testing.M) {
	testkit.SideBySide(6)
	proc.Main(m)
}

// maxMessage is that of the shared node.
const maxMessage = 1 << 20

// suite is what the scenarios share. Those that harm a node start a cluster of their own.
type suite struct {
	drivers []*driver
	shared  *cluster
}

func TestConformance(t *testing.T) {
	testkit.Long(t, "real processes")
	s := suite{startDrivers(t), startCluster(t, 1, "--max-message", "1MiB")}
	for _, scenario := range []struct {
		name string
		run  func(suite, *testing.T)
	}{
		{"rolling restart", suite.rollingRestart},
		{"failover", suite.failover},
		{"frozen node", suite.frozenNode},
		{"lost permits", suite.lostPermits},
		{"outage", suite.outage},
		{"malformed answers", suite.malformedAnswers},
		{"unknown frames", suite.unknownFrames},
		{"discovery", suite.discovery},
		{"unreachable addresses", suite.unreachableAddresses},
		{"strangers", suite.strangers},
		{"no discovery", suite.noDiscovery},
		{"blocked queue", suite.blockedQueue},
		{"blocked key", suite.blockedKey},
		{"recall", suite.recall},
		{"verdicts", suite.verdicts},
		{"dead letters", suite.deadLetters},
		{"not text", suite.notText},
		{"long handler", suite.longHandler},
		{"graceful stop", suite.gracefulStop},
		{"message fields", suite.messageFields},
		{"oversized message", suite.oversizedMessage},
		{"refusals", suite.refusals},
		{"logins", suite.logins},
		{"trace context", suite.traceContext},
		{"many queues", suite.manyQueues},
		{"many keys", suite.manyKeys},
		{"many waiters", suite.manyWaiters},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			scenario.run(s, t)
		})
	}
}
