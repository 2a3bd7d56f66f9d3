package cluster

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/peer"
)

const (
	// pulseInterval is how often each end of a link says that it is alive.
	pulseInterval = 500 * time.Millisecond
	// The pause between tries to reach a leader doubles from the first to the last.
	firstRedial = 5 * time.Millisecond
	lastRedial  = 200 * time.Millisecond
)

// forward carries the outbox to whichever node leads. A link loses nothing while it
// stands, and the leader breaks it whenever it drops a record, so only a new link resends.
func (n *Host) forward() {
	redial := firstRedial
	for n.ctx.Err() == nil {
		reign := n.reign.Load()
		n.outbox.rewind()
		started := time.Now()
		switch reign.leader {
		case "":
			<-reign.ctx.Done()
		case n.id:
			n.forwardToSelf(reign.ctx)
		default:
			err := n.forwardToLeader(reign)
			n.log.Debug("no link to the leader", "leader", reign.name, "error", err)
			if !errors.Is(err, peer.ErrNoAddress) && reign.ctx.Err() == nil {
				reign.brokenAt.CompareAndSwap(nil, new(time.Now()))
				n.doubt.ring()
			}
		}
		if time.Since(started) > lastRedial || reign.ctx.Err() != nil {
			redial = firstRedial
		}
		pause(reign.ctx, redial)
		redial = min(2*redial, lastRedial)
	}
}

func (n *Host) forwardToSelf(ctx context.Context) {
	if in := n.awaitIntake(ctx); in != nil {
		_ = n.drain(in.ctx, in.add) // it fails only when the intake closes
	}
}

func (n *Host) forwardToLeader(reign *reign) error {
	conn, err := n.link.Dial(reign.ctx, reign.leader, peer.Forward)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(reign.ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// The leader sends pulses, and nothing else.
	conn.SetReadIdle(silenceLimit)
	go func() {
		for answer := make([]byte, recordHeaderBytes); ctx.Err() == nil; {
			if _, err := io.ReadFull(conn, answer); err != nil {
				cancel(err)
			} else {
				reign.brokenAt.Store(nil)
			}
		}
	}()
	return n.drain(ctx, func(record []byte) error {
		_, err := conn.Write(record)
		return err
	})
}

var pulse = newRecord(recordPulse, nil)

// drain sends what the outbox offers, and pulses, until ctx ends or a send fails.
func (n *Host) drain(ctx context.Context, send func(record []byte) error) error {
	pulses := time.NewTicker(pulseInterval)
	defer pulses.Stop()
	err := send(pulse)
	for err == nil {
		if record := n.outbox.take(); record != nil {
			err = send(record)
			continue
		}
		select {
		case <-n.outbox.wake:
		case <-pulses.C:
			err = send(pulse)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}
