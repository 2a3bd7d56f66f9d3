package group

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// A follower is caught up if it answered within freshContact and lacks no more than
// caughtUpBytes of the log.
const (
	freshContact  = 2 * time.Second
	caughtUpBytes = 2 * inFlightBytes
)

// core is Raft with its stores and its transport, on which every other part of a group stands.
// It knows none of them, and does not change once the group has started.
type core struct {
	Config
	entries   *raftlog.Store
	snapshots *snapshot.Store
	transport *raftnet.Transport
	raft      *raft.Raft
	started   atomic.Bool
}

// members is Raft's latest configuration, which may not be committed yet.
func (c *core) members() roster.Roster { return c.raft.GetConfiguration().Configuration().Servers }

func (c *core) isLeader() bool { return c.raft.State() == raft.Leader }

// isolated reports whether a stall has cut this node off from others that can go on without it.
func (c *core) isolated() bool { return c.Health.Stalled() && len(c.members()) > 1 }

// isCaughtUp is known only on the leader.
func (c *core) isCaughtUp(server raft.Server) bool {
	if string(server.ID) == c.ID {
		return true
	}
	progress := c.transport.Progress(server.ID)
	first, _ := c.entries.FirstIndex()
	return !progress.Gone && time.Since(progress.Answered) < freshContact && progress.Match > 0 &&
		progress.Match+1 >= first && c.entries.Weight(progress.Match, c.raft.CommitIndex()) <= caughtUpBytes
}

// hasQuorum is false on a leader that has seen too many voters go to commit anything.
func (c *core) hasQuorum() bool {
	voters := c.members().Voters()
	present := voters.Where(func(s raft.Server) bool { return !c.transport.Progress(s.ID).Gone })
	return len(present) >= roster.Quorum(len(voters))
}

func (c *core) logEnd() raftlog.End {
	newest := c.snapshots.Newest()
	return c.entries.EndAfter(raftlog.End{Term: newest.Term, Index: newest.Index})
}

func (c *core) precedesLog(index uint64) bool {
	first, _ := c.entries.FirstIndex()
	return index+1 == first && index <= c.snapshots.Newest().Index
}

func (c *core) holds(index, term uint64) bool {
	var entry raft.Log
	return index <= c.snapshots.Newest().Index || c.entries.GetLog(index, &entry) == nil && entry.Term == term
}

// await waits for a future until ctx ends or the node stops.
func (c *core) await(ctx context.Context, future raft.Future) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.Life.Context(), cancel)()
	err := outcome(future, closedWith(waiting))
	switch {
	case !errors.Is(err, raft.ErrRaftShutdown):
		return err
	case c.Life.Over():
		return c.Life.Reason()
	}
	return cmp.Or(ctx.Err(), err)
}

// outcome waits for a future, and gives raft.ErrRaftShutdown if stop is closed first. Once Raft is
// shut down it may never resolve one, so a goroutine that waited in our place would never end. Each
// future has an exported field for this, on an unexported type, which Raft sets only for its own.
func outcome(future raft.Future, stop chan struct{}) error {
	if pending := reflect.ValueOf(future); pending.Kind() == reflect.Pointer { // the others have failed already
		pending.Elem().FieldByName("ShutdownCh").Set(reflect.ValueOf(stop))
	}
	return future.Error()
}

// closedWith is ctx.Done in the type that Raft wants.
func closedWith(ctx context.Context) chan struct{} {
	done := make(chan struct{})
	context.AfterFunc(ctx, func() { close(done) })
	return done
}
