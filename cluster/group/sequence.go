package group

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	// maxInFlight bounds in count what inFlightBytes bounds in size.
	maxInFlight = 16
	// tickGap keeps a machine that always has work due from filling the log with ticks.
	tickGap = time.Millisecond
	// reopenPause follows an entry that Raft refused.
	reopenPause = 20 * time.Millisecond
	// clockProbeTimeout is how long a new leader waits to hear log time from its peers.
	clockProbeTimeout = 500 * time.Millisecond
	// stuckTransfer is well past the longest that a handover can take.
	stuckTransfer = 4 * raftTimeout
)

// sequencer makes the leader's entries.
type sequencer struct {
	core    *core
	applier *applier

	intake     atomic.Pointer[intake] // the latest; it is open only on the leader
	opened     wait.Signal            // fires when intake changes
	tickWanted atomic.Bool
}

// awaitIntake returns nil if this node has no open intake before ctx ends.
func (s *sequencer) awaitIntake(ctx context.Context) (in *intake) {
	if !s.opened.Await(ctx, func() bool { in = s.intake.Load(); return in != nil && in.ctx.Err() == nil }) {
		return nil
	}
	return in
}

// run lasts for one term.
func (s *sequencer) run(l *leadership) {
	transfer := transferWatch{limit: stuckTransfer}
	for {
		err := s.sequence(l)
		if stuck := transfer.check(err, time.Now()); stuck != nil {
			s.core.Life.Fail(stuck)
		}
		if !wait.Sleep(l.ctx, reopenPause) {
			return
		}
		s.core.Logger.Debug("the log refused an entry", "error", err)
	}
}

// sequence stamps entries and gives them to Raft, until one fails or the term ends.
func (s *sequencer) sequence(l *leadership) error {
	c := s.core
	ctx, stop := context.WithCancelCause(l.ctx)
	defer stop(nil)
	in := newIntake(ctx)
	s.intake.Store(in)
	s.opened.Fire()
	c.Life.Go(func() { liveness{c, s.applier}.run(l, in) })

	proposals := make(chan proposal, maxInFlight)
	defer close(proposals)
	c.Life.Go(func() { stop(s.awaitApplied(proposals, in, l)) })

	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var lastStamp int64
	for ctx.Err() == nil {
		now, due := c.Clock.Now(), s.applier.due.Load()
		// A term opens with a tick, which shows that everything before it has applied.
		if !l.open.Load() || s.tickWanted.Load() {
			due = now
		}
		if due != 0 {
			due = max(due, lastStamp+int64(tickGap))
		}
		if entry := in.next(due != 0 && due <= now); entry != nil {
			s.tickWanted.Store(false)
			ledger.PutEntryHeader(entry, now)
			lastStamp = now
			proposals <- proposal{c.raft.Apply(entry, 0), len(entry)}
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

// proposal is an entry that Raft has been given.
type proposal struct {
	applied raft.ApplyFuture
	size    int
}

// awaitApplied makes room in the intake as each proposal applies, and returns the first failure.
func (s *sequencer) awaitApplied(proposals <-chan proposal, in *intake, l *leadership) error {
	ctx, cancel := context.WithCancel(s.core.Life.Context())
	defer cancel()
	stopped := closedWith(ctx)
	for p := range proposals {
		if err := outcome(p.applied, stopped); err != nil {
			return err
		}
		l.open.Store(true)
		in.applied(p.size)
	}
	return nil
}

// tick has the leader log an entry soon, even if it is empty.
func (s *sequencer) tick() {
	s.tickWanted.Store(true)
	if in := s.intake.Load(); in != nil {
		in.wake.Notify()
	}
}

func (s *sequencer) answerTick(context.Context, *leadership, []byte) ([]byte, error) {
	s.tick()
	return nil, nil
}

// transferWatch notices Raft's handover flag sticking. A node that is deposed in the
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
