package cluster

import (
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/stall"
)

type (
	// Integrity is what a node knows of its own copy of the data.
	Integrity = health.Integrity
	// Condition says how far that copy can be trusted.
	Condition = health.Condition
)

// The conditions. A node that does not say which it is in has the empty one.
const (
	Sound      = health.Sound
	Unsure     = health.Unsure
	Damaged    = health.Damaged
	Rebuilding = health.Rebuilding
	Stalled    = health.Stalled
	Disputed   = health.Disputed
)

// Integrity describes this node's copy. It never waits for the disk.
func (h *Host) Integrity() Integrity { return h.health.Integrity(h.rebuilder.Progress) }

// Unfit says why the node's clients should go to another node, if they should.
func (h *Host) Unfit() error {
	switch dispute := h.health.Dispute(); {
	case h.Sidelined():
		return health.ErrSidelined
	case dispute != nil:
		return health.DisputeError(dispute)
	case h.group.Isolated():
		return health.ErrStalled
	}
	return nil
}

// Sidelined reports whether the node runs without its data, to wait for a rebuild. Its machine is
// then never called, and nothing in the directory may be opened.
func (h *Host) Sidelined() bool { return h.health.Sidelined() }

// Lone reports whether no other node has this one's data.
func (h *Host) Lone() bool { return h.storage.Lone() }

// ReportDamage says that the machine has met damage that it can serve around. The node keeps its
// vote and its clients until the others can spare it, and is then rebuilt.
func (h *Host) ReportDamage(cause error) { h.health.FoundInUse(datadir.Damaged("%w", cause)) }

// StateGauge is for the machine to time its writes and syncs with.
func (h *Host) StateGauge() *stall.Gauge { return &h.stateDisk }

// NoteFreeSpace tells the node how much room its disk has. If that is short and the node is sound,
// the files that it once set aside are deleted.
func (h *Host) NoteFreeSpace(free int64, short bool) {
	h.group.NoteFreeSpace(free, short)
	h.short.Store(short)
	h.full.Store(short && free == 0)
	if short && h.Ready() == nil && h.Integrity().Condition == Sound {
		h.storage.DropSetAside()
	}
}
