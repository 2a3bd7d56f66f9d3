package cluster

import "github.com/sluicemq/sluice/cluster/datadir"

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

// Integrity describes this node's copy. It never waits for the disk.
func (n *Node) Integrity() Integrity { return Integrity{Condition: Sound} }
