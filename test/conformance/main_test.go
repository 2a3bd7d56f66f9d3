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
	t.Parallel()
	s := suite{startDrivers(t), startCluster(t, 1, "--max-message", "1MiB")}
	// These keep a driver so busy that it would miss the other scenarios' deadlines.
	t.Run("many queues", s.manyQueues)
	t.Run("many keys", s.manyKeys)
	t.Run("many waiters", s.manyWaiters)
	for _, scenario := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"rolling restart", s.rollingRestart},
		{"failover", s.failover},
		{"frozen node", s.frozenNode},
		{"lost permits", s.lostPermits},
		{"lost grants", s.lostGrants},
		{"calls in a row", s.callsInARow},
		{"late permit", s.latePermit},
		{"outage", s.outage},
		{"malformed answers", s.malformedAnswers},
		{"unknown frames", s.unknownFrames},
		{"discovery", s.discovery},
		{"unreachable addresses", s.unreachableAddresses},
		{"strangers", s.strangers},
		{"learned over TLS", s.learnedOverTLS},
		{"no discovery", s.noDiscovery},
		{"blocked queue", s.blockedQueue},
		{"blocked key", s.blockedKey},
		{"overloaded node", s.overloadedNode},
		{"recall", s.recall},
		{"verdicts", s.verdicts},
		{"dead letters", s.deadLetters},
		{"not text", s.notText},
		{"long handler", s.longHandler},
		{"graceful stop", s.gracefulStop},
		{"message fields", s.messageFields},
		{"oversized message", s.oversizedMessage},
		{"refusals", s.refusals},
		{"logins", s.logins},
		{"trace context", s.traceContext},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			scenario.run(t)
		})
	}
}
