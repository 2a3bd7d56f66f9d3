package group

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	// keepaliveInterval is how often each end of a link says that it is alive.
	keepaliveInterval = 500 * time.Millisecond
	// The pause between tries to reach a leader doubles from the first to the last.
	firstRedial = 5 * time.Millisecond
	lastRedial  = 200 * time.Millisecond
)

// forwarder carries the outbox to whichever node leads. A link loses nothing while it
// stands, and the leader breaks it whenever it drops a record, so only a new link resends.
type forwarder struct {
	core      *core
	outbox    *outbox
	leaders   *leaderTracker
	sequencer *sequencer
}

func (f *forwarder) run() {
	c := f.core
	redial := firstRedial
	for !c.Life.Over() {
		l := f.leaders.current()
		f.outbox.rewind()
		started := time.Now()
		switch l.leader {
		case "":
			<-l.ctx.Done()
		case c.ID:
			f.toSelf(l.ctx)
		default:
			err := f.toLeader(l)
			c.Logger.Debug("no link to the leader", "leader", l.name, "error", err)
			if !errors.Is(err, peer.ErrNoAddress) && l.ctx.Err() == nil {
				l.brokenAt.CompareAndSwap(nil, new(time.Now()))
				f.leaders.recheck.Notify()
			}
		}
		if time.Since(started) > lastRedial || l.ctx.Err() != nil {
			redial = firstRedial
		}
		wait.Sleep(l.ctx, redial)
		redial = min(2*redial, lastRedial)
	}
}

func (f *forwarder) toSelf(ctx context.Context) {
	if in := f.sequencer.awaitIntake(ctx); in != nil {
		_ = f.drain(in.ctx, in.add) // it fails only when the intake closes
	}
}

func (f *forwarder) toLeader(l *leadership) error {
	conn, err := f.core.Mesh.Link.Dial(l.ctx, l.leader, peer.Forward)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(l.ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// The leader sends keepalives, and nothing else.
	conn.SetReadIdle(silenceLimit)
	go func() {
		for answer := make([]byte, ledger.RecordHeaderBytes); ctx.Err() == nil; {
			if _, err := io.ReadFull(conn, answer); err != nil {
				cancel(err)
			} else {
				l.brokenAt.Store(nil)
			}
		}
	}()
	return f.drain(ctx, func(record []byte) error {
		_, err := conn.Write(record)
		return err
	})
}

var keepalive = ledger.KeepaliveRecord()

// drain sends what the outbox offers, and keepalives, until ctx ends or a send fails.
func (f *forwarder) drain(ctx context.Context, send func(record []byte) error) error {
	keepalives := time.NewTicker(keepaliveInterval)
	defer keepalives.Stop()
	err := send(keepalive)
	for err == nil {
		if record := f.outbox.take(); record != nil {
			err = send(record)
			continue
		}
		select {
		case <-f.outbox.wake:
		case <-keepalives.C:
			err = send(keepalive)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}
