package store

// Prefix is the first byte of the keys of one kind of record. It keeps its meaning for good.
type Prefix byte

// The kinds of record. No record has paddingPrefix.
const (
	Root Prefix = 'a' + iota
	Policy
	Queues
	Consumers
	PurgedBacklogs
	Tallies
	Waitlists
	Permits
	Lanes
	Shares
	Producers
	DedupIDs
	Counters
	Chores
	RefPages
	KeyPages
	Timers
	ClientIDs
	Temporaries
	Users
	Jobs
	FeedPages
	Locators
	AckedTimes
	AckedLocators
	Operations
	AuditLog
	Schedules
	Assignments
	PlanMembers
	PlanSizes
	Zones
	BranchMemos
	PreparedBranches
	StagedMessages
	Checkpoint
	Receipts

	// bodyPrefix sorts after every other; see splitFiles.
	bodyPrefix Prefix = 0xF0
)

// AppendString encodes a key that is text.
func AppendString[T ~string](buf []byte, s T) []byte { return append(buf, s...) }

// AppendPair encodes a key of a name and any text. Names hold no control characters, so a zero byte ends one.
func AppendPair(buf []byte, name, text string) []byte {
	return append(append(append(buf, name...), 0), text...)
}
