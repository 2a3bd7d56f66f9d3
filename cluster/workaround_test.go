package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/testkit"
)

// The workarounds that live in the transport are tested in raftnet.

// severalTrims of the log are tried in this time.
const severalTrims = 300 * time.Millisecond

// alterLog works on a stopped node's log.
func (r *rig) alterLog(config Config, alter func(*raftlog.Store) error) {
	r.t.Helper()
	entries, err := raftlog.Open(raftlog.Config{
		Files: r.files(), Dir: config.Dir + "/" + datadir.Log, Kind: cmp.Or(config.LogStore, raftlog.WAL), Failed: func(error) {}, Logger: hclog.NewNullLogger(),
	})
	testkit.Must(r.t, err)
	testkit.Must(r.t, errors.Join(alter(entries), entries.Close()))
}

func TestAStaleTailPastTheSnapshotDoesNotCauseEndlessInstalls(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		base.retention = group.Retention{SnapshotBytes: 1 << 30, TrailingBytes: 4 << 10, HoldBytes: 1 << 30, Idle: time.Hour}
		r := newRig(t, 3, base)
		r.agree()
		config := r.kill(r.leader())
		for range 5 {
			r.write(r.nodes[0], 1, 8<<10)
		}
		leader := r.leader()
		r.await(func() error { return unless(len(leader.look().Ended) == 1, "the dead node's incarnation lives on") })
		testkit.Must(t, leader.group.Snapshot())
		r.alterLog(config, func(entries *raftlog.Store) (err error) {
			last, term := entries.Last()
			r.await(func() error {
				first, _ := leader.storage.Log.FirstIndex()
				return unless(first > last+1, "the leader's log still starts at %d", first)
			})
			for ; err == nil && last < leader.storage.Snapshots.Newest().Index+3; last++ {
				err = entries.StoreLog(&raft.Log{Index: last + 1, Term: term, Type: raft.LogNoop})
			}
			return err
		})
		r.start(config)
		r.awaitReady()
		r.agree()
	})
}

func TestALogFromBeforeAnInterruptedInstallIsDropped(t *testing.T) {
	onEveryStore(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		r.write(r.nodes[0], 10, 0)
		r.agree()
		follower := r.followers()[0]
		testkit.Must(t, follower.group.Snapshot())
		config := r.kill(follower)
		r.alterLog(config, func(entries *raftlog.Store) error { return entries.DeleteRange(2, 1<<40) })
		r.start(config)
		r.awaitReady()
		r.agree()
	})
}

// dialOnly lets a test speak Raft in a node's name. Its addresses are ids.
type dialOnly struct {
	net.Listener
	link   *peer.Link
	closed <-chan struct{}
}

func (d dialOnly) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return d.link.Dial(context.Background(), string(id), peer.Raft)
}

func (d dialOnly) Accept() (net.Conn, error) {
	<-d.closed
	return nil, net.ErrClosed
}

func (dialOnly) Close() error { return nil }

func TestTheFirstAppendAfterASnapshotMayBeSentAgain(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		base.retention = roomy
		r := newRig(t, 3, base)
		r.agree()
		follower := r.followers()[0]
		testkit.Must(t, follower.group.Snapshot())
		installed, config := follower.storage.Snapshots.Newest(), r.kill(follower)
		r.alterLog(config, func(entries *raftlog.Store) error { return entries.DeleteRange(0, installed.Index) }) // as an install does
		follower = r.start(config)
		r.awaitReady()
		r.agree()

		leader, first := r.leader(), new(raft.Log)
		testkit.Must(t, leader.storage.Log.GetLog(installed.Index+1, first))
		again := &raft.AppendEntriesRequest{
			RPCHeader: raft.RPCHeader{
				ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.id), Addr: []byte(raftnet.Address(leader.id, leader.given.Name)),
			},
			Term: leader.group.Report().Term, PrevLogEntry: installed.Index, PrevLogTerm: installed.Term, Entries: []*raft.Log{first},
		}
		var response raft.AppendEntriesResponse
		sender := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: dialOnly{link: leader.mesh.Link, closed: t.Context().Done()}, Logger: hclog.NewNullLogger(), MsgpackUseNewTimeFormat: true,
		})
		defer sender.Close()
		testkit.Must(t, sender.AppendEntries(raft.ServerID(follower.id), raft.ServerAddress(follower.id), again, &response))
		if !response.Success {
			t.Error("it was rejected, which would bring the snapshot again and empty the log")
		}
	})
}

func TestALogThatDoesNotFollowOnFromTheSnapshotIsRefusedAndKept(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		base.retention = roomy
		r := newRig(t, 1, base)
		n := r.nodes[0]
		testkit.Must(t, n.group.Snapshot())
		r.write(n, 1, 0)
		r.write(n, 1, 0)
		gap, config := n.storage.Snapshots.Newest().Index+1, r.kill(n)
		r.alterLog(config, func(entries *raftlog.Store) error { return entries.DeleteRange(0, gap) })
		if _, err := r.try(config); err == nil || !strings.Contains(err.Error(), fmt.Sprint("reach only to ", gap-1)) {
			t.Errorf("starting gave %v", err)
		}
		r.alterLog(config, func(entries *raftlog.Store) error {
			first, _ := entries.FirstIndex()
			return unless(first == gap+1, "the log now starts at %d", first)
		})
	})
}

func TestTheLogIsHeldForASlowFollowerWhoseQueueStaysBounded(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		base.retention = tight
		r := newRig(t, 3, base)
		leader, slow := r.leader(), r.followers()[0]
		term := leader.group.Report().Term
		var slowed atomic.Bool
		slowed.Store(true)
		slow.with(func() {
			slow.beforeApply = func(group.Entry) error {
				if queued := slow.storage.Log.Weight(slow.group.Applied(), math.MaxUint64); queued > 16<<20 {
					return fmt.Errorf("%d bytes wait for the machine", queued)
				}
				if slowed.Load() {
					time.Sleep(100 * time.Millisecond)
				}
				return nil
			}
		})
		r.write(leader, 160, raftnet.PieceBytes/2)
		testkit.Must(t, leader.group.Snapshot())
		time.Sleep(severalTrims)
		slowed.Store(false)
		r.agree()
		if _, _, restores := slow.local(); restores > 0 {
			t.Errorf("a follower that kept answering needed %d snapshots (terms %d to %d)", restores, term, leader.group.Report().Term)
		}
	})
}

func TestTrimmingKeepsTheEntryThatAnAppendAfterTheSnapshotNames(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		base.retention = group.Retention{SnapshotBytes: 1 << 30, TrailingBytes: 4 << 10, HoldBytes: 1 << 30, Idle: time.Hour}
		r := newRig(t, 1, base)
		n := r.nodes[0]
		testkit.Must(t, n.group.Snapshot())
		for range 3 {
			r.write(n, 1, 8<<10)
		}
		time.Sleep(severalTrims)
		if first, _ := n.storage.Log.FirstIndex(); first != n.storage.Snapshots.Newest().Index {
			t.Errorf("the log starts at %d and the snapshot is at %d", first, n.storage.Snapshots.Newest().Index)
		}
	})
}

func TestALeaderWhoseMachineHangsStopsAndIsReplaced(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 1, base)
		hung := r.nodes[0]
		r.add("n2")
		r.add("n3")
		r.awaitRoles(3, 0)
		other, release := r.followers()[0], make(chan struct{})
		hung.with(func() { hung.beforeApply = func(group.Entry) error { <-release; return nil } })
		r.forget(hung)
		for range 3 { // more than a hung leader lets into the log
			r.write(other, 1, 0)
		}
		<-hung.Done()
		close(release)
		if err := hung.Err(); !strings.Contains(err.Error(), "state machine") {
			t.Errorf("stopped with %v", err)
		}
	})
}

func TestAClockThatRunsAheadOfTheLeadersIsSetBack(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		leader, fast := r.leader(), r.followers()[0]
		const drift = 5 * time.Second
		time.Sleep(drift + time.Second) // as no clock goes back past the last entry
		leader.clock.HoldBack(int64(drift))
		testkit.Equal(t, "the drift", time.Duration(fast.group.Now()-leader.group.Now()).Round(time.Second), drift)
		_, err := fast.mesh.Probe(leader.id)
		if ahead := time.Duration(fast.group.Now() - leader.group.Now()); err != nil || ahead.Abs() > 10*time.Millisecond {
			t.Errorf("still %s ahead (%v)", ahead, err)
		}
	})
}
