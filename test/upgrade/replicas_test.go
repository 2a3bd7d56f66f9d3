//go:build upgrade

package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// state is a node's answer at /v1/replica/hash.
type state struct {
	Applied uint64
	Hash    string
	// Level is the one that the cluster has logged. A released node leaves it out.
	Level int
}

// sighting is the state that a node had at some index.
type sighting struct {
	state
	node string
}

// replicasAgree pauses the load until the running nodes are seen at one index. Any two that are
// ever seen at the same index, then or at an earlier stage, must have the same state. The level
// must stay 0 while any member is of the release, even one that is down, and must then rise.
func (r *rig) replicasAgree() {
	r.t.Helper()
	const todaysLevel = int(codec.Latest)
	mixed := slices.ContainsFunc(r.Nodes, isReleased)
	r.load.paused(func() {
		testkit.Eventually(r.t, func() error {
			indexes := map[uint64][]string{}
			for _, n := range r.running() {
				seen := sighting{node: describe(n)}
				if err := n.Get("/v1/replica/hash", &seen.state); err != nil {
					return err
				}
				if earlier, ok := r.sightings[seen.Applied]; seen.Hash == "" || ok && earlier.Hash != seen.Hash {
					r.t.Fatalf("the replicas differ:\n%+v\n%+v", earlier, seen)
				}
				if mixed && seen.Level != 0 {
					r.t.Fatalf("%s has level %d, which a member cannot apply", seen.node, seen.Level)
				} else if !mixed && seen.Level != todaysLevel {
					return fmt.Errorf("%s has level %d, want %d", seen.node, seen.Level, todaysLevel)
				}
				r.sightings[seen.Applied] = seen
				indexes[seen.Applied] = append(indexes[seen.Applied], seen.node)
			}
			if len(indexes) > 1 {
				return fmt.Errorf("the nodes are at different indexes: %v", indexes)
			}
			return nil
		})
	})
}

// accountsAreRight has a node count its stored messages against its meters.
func (r *rig) accountsAreRight(n *proc.Node) {
	r.t.Helper()
	var recount struct {
		Store  struct{ Used, Counted int64 }
		Agrees bool
	}
	if testkit.Must(r.t, n.Get("/v1/replica/recount", &recount)); !recount.Agrees || recount.Store.Counted == 0 {
		r.t.Errorf("%s recounts %+v", n.Name, recount)
	}
}

// member is a node in the answer at /v1/cluster.
type member struct {
	Name, Role, Version string
	Healthy             bool
	Scrubs, Repairs     int
	LastRepair          struct{ Cause string } `json:"last_repair"`
}

func members(n *proc.Node) ([]member, error) {
	var status struct{ Nodes []member }
	err := n.Get("/v1/cluster", &status)
	return status.Nodes, err
}

// awaitVoters waits until a node sees three members, which all vote and are healthy.
func (r *rig) awaitVoters(n *proc.Node) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		all, err := members(n)
		roles := map[string]int{}
		for _, m := range all {
			if m.Healthy && m.Version != "" {
				roles[m.Role]++
			}
		}
		if err == nil && (len(all) != 3 || roles["leader"] != 1 || roles["follower"] != 2) {
			err = fmt.Errorf("%s sees %+v", n.Name, all)
		}
		return err
	})
}

// scrubbed waits until one of today's nodes has read all its files, and returns what it says of itself.
func (r *rig) scrubbed(n *proc.Node) (self member) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		all, err := members(n)
		for _, self = range all {
			if self.Name == n.Name && self.Healthy && self.Scrubs > 0 {
				return nil
			}
		}
		return fmt.Errorf("%s sees %+v (%w)", n.Name, all, err)
	})
	return self
}

func (r *rig) wantRepairs(n *proc.Node, want int) {
	r.t.Helper()
	if self := r.scrubbed(n); self.Repairs != want {
		r.t.Errorf("%s has had %d repairs, want %d; the last was for: %s", n.Name, self.Repairs, want, self.LastRepair.Cause)
	}
}

// wantSnapshotInstalled requires that a node was rebuilt from its leader's snapshot, and not from the log alone.
func (r *rig) wantSnapshotInstalled(n *proc.Node) {
	r.t.Helper()
	testkit.Until(r.t, describe(n)+" installs a snapshot", func() bool { return strings.Contains(n.Stderr(), "catching up from a snapshot") })
}
