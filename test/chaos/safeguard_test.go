//go:build faults

package chaos

import (
	"errors"
	"testing"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/history"
)

// These tests show that the checks can fail.

func TestWithoutFsyncTheHistoryShowsALoss(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{LoseUnsynced: true})
	l := r.startLoad((*load).post)
	r.inject(func(p *faults.Plan) { p.NoFsync = true })
	for range 2 { // the first few may have been synced still
		l.awaitConfirms()
	}
	killEveryNode(r, nil, 0)
	r.mend()
	expectFinding(t, l.finish(), history.Lost)
}

func TestWithoutDedupTheHistoryShowsADuplicate(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{NoDedup: true})
	l := r.startLoad((*load).post, (*load).post, (*load).post)
	c := r.dial(r.members)
	l.consumers.running.Go(func() { l.read(l.consumers.ctx, c, backlogQueue, 1) })
	testkit.Eventually(t, func() error {
		forceResend(r, nil, 0)
		r.mend()
		r.settle()
		l.awaitConfirms()
		if len(l.Check()[history.StoredTwice]) == 0 {
			return errors.New("the check has seen no duplicate")
		}
		return nil
	})
	expectFinding(t, l.finish(), history.StoredTwice)
}

func expectFinding(t *testing.T, all history.Findings, want history.Violation) {
	t.Helper()
	found := all[want]
	if len(found) == 0 {
		t.Fatalf("the check missed that %s; it found: %v", want, all)
	}
	t.Logf("%s, %d times, such as: %s", want, len(found), found[0])
}
