package group

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
)

const backupChunkBytes = 1 << 20

// Propose submits one command, which it copies. It never blocks,
// so the caller must bound what it has proposed and not yet seen applied. The command
// applies once and in order, unless StateMachine.Lost is called first.
func (g *Group) Propose(command []byte) {
	if len(command) > ledger.MaxCommand {
		g.core.Life.Fail(fmt.Errorf("a command of %d bytes was proposed, and the limit is %d", len(command), ledger.MaxCommand))
		return
	}
	g.outbox.add(command)
}

// CatchUp waits until this replica has applied all that was committed when it was called.
// It writes nothing to the log.
func (g *Group) CatchUp(ctx context.Context) error { return g.requests.catchUp(ctx) }

// Snapshot checkpoints the state now, which releases the files that the last one pinned.
// It waits for the state machine, so it must not be called from one of its methods.
func (g *Group) Snapshot() error {
	if !g.core.started.Load() {
		return ErrNotJoined
	}
	return g.retainer.snapshot()
}

// SnapshotFiles yields the name and the size of each file in the newest snapshot. It needs Load.
func (g *Group) SnapshotFiles() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for _, file := range g.core.snapshots.Newest().Files {
			if !yield(file.Name, file.Size) {
				return
			}
		}
	}
}

// NoteFreeSpace says how much room the disk has, by which the log that is held for a follower is
// bounded. While that is short, less log is kept.
func (g *Group) NoteFreeSpace(free int64, short bool) {
	g.retainer.free.Store(free)
	g.retainer.short.Store(short)
}

// Remove takes the named node out of the group for good; if it is running, it stops. It
// refuses to leave too few healthy voters for a majority.
func (g *Group) Remove(ctx context.Context, name string) error { return g.membership.remove(ctx, name) }

// TransferLeader makes the named voter the leader or, if name is empty, any other voter.
func (g *Group) TransferLeader(ctx context.Context, name string) error {
	return g.membership.transferLeader(ctx, name)
}

// StepDown hands leadership to a sound voter, if this node has it and there is another.
func (g *Group) StepDown() error {
	voters := g.core.members().Voters()
	if g.leaders.leading() == nil || len(voters) <= 1 {
		return nil
	}
	ctx := g.core.Life.Context()
	return g.membership.change(ctx, func() error { return g.handover.toOneOf(ctx, voters) })
}

// LostLeader reports whether this node would welcome an election. It needs Connect.
func (g *Group) LostLeader() bool { return g.elector.lostLeader() }

// CheckLeader has the node see at once whether it should call one.
func (g *Group) CheckLeader() { g.leaders.recheck.Notify() }

// Backup writes a consistent copy of the state, with everything that was committed when it
// was called, while the node goes on serving. If w has a method SetSize(int64), it is told
// the exact size first.
func (g *Group) Backup(ctx context.Context, w io.Writer) error {
	if damage := g.core.Health.Damage(); damage != nil {
		return fmt.Errorf("backup: %w", damage)
	}
	if err := g.CatchUp(ctx); err != nil {
		return fmt.Errorf("backup: %w", err)
	}
	if err := g.Snapshot(); err != nil {
		return fmt.Errorf("backup: %w", err)
	}
	stored, err := g.core.snapshots.Read()
	if err != nil {
		return fmt.Errorf("backup: %w", err)
	}
	defer stored.Close()
	if sized, wants := w.(interface{ SetSize(int64) }); wants {
		sized.SetSize(stored.Meta.Size)
	}
	for left := stored.Meta.Size; left > 0; left -= backupChunkBytes {
		if _, err := io.CopyN(w, stored, min(left, backupChunkBytes)); err != nil || ctx.Err() != nil {
			return fmt.Errorf("backup: %w", errors.Join(err, ctx.Err()))
		}
	}
	return nil
}
