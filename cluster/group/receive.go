package group

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// intakeWait covers the moment between Raft's making this node leader and its intake opening.
const intakeWait = time.Second

// receiver is the leader's end of the links that forwarders make.
type receiver struct {
	core      *core
	sequencer *sequencer
}

func (r receiver) run() {
	c := r.core
	for {
		conn, err := c.Mesh.Link.Accept(peer.Forward)
		if err != nil {
			return
		}
		c.Life.Go(func() {
			err := r.receive(conn)
			_ = conn.Close()
			c.Logger.Debug("a follower's link ended", "node", conn.Remote.Name, "error", err)
		})
	}
}

func (r receiver) receive(conn *peer.Conn) error {
	c := r.core
	if !c.isLeader() {
		return raft.ErrNotLeader
	}
	if !c.members().Has(conn.Remote.ID) {
		return errors.New("it is not a member")
	}
	ctx, cancel := context.WithTimeout(c.Life.Context(), intakeWait)
	defer cancel()
	in := r.sequencer.awaitIntake(ctx)
	if in == nil {
		return raft.ErrNotLeader
	}
	defer context.AfterFunc(in.ctx, func() { _ = conn.Close() })()
	conn.SetReadIdle(silenceLimit)
	// A newcomer's first record begins its incarnation, which must not look silent until the
	// next keepalive.
	in.heardFrom(conn.Remote.ID)
	from := &followerLink{conn: conn}
	linked, broken := context.WithCancel(in.ctx)
	defer broken()
	c.Life.Go(func() { from.keepAlive(linked, in) })
	var buffer []byte
	for {
		record, err := ledger.ReadRecord(from, buffer)
		if err == nil {
			err = in.add(record)
		}
		if err != nil {
			return err
		}
		if cap(record) <= 2*batchBytes {
			buffer = record
		}
	}
}

// followerLink is silent only while we wait for bytes that do not
// come: not while a long record arrives, nor while we keep it waiting for room.
type followerLink struct {
	conn           *peer.Conn
	waiting, spoke atomic.Bool
}

func (f *followerLink) Read(p []byte) (int, error) {
	f.waiting.Store(true)
	n, err := f.conn.Read(p)
	f.waiting.Store(false)
	f.spoke.Store(true)
	return n, err
}

func (f *followerLink) keepAlive(ctx context.Context, in *intake) {
	for {
		if f.spoke.Swap(false) || !f.waiting.Load() {
			in.heardFrom(f.conn.Remote.ID)
		}
		if _, err := f.conn.Write(keepalive); err != nil || !wait.Sleep(ctx, keepaliveInterval) {
			return
		}
	}
}
