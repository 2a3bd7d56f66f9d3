package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// maxFlying bounds in count what flightBytes bounds in size.
	maxFlying = 16
	// tickGap keeps a machine that always has work due from filling the log with ticks.
	tickGap = time.Millisecond
	// reopenPause follows an entry that Raft refused.
	reopenPause = 20 * time.Millisecond
	// stuckTransfer is well past the longest that a handover can take.
	stuckTransfer = 4 * raftTimeout
)

// lead does the leader's work for one reign.
func (n *Host) lead(reign *reign) {
	if !n.clock.settled.Load() {
		// Any peer that has been running knows log time. If none has, the whole cluster
		// was down, and only the wall clock can say for how long.
		n.probeAll(reign.ctx, n.members(), clockProbeTimeout)
		n.clock.settle(n.clock.now())
	}
	n.tasks.Go(func() { n.tendMembers(reign) })
	transfer := transferWatch{limit: stuckTransfer}
	for {
		err := n.sequence(reign)
		if stuck := transfer.check(err, time.Now()); stuck != nil {
			n.fail(stuck)
		}
		if !pause(reign.ctx, reopenPause) {
			return
		}
		n.log.Debug("the log refused an entry", "error", err)
	}
}

// sequence stamps entries and gives them to Raft, until one fails or the reign ends.
func (n *Host) sequence(reign *reign) error {
	ctx, stop := context.WithCancelCause(reign.ctx)
	defer stop(nil)
	in := newIntake(ctx)
	n.intake.Store(in)
	n.changed.fire()
	n.tasks.Go(func() { n.endSilent(reign, in) })

	flights := make(chan flight, maxFlying)
	defer close(flights)
	go land(flights, in, reign, stop) // not a task: after Shutdown a future may never resolve

	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var lastStamp int64
	for ctx.Err() == nil {
		now, due := n.clock.now(), n.replica.due.Load()
		// A reign opens with a tick, which shows that everything before it has applied.
		if !reign.open.Load() || n.tickWanted.Load() {
			due = now
		}
		if due != 0 {
			due = max(due, lastStamp+int64(tickGap))
		}
		if entry := in.next(due != 0 && due <= now); entry != nil {
			n.tickWanted.Store(false)
			putEntryHeader(entry, now)
			lastStamp = now
			flights <- flight{n.raft.Apply(entry, 0), len(entry)}
			continue
		}
		var alarm <-chan time.Time
		if due > now {
			timer.Reset(time.Duration(due - now))
			alarm = timer.C
		}
		select {
		case <-in.wake:
		case <-alarm:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

type flight struct {
	applied raft.ApplyFuture
	size    int
}

func land(flights <-chan flight, in *intake, reign *reign, stop context.CancelCauseFunc) {
	for f := range flights {
		if err := f.applied.Error(); err != nil {
			stop(err)
			return
		}
		reign.open.Store(true)
		in.landed(f.size)
	}
}

// wakeSequencer has the leader look again at what is due.
func (n *Host) wakeSequencer() {
	if in := n.intake.Load(); in != nil {
		in.wake.ring()
	}
}

// transferWatch notices Raft's handover flag sticking. A node that loses office in the
// middle of a handover can keep the flag, and refuses every write when next elected.
type transferWatch struct {
	limit       time.Duration
	first, last time.Time
}

func (w *transferWatch) check(err error, now time.Time) error {
	if !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return nil
	}
	if now.Sub(w.last) > w.limit {
		w.first = now
	}
	if w.last = now; now.Sub(w.first) > w.limit {
		return fmt.Errorf("a handover of leadership has been stuck for %s; start this node again", w.limit)
	}
	return nil
}
