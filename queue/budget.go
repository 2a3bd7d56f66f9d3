package queue

// Budget counts an entry's work in steps. A step is about one message's worth: a few records, and a
// microsecond. Work that a backlog could make endless stops when the steps run out.
type Budget struct {
	// Steps is what is left. It is negative once work has been turned away.
	Steps int
	// Spent counts the steps taken.
	Spent int
}

// Step spends one step, if there is one left.
func (b *Budget) Step() bool {
	if b.Steps--; b.Steps < 0 {
		return false
	}
	b.Spent++
	return true
}

// Turn runs work with at most so many of the steps, and reports whether it wanted more.
func (b *Budget) Turn(steps int, work func()) (cutShort bool) {
	left, spent := b.Steps, b.Spent
	b.Steps = max(min(steps, left), 0)
	work()
	cutShort = b.Steps < 0
	b.Steps = left - (b.Spent - spent)
	return cutShort
}
