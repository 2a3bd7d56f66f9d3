package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/internal/testkit"
)

// severalRounds of discovery and of admitting nodes pass in this time.
const severalRounds = time.Second

func TestNodesFoundExactlyOneClusterHoweverManyStart(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		base.Expect = 3
		r := &rig{t: t, base: base}
		r.add("n1")
		r.add("n2")
		r.await(func() error { return unless(len(r.nodes[0].mesh.Pool.Alive()) == 2, "the nodes have not met") })
		time.Sleep(severalRounds)
		if err := r.nodes[0].Ready(); !errors.Is(err, group.ErrNotJoined) {
			t.Fatalf("two of three nodes: %v", err)
		}
		for _, name := range []string{"n3", "n4", "n5", "n6"} {
			r.add(name)
		}
		r.awaitRoles(5, 1)
		r.write(r.nodes[5], 1, 0)
		r.agree()
	})
}

func TestNewNodesHearASlowSeedOutBeforeTheyFoundACluster(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		existing := newRig(t, 1, base)
		listener, err := base.Network.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
		testkit.Must(t, err)
		slow := testkit.NewRelay(t, listener, base.Network.DialContext, existing.nodes[0].GossipAddr())
		slow.ToServer.Shut()
		base.Expect, base.Join = 2, []string{slow.Addr()}
		newcomers := &rig{t: t, base: base}
		newcomers.add("n2")
		newcomers.add("n3")
		time.Sleep(severalRounds)
		slow.ToServer.Open()
		existing.nodes = append(existing.nodes, newcomers.nodes...)
		existing.awaitRoles(3, 0)
	})
}

func TestAWipedNodeFoundsNoClusterWithNodesThatWaitToBeAdmitted(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r, founder := &rig{t: t, base: base}, func(c *Config) { c.Expect = 3 }
		wiped := r.add("n1", founder)
		r.add("n4")
		r.add("n5")
		r.await(func() error { return unless(len(wiped.mesh.Pool.Alive()) == 3, "the nodes have not met") })
		time.Sleep(severalRounds)
		if err := wiped.Ready(); !errors.Is(err, group.ErrNotJoined) || !strings.Contains(err.Error(), "have --expect set") {
			t.Fatalf("one founder among three nodes: %v", err)
		}
		r.add("n2", founder)
		r.add("n3", founder)
		r.awaitRoles(5, 0)
	})
}

func TestAClusterGrowsAndShrinksWhileServing(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		base.retention = tight
		r := newRig(t, 1, base)
		first := r.nodes[0]
		r.write(first, 1000, 1000)
		load := r.load(first)
		load.through(r.add("n2"))
		r.awaitRoles(1, 1)
		load.through(r.add("n3"), r.add("n4"))
		r.awaitRoles(3, 1)
		load.through(r.add("n5"))
		r.awaitRoles(5, 0)
		for len(r.nodes) > 1 {
			// The leader goes each time, asked by itself and by another node in turn.
			leaver := r.leader()
			asker := []*testNode{leaver, r.followers()[0]}[len(r.nodes)%2]
			testkit.Must(t, asker.group.Remove(t.Context(), leaver.given.Name))
			if err := r.awaitFailure(leaver); !errors.Is(err, ErrRemoved) {
				t.Fatalf("a removed node stopped with %v", err)
			}
			r.awaitRoles(len(r.nodes), 0)
		}
		load.finish()
		if err := r.nodes[0].group.Remove(t.Context(), r.nodes[0].given.Name); err == nil || !strings.Contains(err.Error(), "only voter") {
			t.Errorf("removing the last node: %v", err)
		}
	})
}

func TestTheOnlyVoterCanBeRemovedInFavourOfANonVoter(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		base.Voters = 1
		r := newRig(t, 1, base)
		old, successor := r.nodes[0], r.add("n2")
		r.awaitRoles(1, 1)
		testkit.Must(t, successor.group.Remove(t.Context(), old.given.Name))
		if err := r.awaitFailure(old); !errors.Is(err, ErrRemoved) {
			t.Errorf("stopped with %v", err)
		}
		r.write(successor, 1, 0)
	})
}

func TestRemoveKeepsTheQuorumAndARemovedNodeCannotReturn(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		followers := r.followers()
		dead, alive := r.kill(followers[0]), followers[1]
		if err := alive.group.Remove(t.Context(), alive.given.Name); err == nil || !strings.Contains(err.Error(), "break the quorum") {
			t.Errorf("removing a needed node: %v", err)
		}
		if err := alive.group.Remove(t.Context(), "nobody"); !errors.Is(err, group.ErrNoSuchNode) {
			t.Errorf("removing an unknown node: %v", err)
		}
		testkit.Must(t, alive.group.Remove(t.Context(), dead.Name))
		r.add("n4")
		r.awaitRoles(3, 0)
		if err := r.awaitFailure(r.start(dead)); !errors.Is(err, ErrRemoved) {
			t.Errorf("the removed node stopped with %v", err)
		}
		r.awaitRoles(3, 0)
	})
}

func TestAWipedNodeIsReplacedButARunningOneKeepsItsName(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		r.write(r.nodes[0], 10, 0)
		old := r.leader()
		twin := r.add(old.given.Name, func(c *Config) { c.Expect = 3 })
		r.await(func() error {
			return unless(len(old.mesh.Newcomers(old.group.Members())) == 1, "the twin has not been seen")
		})
		time.Sleep(severalRounds)
		if err := twin.Ready(); !errors.Is(err, group.ErrNotJoined) {
			t.Fatalf("a second node of one name: %v", err)
		}
		r.kill(old)
		r.awaitRoles(3, 0)
		if twin.group.Members().Has(old.id) || r.agree().Total != 10 {
			t.Error("the new node did not take the old one's place")
		}
	})
}

func TestARollingRestartHandsOverAndLosesNoOtherIncarnation(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		load := r.load(r.nodes...)
		for range 3 {
			leader := r.leader()
			incarnation, _, _ := leader.local()
			testkit.Must(t, leader.Close())
			r.forget(leader)
			r.await(func() error {
				return unless(slices.Contains(r.nodes[0].look().Ended, incarnation), "the incarnation lives on")
			})
			for _, n := range r.nodes {
				if _, losses, _ := n.local(); losses > 0 {
					t.Errorf("%s lost its incarnation", n.given.Name)
				}
			}
			load.through(r.start(leader.given))
			r.awaitReady()
		}
		load.finish()
	})
}

func TestLeadershipMovesWhereItIsSentUnderLoad(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		load := r.load(r.nodes...)
		for i := range 6 {
			target := r.followers()[i%2]
			testkit.Must(t, r.nodes[i%3].group.TransferLeader(t.Context(), target.given.Name))
			if leader := r.leader(); leader != target {
				t.Errorf("%s leads, want %s", leader.given.Name, target.given.Name)
			}
		}
		old := r.leader()
		testkit.Must(t, old.group.TransferLeader(t.Context(), ""))
		if r.leader() == old {
			t.Error("leadership did not move")
		}
		dead := r.kill(r.followers()[0])
		if err := r.nodes[0].group.TransferLeader(t.Context(), dead.Name); err == nil || !strings.Contains(err.Error(), "caught up") {
			t.Errorf("handing over to a dead node: %v", err)
		}
		r.write(r.nodes[0], 1, 0)
		load.finish()
	})
}

func TestWithoutAMajorityANodeSaysSoAndResumesWhenOneReturns(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		base.Version, base.Tags = "1.2.3", map[string]string{"zone": "a"}
		r := newRig(t, 3, base)
		survivor, other := r.followers()[0], r.followers()[1]
		survivor.Handle("echo", func(_ context.Context, request []byte) ([]byte, error) { return request, nil })
		other.Handle("echo", func(context.Context, []byte) ([]byte, error) { return []byte("other"), nil })
		want := map[string][]byte{survivor.given.Name: []byte("hi"), other.given.Name: []byte("other")}
		if got := survivor.AskAll(t.Context(), "echo", []byte("hi")); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("AskAll gave %q, want %q", got, want)
		}
		leader := r.leader()
		r.kill(other)
		config := r.kill(leader)
		r.await(func() error {
			_, leaderless := survivor.group.Leader()
			return unless(errors.Is(survivor.Ready(), group.ErrNoLeader) && leaderless > 0, "Ready is %v", survivor.Ready())
		})
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := survivor.group.CatchUp(ctx); !errors.Is(err, group.ErrNoLeader) {
			t.Errorf("CatchUp: %v", err)
		}
		status := survivor.Status(t.Context())
		self := status.Nodes[slices.IndexFunc(status.Nodes, func(m Member) bool { return m.ID == survivor.id })]
		if status.Leader != "" || len(status.Nodes) != 3 || self.Healthy || self.Version != "1.2.3" || self.Tags["zone"] != "a" {
			t.Errorf("status is %+v", status)
		}
		r.start(config)
		r.write(survivor, 1, 0)
	})
}

func TestALevelSwitchesOnOnceEveryMemberRunsIt(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		base.Level = 1
		r := newRig(t, 3, base)
		for i, n := range slices.Clone(r.nodes) {
			r.agree()
			if level := n.group.Level(); level != 1 {
				t.Errorf("with %d of 3 nodes upgraded the level is %d", i, level)
			}
			config := r.kill(n)
			config.Level = 2
			r.start(config)
			r.awaitReady()
		}
		leader := r.leader()
		r.await(func() error { return unless(leader.group.Level() == 2, "the level is %d", leader.group.Level()) })
		outdated := r.add("outdated")
		r.await(func() error {
			return unless(len(leader.mesh.Newcomers(leader.group.Members())) == 1, "the newcomer has not been seen")
		})
		time.Sleep(severalRounds)
		if err := outdated.Ready(); !errors.Is(err, group.ErrNotJoined) {
			t.Errorf("a node below the level: %v", err)
		}
	})
}
