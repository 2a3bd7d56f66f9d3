package group

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/internal/testkit"
)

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

// hungMachine holds up Raft's queue to it until it is closed.
type hungMachine chan struct{}

func (m hungMachine) Apply(*raft.Log) any               { <-m; return nil }
func (hungMachine) Snapshot() (raft.FSMSnapshot, error) { return nil, raft.ErrNothingNewToSnapshot }
func (hungMachine) Restore(io.ReadCloser) error         { return nil }

// Every kind of future is left without an answer: the machine hangs, and the other voter is silent.
func TestAFutureThatRaftAbandonsOutlastsNeitherItsCallerNorTheNode(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		config, store, machine := raftConfig("a", hclog.NewNullLogger()), raft.NewInmemStore(), make(hungMachine)
		address, transport := raft.NewInmemTransport("a")
		transport.Connect(raft.NewInmemTransport("b"))
		r, err := raft.NewRaft(config, machine, store, store, raft.NewDiscardSnapshotStore(), transport)
		testkit.Must(t, err)
		defer func() {
			close(machine)
			testkit.Must(t, r.Shutdown().Error())
			time.Sleep(2 * raftTimeout) // for the handover to give up
		}()
		testkit.Must(t, r.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: "a", Address: address}}}).Error())
		testkit.Receive(t, r.LeaderCh())
		applied := r.Apply(nil, 0)
		synctest.Wait()
		c := &core{Config: Config{Life: lifetime.New(nil)}}
		for _, ask := range []func() raft.Future{
			func() raft.Future { return r.Snapshot() },
			func() raft.Future { return r.AddVoter("b", "b", 0, 0) },
			func() raft.Future { return r.LeadershipTransferToServer("b", "b") },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			testkit.ErrorIs(t, c.await(ctx, ask()), context.DeadlineExceeded)
			cancel()
		}
		go c.Life.End(lifetime.ErrClosed)
		testkit.ErrorIs(t, c.await(t.Context(), applied), lifetime.ErrClosed)
	})
}

// forgetful checkpoints a state that holds nothing.
type forgetful struct{ StateMachine }

func (forgetful) Checkpoint(string) (uint64, error) { return 0, nil }

func TestASnapshotFailsIfTheCheckpointIsShortOfIt(t *testing.T) {
	snapshots, err := snapshot.Open(snapshot.Config{Files: disk.On(vfs.NewMem()), Dir: "snapshots"})
	testkit.Must(t, err)
	testkit.Must(t, snapshots.Tidy())
	sink, err := snapshots.Create(raft.SnapshotVersionMax, 5, 1, raft.Configuration{}, 1, nil)
	testkit.Must(t, err)
	var reported error
	err = checkpoint{func(damage error) { reported = damage }, forgetful{}, 5}.Persist(sink)
	if !errors.Is(err, datadir.ErrDamaged) || !strings.Contains(err.Error(), "short of 5") || reported == nil {
		t.Errorf("got %v, and the node heard %v", err, reported)
	}
}
