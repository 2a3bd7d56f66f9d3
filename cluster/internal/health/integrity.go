package health

import (
	"errors"
	"fmt"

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

// IsSound is true of a node that does not know of conditions, too.
func (i Integrity) IsSound() bool { return i.Condition == Sound || i.Condition == "" }

// Why a node turns its clients away.
var (
	ErrStalled   = errors.New("this node's disk does not answer")
	ErrSidelined = errors.New("this node is damaged, and waits to be rebuilt; ask another, and see `sluice cluster status`")
)

// DisputeError is why a node that knows of a dispute takes no writes.
func DisputeError(dispute *datadir.Dispute) error {
	return fmt.Errorf("the replicas differ from entry %d on and no majority agrees, so writes are refused; start any voter that "+
		"is down or, if none is, stop all and run `sluice cluster recover` on the one to keep", dispute.Index)
}
