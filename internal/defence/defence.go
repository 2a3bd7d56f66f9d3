package defence

// Defence is something that guards the cluster, and that a test can switch off.
type Defence string

// The defences against damage.
const (
	// CommitClamp keeps an append from committing past its own last entry.
	CommitClamp Defence = "commit_clamp"
	// TruncationGuard stops a node whose log is about to lose an entry that it has applied.
	TruncationGuard Defence = "truncation_guard"
	// Examination reads the log before its store does.
	Examination Defence = "examination"
	// Abstention keeps an unsure node out of elections.
	Abstention Defence = "abstention"
	// Verification checks the files of a snapshot as they are sent, received and restored.
	Verification Defence = "verification"
	// Scrub reads every file in the background.
	Scrub Defence = "scrub"
	// Comparison has replicas compare their digests.
	Comparison Defence = "comparison"
	// StallWatch takes a node whose disk hangs out of the cluster.
	StallWatch Defence = "stall_watch"
	// Repair rebuilds a damaged node.
	Repair Defence = "repair"
	// TwinCheck refuses a copy of a running node's directory.
	TwinCheck Defence = "twin_check"
)

// The defences of Apply. They change its results, so replicas must agree on them for the life of a log.
const (
	// SteppedRelease spreads the release of a consumer's leases over entries.
	SteppedRelease Defence = "stepped_release"
	// SteppedFanOut spreads the copies for a topic's subscriptions over entries.
	SteppedFanOut Defence = "stepped_fan_out"
	// Saturation keeps sums of times and of sizes from wrapping round.
	Saturation Defence = "saturation"
)
