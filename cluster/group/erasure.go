package group

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/wait"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

const (
	erasureInterval = 200 * time.Millisecond
	// brieflyAway is how long a silent follower is waited for, so that a restart does not cost it a snapshot.
	brieflyAway = time.Minute
	// reprieve is how long a reader that was cut off has for its next try. Without it, steady purges would keep a
	// node with a large backlog from ever being rebuilt or backed up.
	reprieve = 6 * time.Hour
	// lingerTries outlast any read of a segment.
	lingerTries = 25
)

var (
	errStateReplaced = errors.New("a snapshot from the leader has replaced the state")
	errNoSnapshot    = errors.New("nothing has been applied since the start, so no snapshot can be taken yet")
)

// Erasure asks that no file hold any longer what the state machine had dropped by some entry.
type Erasure struct {
	// Through is that entry, which has been applied. The log is trimmed past it.
	Through uint64
	// Patience is how long the log and old snapshots may be kept for followers and backups that need them.
	Patience time.Time
	// State erases from the state machine's own files.
	State func(context.Context) error
	// Rest erases from whatever else the node keeps. It comes last.
	Rest func() error
}

// Erase carries out an erasure, which needs a leader. It may be given up at any point, and begun again.
func (g *Group) Erase(ctx context.Context, erasure Erasure) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.core.Life.Context(), cancel)()
	e := &eraser{Erasure: erasure, core: g.core, applier: g.applier, requests: g.requests, retainer: g.retainer, cutOffAt: &g.cutOffAt}
	return e.run(ctx)
}

// eraser does one Erasure.
type eraser struct {
	Erasure
	core     *core
	applier  *applier
	requests *requests
	retainer *retainer
	cutOffAt *time.Time
}

func (e *eraser) run(ctx context.Context) error {
	c := e.core
	arrivals := c.snapshots.Arrivals()
	cut, err := e.findCut(ctx)
	if err != nil {
		return err
	}
	if err := e.State(ctx); err != nil {
		return err
	}
	clean, err := e.snapshot()
	if err != nil {
		return err
	}
	if err := e.awaitReaders(ctx, cut, clean); err != nil {
		return err
	}
	if err := errors.Join(c.snapshots.Withdraw(clean), e.eraseLog(ctx, cut), e.Rest()); err != nil {
		return err
	}
	if !c.snapshots.NoteErased(e.Through, arrivals) {
		return errStateReplaced
	}
	_, err = e.snapshot() // which records that it is done
	return err
}

// findCut returns the first entry to keep, once that is applied and so is any snapshot that has arrived.
// An idle log is given empty entries, to end its segment and begin the next. Emptying it would need none,
// but an append names the entry before it, so a follower that then restarted would be sent a snapshot.
func (e *eraser) findCut(ctx context.Context) (uint64, error) {
	c := e.core
	for {
		cut := c.entries.CutAfter(e.Through)
		if cut != 0 && e.applier.applied.Load() >= max(cut, c.snapshots.Newest().Index) {
			return cut, nil
		}
		if last, _ := c.entries.Last(); cut == 0 || last < cut {
			if _, err := e.requests.askLeader(ctx, mesh.TopicTick, nil); err != nil {
				return 0, err
			}
		}
		if !wait.Sleep(ctx, erasureInterval) {
			return 0, ctx.Err()
		}
	}
}

// snapshot returns the id of one that was begun after the call.
func (e *eraser) snapshot() (string, error) {
	before := e.core.snapshots.Newest().ID
	if err := e.retainer.snapshot(); err != nil {
		return "", err
	}
	if after := e.core.snapshots.Newest().ID; after != before {
		return after, nil
	}
	return "", errNoSnapshot
}

// awaitReaders waits, within the erasure's patience, until nobody needs the log before cut or a snapshot before clean.
func (e *eraser) awaitReaders(ctx context.Context, cut uint64, clean string) error {
	c := e.core
	lags := func(member raft.Server) bool {
		progress := c.transport.Progress(member.ID)
		return progress.Match < cut && (progress.Installing != 0 || time.Since(progress.Answered) < brieflyAway)
	}
	for c.snapshots.ReadBefore(clean) || slices.ContainsFunc(c.members(), lags) {
		sending := c.snapshots.ReadBefore(clean)
		if !time.Now().Before(e.Patience) && (!sending || time.Since(*e.cutOffAt) > reprieve) {
			if sending {
				*e.cutOffAt = time.Now()
			}
			c.Logger.Warn("purged messages must be erased now, so a backup or a follower that still needs the old files has to begin again")
			break
		}
		if !wait.Sleep(ctx, erasureInterval) {
			return ctx.Err()
		}
	}
	return nil
}

func (e *eraser) eraseLog(ctx context.Context, cut uint64) error {
	for try := 1; ; try++ {
		err := e.core.entries.Erase(cut)
		if !errors.Is(err, raftlog.ErrSegmentLingers) || try == lingerTries || !wait.Sleep(ctx, erasureInterval) {
			return cmp.Or(ctx.Err(), err)
		}
	}
}
