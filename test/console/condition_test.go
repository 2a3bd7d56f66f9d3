package console

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/console"
)

// stagedSite is the console of a real node, with the members that a test gives it.
type stagedSite struct {
	*site
	status atomic.Pointer[cluster.Status]
	admin  *admin.Service
}

func newStagedSite(t *testing.T, members ...cluster.Member) *stagedSite {
	s := &stagedSite{site: &site{T: t}}
	s.stage(members...)
	b, err := core.Open(core.Config{Cluster: cluster.Config{Name: "n1", Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}})
	testkit.Must(s, err)
	t.Cleanup(func() { testkit.Must(s, b.Close()) })
	server := httptest.NewServer(console.NewWithStatus(b.Admin, func(admin.Cluster, context.Context) (cluster.Status, error) {
		return *s.status.Load(), nil
	}))
	t.Cleanup(server.Close)
	s.url, s.admin = server.URL, b.Admin
	return s
}

func (s *stagedSite) stage(members ...cluster.Member) {
	s.status.Store(&cluster.Status{Leader: "n1", Nodes: members})
}

func member(name string, healthy bool, integrity cluster.Integrity) cluster.Member {
	return cluster.Member{Name: name, Role: cluster.RoleFollower, Healthy: healthy, Version: "v1", Integrity: integrity}
}

func repairedFor(cause string) *datadir.Repair {
	return &datadir.Repair{At: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), Cause: cause}
}

func TestTheNodeTableShowsConditionsRepairsAndScrubs(t *testing.T) {
	t.Parallel()
	s := newStagedSite(t,
		member("n2", true, cluster.Integrity{Condition: cluster.Sound, Scrubs: 3, ScrubAge: 7500}),
		member("n3", false, cluster.Integrity{Condition: cluster.Rebuilding, Detail: "half copied", Repairs: 2, LastRepair: repairedFor("a bad checksum")}),
		member("old", true, cluster.Integrity{}),
		member("silent", false, cluster.Integrity{}))
	s.expect("GET /", nil, http.StatusOK,
		"n2 ready follower v1 0 0 2h 5m ago", "n3 rebuilding follower v1 0 2 not yet",
		"old ready follower v1 0 – –", "silent not ready follower v1 0 – –",
		"n3 : half copied", "n3 was last repaired at 2026-03-01 12:00:00 UTC: a bad checksum",
		"Not answering, or not ready: silent.")
}

func TestEveryConditionButSoundNeedsAttention(t *testing.T) {
	t.Parallel()
	s := newStagedSite(t)
	for condition, meaning := range map[cluster.Condition]string{
		cluster.Unsure: "Its log", cluster.Damaged: "It waits", cluster.Rebuilding: "It has set", cluster.Stalled: "Its disk", cluster.Disputed: "Replicas differ",
	} {
		s.stage(member("n2", false, cluster.Integrity{Condition: condition}))
		s.expect("GET /", nil, http.StatusOK, "Needs attention n2 is "+string(condition)+" "+meaning)
	}
	s.stage(member("n2", true, cluster.Integrity{Condition: cluster.Sound, Repairs: 1, LastRepair: repairedFor("a bad checksum")}))
	if text := s.expect("GET /", nil, http.StatusOK, "a bad checksum").text(); strings.Contains(text, "Needs attention") {
		t.Errorf("a repair that is over needs attention: %s", text)
	}
}
