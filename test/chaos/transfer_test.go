//go:build faults

package chaos

import (
	"crypto/rand"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

var transfers = flag.Bool("transfers", false, "also run the tests of slow snapshot transfers, which log over 1 GiB")

func startForTransfer(t *testing.T) *rig {
	if !*transfers {
		t.Skip("needs -transfers")
	}
	return startRig(t, faults.Plan{ShortLog: true})
}

// beginSlowTransfer has the leader send a follower a snapshot of the given messages, over a link
// that takes half a second for each.
func (r *rig) beginSlowTransfer(leader, follower *proc.Node, messages int) (body []byte) {
	body = make([]byte, 128<<10)
	_, _ = rand.Read(body) // so that it does not compress
	follower.Kill()
	r.publishMany(r.dial(only(leader)), "jobs", messages, body)
	time.Sleep(longestFault) // the log is held for a node that was heard from lately
	r.outgrowLog(leader, 0)
	snapshots := func() int {
		entries, _ := os.ReadDir(filepath.Join(follower.Dir, "snapshots"))
		return len(entries)
	}
	before := snapshots()
	r.start(follower)
	r.breakLinks(links(only(leader), only(follower), 500*time.Millisecond))
	testkit.Eventually(r.t, func() error { return unless(snapshots() > before, "no snapshot is arriving") })
	return body
}

func TestOneTransferIsEnoughThoughOverAGibibyteIsLoggedDuringIt(t *testing.T) {
	const messages, ballast = 400, 3900 << 10
	r := startForTransfer(t)
	leader := r.cluster.Leader()
	body := r.beginSlowTransfer(leader, r.others(leader)[0], messages)
	for range (1280 << 20) / ballast {
		r.logBallast(leader, ballast)
	}
	if r.logged(installLine) > 0 {
		t.Fatal("the transfer ended before the log was written")
	}
	r.mend()
	r.expectBodies("jobs", messages, body)
	if installs := r.logged(installLine); installs != 1 {
		t.Errorf("%d snapshots were installed, want 1", installs)
	}
}

// The old leader wakes with part of a snapshot still to send, to a node that has since
// acknowledged entries that only the new leader also has.
func TestADeposedLeadersTransferTakesNothingFromItsReceiver(t *testing.T) {
	const messages, later = 40, 20
	r := startForTransfer(t)
	old := r.cluster.Leader()
	receiver, successor := r.others(old)[0], r.others(old)[1]
	body := r.beginSlowTransfer(old, receiver, messages)
	old.Freeze()
	r.mend()
	r.publishMany(r.dial(only(successor)), "jobs", later, body)
	successor.Kill()
	old.Thaw()
	r.publishMany(r.dial(only(receiver)), "jobs", 1, body)
	r.start(successor)
	r.expectBodies("jobs", messages+later+1, body)
	if repairs := r.repairs(); repairs > 0 {
		t.Errorf("%d repairs", repairs)
	}
}
