package fsm

// What an entry may do unasked, in the steps of a queue.Budget. Each phase has its own, so that none
// starves another. Whatever is left falls due at once, and the leader proposes another entry.
// A client waits for three or four entries, so larger shares would end long work sooner at its expense.
const (
	choreSteps    = 2048
	timerSteps    = 4096
	waiterSteps   = 2048 // twice: for those who are due, and for what was returned
	settleSteps   = 8192
	jobSteps      = 4096
	upkeepSteps   = 2048
	dispatchSteps = 4096
	// maxPaidSteps bounds what an entry's commands add to jobSteps, so that jobs keep up with plain traffic.
	maxPaidSteps = 32768

	// stepsPerPhase stands for each of those below the level Stepwise, where jobs have no bound.
	stepsPerPhase = 16384
)

const (
	// turnSteps is what a job may take before the next has its turn.
	turnSteps = 1024
	// visitSteps is the cost of changing a queue at all: its record is dispatched, indexed and stored.
	visitSteps = 8
	// keyBytesPerStep makes a chore with a long key cost more.
	keyBytesPerStep = 256
	// itemSteps is the most that a command, or a message or ack in one, takes for itself. The size of
	// an entry and that of a transaction bound their number.
	itemSteps = 64
	// recordsPerStep is the most records that a step may change.
	recordsPerStep = 16
)

// Work is what an entry did, and what it might have done.
type Work struct {
	Steps, Allowed int
	// Records counts the changes to records. They show work that no step paid for.
	Records int
	items   int
}

// Overran reports whether the entry broke its bounds, which from the level Stepwise is a bug.
func (w Work) Overran() bool {
	return w.Steps > w.Allowed || w.Records > recordsPerStep*(w.Steps+w.items+turnSteps/recordsPerStep)
}

// allow begins a phase.
func (m *Machine) allow(steps int) {
	if m.env.Steps = stepsPerPhase; m.env.Stepwise() {
		m.env.Steps = steps
	}
}

// closeWork ends an entry.
func (m *Machine) closeWork() {
	// A phase may end in the middle of something that is done whole.
	const overshoot = 4 * turnSteps
	const unasked = choreSteps + timerSteps + 2*waiterSteps + settleSteps + jobSteps + upkeepSteps + dispatchSteps + overshoot
	w := &m.effects.Work
	w.Steps, w.Records, w.Allowed = m.env.Spent, m.store.TakeTouches(), unasked+m.jobs.paid+itemSteps*w.items
	m.env.Spent, m.jobs.paid = 0, 0
}

// room is what an entry's commands share.
type room struct {
	// settles is the leases that may be ended at once, and feeds the messages that may be put on feeds.
	settles, feeds int
	// unshed counts the references that have been added at once since memory was last freed.
	unshed int
	// completed counts against completionItems.
	completed int
}
