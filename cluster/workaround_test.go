package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// The workarounds that live in the transport are tested in raftnet.

// alterLog works on a stopped node's log.
func (r *rig) alterLog(config Config, alter func(*raftlog.Store) error) {
	r.t.Helper()
	entries, err := raftlog.Open(raftlog.Config{
		Dir: config.Dir + "/" + datadir.Log, Kind: config.LogStore, Failed: func(error) {}, Logger: hclog.NewNullLogger(),
	})
	r.must(err)
	r.must(errors.Join(alter(entries), entries.Close()))
}

func TestAStaleTailPastTheSnapshotDoesNotCauseEndlessInstalls(t *testing.T) {
	onBothStores(t, func(t *testing.T, base Config) {
		base.retention = retention{snapshotBytes: 1 << 30, trailingBytes: 4 << 10, holdBytes: 1 << 30, idle: time.Hour}
		r := newRig(t, 3, base)
		r.agree()
		config := r.kill(r.leader())
		for range 5 {
			r.write(r.nodes[0], 1, 8<<10)
		}
		leader := r.leader()
		r.await(func() error { return unless(len(leader.look().Ended) == 1, "the dead node's incarnation lives on") })
		r.must(leader.Snapshot())
		r.alterLog(config, func(entries *raftlog.Store) (err error) {
			last, term := entries.Last()
			r.await(func() error {
				first, _ := leader.entries.FirstIndex()
				return unless(first > last+1, "the leader's log still starts at %d", first)
			})
			for ; err == nil && last < leader.snapshots.Newest().Index+3; last++ {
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
	onBothStores(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		r.write(r.nodes[0], 10, 0)
		r.agree()
		follower := r.followers()[0]
		r.must(follower.Snapshot())
		config := r.kill(follower)
		r.alterLog(config, func(entries *raftlog.Store) error { return entries.DeleteRange(2, 1<<40) })
		r.start(config)
		r.awaitReady()
		r.agree()
	})
}

func TestTheFirstAppendAfterASnapshotMayBeSentAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{LogStore: raftlog.WAL, retention: retention{snapshotBytes: 1 << 30, trailingBytes: 1 << 30, idle: time.Hour}})
	r.agree()
	follower := r.followers()[0]
	r.must(follower.Snapshot())
	installed, config := follower.snapshots.Newest(), r.kill(follower)
	r.alterLog(config, func(entries *raftlog.Store) error { return entries.DeleteRange(0, installed.Index) }) // as an install does
	follower = r.start(config)
	r.awaitReady()
	r.agree()

	leader, first := r.leader(), new(raft.Log)
	r.must(leader.entries.GetLog(installed.Index+1, first))
	again := &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{
			ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.id), Addr: []byte(raftnet.Address(leader.id, leader.given.Name)),
		},
		Term: leader.raft.CurrentTerm(), PrevLogEntry: installed.Index, PrevLogTerm: installed.Term, Entries: []*raft.Log{first},
	}
	var response raft.AppendEntriesResponse
	r.must(leader.transport.AppendEntries(raft.ServerID(follower.id), raftnet.Address(follower.id, config.Name), again, &response))
	if !response.Success {
		t.Error("it was rejected, which would bring the snapshot again and empty the log")
	}
}

func TestALogThatDoesNotFollowOnFromTheSnapshotIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, Config{LogStore: raftlog.WAL, retention: retention{snapshotBytes: 1 << 30, trailingBytes: 1 << 30, idle: time.Hour}})
	n := r.nodes[0]
	r.must(n.Snapshot())
	r.write(n, 1, 0)
	r.write(n, 1, 0)
	gap, config := n.snapshots.Newest().Index+1, r.kill(n)
	r.alterLog(config, func(entries *raftlog.Store) error { return entries.DeleteRange(0, gap) })
	if _, err := r.try(config); err == nil || !strings.Contains(err.Error(), "no snapshot") {
		t.Errorf("starting gave %v", err)
	}
	r.alterLog(config, func(entries *raftlog.Store) error {
		first, _ := entries.FirstIndex()
		return unless(first == gap+1, "the log now starts at %d", first)
	})
}

func TestTheLogIsHeldForASlowFollowerWhoseQueueStaysBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{retention: tight})
	leader, slow := r.leader(), r.followers()[0]
	term := leader.raft.CurrentTerm()
	var slowed atomic.Bool
	slowed.Store(true)
	slow.with(func() {
		slow.beforeApply = func(Entry) error {
			if queued := slow.entries.Weight(slow.replica.applied.Load(), slow.raft.AppliedIndex()); queued > 3*applyQueueBytes {
				return fmt.Errorf("%d bytes wait for the machine", queued)
			}
			if slowed.Load() {
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		}
	})
	r.write(leader, 160, batchBytes)
	r.must(leader.Snapshot())
	leader.trim()
	slowed.Store(false)
	r.agree()
	if _, _, restores := slow.local(); restores > 0 {
		t.Errorf("a follower that kept answering needed %d snapshots (terms %d to %d)", restores, term, leader.raft.CurrentTerm())
	}
}

func TestTrimmingKeepsTheEntryThatAnAppendAfterTheSnapshotNames(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, Config{retention: retention{snapshotBytes: 1 << 30, trailingBytes: 4 << 10, holdBytes: 1 << 30, idle: time.Hour}})
	n := r.nodes[0]
	r.must(n.Snapshot())
	for range 3 {
		r.write(n, 1, 8<<10)
	}
	n.trim()
	if first, _ := n.entries.FirstIndex(); first != n.snapshots.Newest().Index {
		t.Errorf("the log starts at %d and the snapshot is at %d", first, n.snapshots.Newest().Index)
	}
}

func TestALeaderWhoseMachineHangsStopsAndIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, Config{})
	config := r.kill(r.nodes[0])
	config.stuckApply = 2 * time.Second
	hung := r.start(config)
	r.add("n2")
	r.add("n3")
	r.awaitRoles(3, 0)
	other, release := r.followers()[0], make(chan struct{})
	hung.with(func() { hung.beforeApply = func(Entry) error { <-release; return nil } })
	r.forget(hung)
	for range eagerEntries + 1 { // more than a hung leader lets into the log
		r.write(other, 1, 0)
	}
	<-hung.Done()
	close(release)
	if err := hung.Err(); !strings.Contains(err.Error(), "state machine") {
		t.Errorf("stopped with %v", err)
	}
}

func TestAStuckHandoverStopsTheNodeButSeparateOnesDoNot(t *testing.T) {
	watch, start := transferWatch{limit: 10 * time.Second}, time.Now()
	for _, step := range []struct {
		second int
		err    error
		stuck  bool
	}{
		{0, raft.ErrLeadershipTransferInProgress, false},
		{3, raft.ErrLeadershipTransferInProgress, false},
		{12, raft.ErrLeadershipLost, false},
		{60, raft.ErrLeadershipTransferInProgress, false},
		{66, raft.ErrLeadershipTransferInProgress, false},
		{71, raft.ErrLeadershipTransferInProgress, true},
	} {
		if err := watch.check(step.err, start.Add(time.Duration(step.second)*time.Second)); (err != nil) != step.stuck {
			t.Errorf("at %d s: %v", step.second, err)
		}
	}
}

type abandoned struct{ ctx context.Context }

func (a abandoned) Error() error { <-a.ctx.Done(); return nil }

func TestAFutureThatRaftAbandonsDoesNotOutlastTheNode(t *testing.T) {
	t.Parallel()
	n := newRig(t, 1, Config{}).nodes[0]
	go n.Kill()
	if err := n.settle(t.Context(), abandoned{t.Context()}); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestASnapshotFailsIfTheCheckpointIsShortOfIt(t *testing.T) {
	r := newRig(t, 1, Config{})
	n := r.nodes[0]
	machine, err := openTally(t.TempDir())
	r.must(err)
	sink, err := n.snapshots.Create(raft.SnapshotVersionMax, 5, 1, raft.Configuration{}, 1, nil)
	r.must(err)
	if err := (checkpoint{n.Host, machine, 5}).Persist(sink); !errors.Is(err, datadir.ErrDamaged) || !strings.Contains(err.Error(), "short of 5") {
		t.Errorf("got %v", err)
	}
}

func TestAClockThatRunsAheadOfTheLeadersIsSetBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{})
	leader, fast := r.leader(), r.followers()[0]
	fast.clock.offset.Add(int64(time.Hour))
	_, err := fast.probe(leader.id)
	if ahead := time.Duration(fast.Now() - leader.Now()); err != nil || ahead.Abs() > patience {
		t.Errorf("still %s ahead (%v)", ahead, err)
	}
}
