package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/peer"
)

// intakeWait covers the moment between Raft's making this node leader and its intake opening.
const intakeWait = time.Second

// acceptForwarders is the leader's end of the links that forward.go makes.
func (n *Host) acceptForwarders() {
	for {
		conn, err := n.link.Accept(peer.Forward)
		if err != nil {
			return
		}
		n.tasks.Go(func() {
			err := n.receive(conn)
			_ = conn.Close()
			n.log.Debug("a follower's link ended", "node", conn.Remote.Name, "error", err)
		})
	}
}

func (n *Host) receive(conn *peer.Conn) error {
	if n.raft.State() != raft.Leader {
		return raft.ErrNotLeader
	}
	if _, isMember := n.member(conn.Remote.ID); !isMember {
		return errors.New("it is not a member")
	}
	ctx, cancel := context.WithTimeout(n.ctx, intakeWait)
	defer cancel()
	in := n.awaitIntake(ctx)
	if in == nil {
		return raft.ErrNotLeader
	}
	defer context.AfterFunc(in.ctx, func() { _ = conn.Close() })()
	conn.SetReadIdle(silenceLimit)
	// A newcomer's first record begins its incarnation, which must not look silent until the
	// next pulse.
	in.heardFrom(conn.Remote.ID)
	from := &forwarder{conn: conn}
	standing, broken := context.WithCancel(in.ctx)
	defer broken()
	n.tasks.Go(func() { from.keepAlive(standing, in) })
	var buffer []byte
	for {
		record, err := readRecord(from, buffer)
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

// forwarder is a follower's link. It is silent only while we wait for bytes that do not
// come: not while a long record arrives, nor while we keep it waiting for room.
type forwarder struct {
	conn           *peer.Conn
	waiting, spoke atomic.Bool
}

func (f *forwarder) Read(p []byte) (int, error) {
	f.waiting.Store(true)
	n, err := f.conn.Read(p)
	f.waiting.Store(false)
	f.spoke.Store(true)
	return n, err
}

func (f *forwarder) keepAlive(ctx context.Context, in *intake) {
	for {
		if f.spoke.Swap(false) || !f.waiting.Load() {
			in.heardFrom(f.conn.Remote.ID)
		}
		if _, err := f.conn.Write(pulse); err != nil || !pause(ctx, pulseInterval) {
			return
		}
	}
}

func readRecord(r io.Reader, buffer []byte) ([]byte, error) {
	record := slices.Grow(buffer[:0], recordHeaderBytes)[:recordHeaderBytes]
	if _, err := io.ReadFull(r, record); err != nil {
		return nil, err
	}
	kind, length := recordKind(record[0]), order.Uint32(record[1:])
	if kind < recordBatch || kind > recordPulse || length > maxRecordBytes {
		return nil, fmt.Errorf("%w: kind %d, %d bytes", errMalformed, kind, length)
	}
	record = slices.Grow(record, int(length))[:recordHeaderBytes+length]
	_, err := io.ReadFull(r, record[recordHeaderBytes:])
	return record, err
}
