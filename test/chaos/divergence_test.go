//go:build faults

package chaos

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/defence"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// temptAFork leaves a deposed leader with an entry of its own where the next leader has another,
// and has that leader pause between reading its last index and its commit index. The pause falls on
// the right append about every other time.
func (r *rig) temptAFork() {
	r.settle()
	old := r.cluster.Leader()
	rest, c := r.others(old), r.dial(only(old))
	r.publishMany(c, "jobs", 1, nil)
	r.inject(func(p *faults.Plan) {
		p.Links = append(links(only(old), rest, 0), links(rest, only(old), 0)...)
		p.PauseAppends = map[string]time.Duration{rest[0].Name: 50 * time.Millisecond, rest[1].Name: 50 * time.Millisecond}
	})
	time.Sleep(briefFault)
	confirm, err := c.PublishAsync(r.t.Context(), "jobs", nil)
	testkit.Must(r.t, err)
	r.publishMany(r.dial(rest), "jobs", 1, nil)
	r.mend()
	_, err = confirm.Wait(r.t.Context())
	testkit.Must(r.t, err)
}

func TestAPausedLeaderNeverCommitsAnothersStaleEntry(t *testing.T) {
	t.Parallel()
	const rounds = 8
	r := startRig(t, faults.Plan{})
	for range rounds {
		r.temptAFork()
	}
	r.expectBodies("jobs", 3*rounds, nil)
	if r.logged("diverged") > 0 {
		t.Error("a replica diverged")
	}
}

func TestWithoutTheClampTheLogForksAndTheNodeStops(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{Without: []defence.Defence{defence.CommitClamp, defence.Comparison}})
	testkit.Eventually(t, func() error {
		r.temptAFork()
		return unless(r.logged("the leader's log differs") > 0, "no fork yet")
	})
	r.audit()
}

// misapply has a node miss one message that the others store.
func (r *rig) misapply(odd *proc.Node, via []*proc.Node) {
	r.inject(func(p *faults.Plan) { p.Diverge = []string{odd.Name} })
	testkit.Must(r.t, call(r.t.Context(), via[0], http.MethodPost, "/v1/queues/jobs/messages", marked, new(any)))
	time.Sleep(briefFault)
	r.mend()
}

func TestAReplicaThatDiffersStopsAndIsRebuilt(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, faults.Plan{})
			odd := r.cluster.Leader()
			if role == "follower" {
				odd = r.others(odd)[0]
			}
			r.publishEach(r.members, 5)
			r.misapply(odd, r.others(odd))
			r.awaitRepair(odd, "differently from the majority")
			r.expectBodies("jobs", 6, marked)
			if repairs := r.repairs(); repairs != 1 {
				t.Errorf("%d repairs in all", repairs)
			}
		})
	}
}

func TestWithoutTheComparisonReplicasDifferInSilence(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{Without: []defence.Defence{defence.Comparison}})
	r.misapply(r.members[0], r.members[1:])
	if r.settle(); len(r.hashes()) != 2 {
		t.Errorf("the replicas have the hashes %v", r.hashes())
	}
}

func TestWithNoMajorityViewAllRefuseWritesUntilThereIsOne(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{})
	right, odd, absent := r.members[0], r.members[1], r.members[2]
	absent.Kill()
	r.publishEach(only(right), 5)
	r.misapply(odd, only(right))
	expectDispute := func() {
		for _, n := range r.others(absent) {
			r.awaitCondition(n, cluster.Disputed)
			err := call(t.Context(), n, http.MethodPost, "/v1/queues/jobs/messages", marked, new(any))
			if err == nil || !strings.Contains(err.Error(), "replicas differ") {
				t.Fatalf("a publish to %s gave %v", n.Name, err)
			}
		}
	}
	expectDispute()
	kill(r, odd, 0) // a restart settles nothing
	expectDispute()

	r.start(absent)
	r.awaitRepair(odd, "differently from the majority")
	r.expectBodies("jobs", 6, marked)
}
