//go:build faults

package chaos

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/defence"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func (r *rig) slowDisks(each time.Duration, nodes ...*proc.Node) {
	r.inject(func(p *faults.Plan) {
		p.SlowDisks = map[string]time.Duration{}
		for _, n := range nodes {
			p.SlowDisks[n.Name] = each
		}
	})
}

func TestALeaderWhoseDiskHangsIsReplacedAndComesBack(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"wal", "bolt"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, faults.Plan{}, "--log-store", store)
			stuck := r.cluster.Leader()
			c := r.dial(append(only(stuck), r.others(stuck)...))
			r.publishMany(c, "jobs", 1, marked)
			r.slowDisks(time.Hour, stuck)
			r.publishMany(c, "jobs", 1, marked)
			r.awaitCondition(stuck, cluster.Stalled)
			if err := stuck.Get("/readyz", new(any)); err == nil || !strings.Contains(err.Error(), "disk does not answer") {
				t.Errorf("its readiness is %v", err)
			}
			r.mend()
			r.expectBodies("jobs", 2, marked)
			if repairs := r.repairs(); repairs > 0 {
				t.Errorf("%d repairs", repairs)
			}
		})
	}
}

func TestWithoutTheWatchAHungLeaderStopsTheCluster(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{Without: []defence.Defence{defence.StallWatch}})
	stuck := r.cluster.Leader()
	c := r.dial(r.others(stuck))
	r.slowDisks(time.Hour, stuck)
	ctx, cancel := context.WithTimeout(t.Context(), longestFault)
	defer cancel()
	if _, err := c.Publish(ctx, "jobs", nil); err == nil {
		t.Error("a publish was confirmed")
	}
	r.mend()
}

// The ballast fills a segment, and starting the next takes the most syncs in a row.
func TestSyncsThatTakeASecondCauseNoElection(t *testing.T) {
	r := startRig(t, faults.Plan{})
	term := r.status().Term
	for range 4 {
		r.logBallast(r.members[0], 3900<<10)
	}
	r.slowDisks(time.Second, r.members...)
	r.logBallast(r.members[0], 2<<20)
	r.publishEach(r.members, 2)
	r.mend()
	if now, stalls := r.status().Term, r.logged("disk does not answer"); now != term || stalls > 0 {
		t.Errorf("the term went from %d to %d, with %d stalls", term, now, stalls)
	}
}

func TestAFollowerThatIsFarBehindIsNotReady(t *testing.T) {
	r := startRig(t, faults.Plan{})
	leader := r.cluster.Leader()
	laggard := r.others(leader)[0]
	r.breakLinks(links(only(leader), only(laggard), 200*time.Millisecond))
	r.publishEach(only(leader), 3000)
	testkit.Eventually(t, func() error {
		status := r.status()
		member := status.Nodes[slices.IndexFunc(status.Nodes, func(m cluster.Member) bool { return m.Name == laggard.Name })]
		if member.Lag > 1024 && member.Healthy {
			t.Fatalf("it is shown as %+v", member)
		}
		err := laggard.Get("/readyz", new(any))
		return unless(member.Lag > 1024 && err != nil && strings.Contains(err.Error(), "catching up"), "it is %+v, and says %v", member, err)
	})
	r.mend()
	r.settle()
}
