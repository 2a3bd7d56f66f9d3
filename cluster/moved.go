package cluster

import (
	"context"
	"io"
	"time"

	"github.com/sluicemq/sluice/cluster/group"
)

// Everything here has moved to package group, under the same name.

type (
	Entry        = group.Entry
	Batch        = group.Batch
	Incarnation  = group.Incarnation
	Position     = group.Position
	StateMachine = group.StateMachine
)

var (
	ErrNoLeader   = group.ErrNoLeader
	ErrNoSuchNode = group.ErrNoSuchNode
)

func (h *Host) Propose(command []byte)                        { h.group.Propose(command) }
func (h *Host) Now() int64                                    { return h.group.Now() }
func (h *Host) Leader() (string, time.Duration)               { return h.group.Leader() }
func (h *Host) Level() uint32                                 { return h.group.Level() }
func (h *Host) Founder() bool                                 { return h.group.Founder() }
func (h *Host) Snapshot() error                               { return h.group.Snapshot() }
func (h *Host) CatchUp(ctx context.Context) error             { return h.group.CatchUp(ctx) }
func (h *Host) Backup(ctx context.Context, w io.Writer) error { return h.group.Backup(ctx, w) }
func (h *Host) Remove(ctx context.Context, name string) error { return h.group.Remove(ctx, name) }
func (h *Host) TransferLeader(ctx context.Context, name string) error {
	return h.group.TransferLeader(ctx, name)
}
