package cluster

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
)

// Condition says how far a node's copy of the data can be trusted.
type Condition string

// The conditions. A node that does not say which it is in has the empty one.
const (
	Sound Condition = "sound"
	// Unsure is a node whose log may lack its last append. It does not vote until a leader has refilled it.
	Unsure Condition = "unsure"
	// Damaged is a node that waits for a healthy majority to be rebuilt from.
	Damaged Condition = "damaged"
	// Rebuilding is a node that has set its files aside and is copying the state.
	Rebuilding Condition = "rebuilding"
	// Stalled is a node whose disk does not answer.
	Stalled Condition = "stalled"
	// Disputed is a node that knows that replicas differ, and not which is right.
	Disputed Condition = "disputed"
)

// Integrity is what a node knows of its own copy.
type Integrity struct {
	Condition Condition `json:"condition,omitempty"`
	// Detail says what is wrong, and how far the repair has come. It is empty on a sound node.
	Detail string `json:"detail,omitempty"`
	// Repairs counts the times that the node has mended or rebuilt its directory, over all its starts.
	Repairs    uint32          `json:"repairs"`
	LastRepair *datadir.Repair `json:"last_repair,omitempty"`
	// Scrubs counts the times that it has read all of its files since it started.
	Scrubs uint64 `json:"scrubs"`
	// ScrubAge is the seconds since the last of them ended or, before the first, since the start.
	ScrubAge int64 `json:"scrub_age_seconds"`
}

// health is what a node has found out about itself since it started.
type health struct {
	// stalled and disputed are read at every request.
	stalled  atomic.Bool
	disputed atomic.Pointer[datadir.Dispute]

	mu     sync.Mutex
	damage error
	// cold says that the damage was found by reading files, so a scrub can show that it is gone.
	cold     bool
	obstacle string // to a rebuild
	scrubs   uint64
	scrubbed time.Time
}

// Integrity describes this node's copy. It never waits for the disk.
func (n *Host) Integrity() Integrity {
	identity, h := n.dir.Identity(), &n.health
	h.mu.Lock()
	i := Integrity{
		Condition: Sound, Repairs: identity.Repairs, LastRepair: identity.LastRepair,
		Scrubs: h.scrubs, ScrubAge: int64(time.Since(h.scrubbed).Seconds()),
	}
	damage, obstacle := h.damage, h.obstacle
	h.mu.Unlock()
	switch dispute := h.disputed.Load(); {
	case h.stalled.Load():
		i.Condition, i.Detail = Stalled, errStalled.Error()
	case damage != nil:
		i.Condition, i.Detail = Damaged, strings.TrimSuffix(damage.Error()+"; "+obstacle, "; ")
	case dispute != nil:
		i.Condition, i.Detail = Disputed, disputeError(dispute).Error()
	case identity.Rebuilding:
		i.Condition, i.Detail = Rebuilding, n.rebuildProgress()
	case identity.Doubt != nil:
		i.Condition, i.Detail = Unsure, identity.Doubt.Cause+"; it does not vote until a leader has refilled it, or every voter is present"
	}
	return i
}

var errSidelined = errors.New("this node is damaged, and waits to be rebuilt; ask another, and see `sluice cluster status`")

// Unfit says why the node's clients should go to another node, if they should.
func (n *Host) Unfit() error {
	switch dispute := n.health.disputed.Load(); {
	case n.sidelined != nil:
		return errSidelined
	case dispute != nil:
		return disputeError(dispute)
	case n.isolated():
		return errStalled
	}
	return nil
}
