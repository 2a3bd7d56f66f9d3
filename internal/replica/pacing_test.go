package replica

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestABurstShrinksWhileCommandsAreSlowAndGrowsBack(t *testing.T) {
	var ps Proposals
	burstAfter := func(commands int, each time.Duration) int {
		for range 100 {
			ps.applied(fsm.Entry{Batches: []fsm.Batch{{Commands: make([][]byte, commands)}}}, time.Duration(commands)*each)
		}
		return ps.Burst() / 100
	}
	testkit.Equal(t, "hundreds at 20 µs", burstAfter(1000, 20*time.Microsecond), 5)
	testkit.Equal(t, "hundreds after entries that mostly ran jobs", burstAfter(3, time.Second), 5)
	testkit.Equal(t, "hundreds at 1 ms", burstAfter(leastBurst, time.Millisecond), leastBurst/100)
	testkit.Equal(t, "hundreds at 7 µs", burstAfter(leastBurst, 7*time.Microsecond), 14)
}
