package replica

import (
	"math"
	"time"

	"github.com/sluicemq/sluice/fsm"
)

// The log is first in, first out, so whoever has many commands in it makes everybody wait while they are applied.
// Bounds in bytes do not prevent that: a small command that reads the disk takes twenty times as long as another.

const (
	// burstTime is how long one client's commands in the log should take to apply.
	burstTime = 10 * time.Millisecond
	// leastBurst is allowed however slow they are. An entry tells their cost if it has a quarter as many.
	leastBurst = 256
)

// pacing keeps the bursts of this node's clients short.
type pacing struct {
	// perCommand is a moving average of the time that applying one takes.
	perCommand time.Duration
	// backlog is what Trickle has yet to propose, and trickling counts what it has in the log.
	backlog   []fsm.Command
	trickling int
}

func (p *pacing) applied(entry fsm.Entry, took time.Duration) {
	commands := 0
	for _, batch := range entry.Batches {
		commands += len(batch.Commands)
	}
	if commands >= leastBurst/4 {
		p.perCommand += (took/time.Duration(commands) - p.perCommand) / 8
	}
}

// Burst is how many commands one client should have in the log at a time.
func (ps *Proposals) Burst() int {
	if ps.perCommand == 0 {
		return math.MaxInt32
	}
	return max(int(burstTime/ps.perCommand), leastBurst)
}

// Trickle is Propose for one of very many commands that want no answer. They keep their order, but others pass them.
func (ps *Proposals) Trickle(command fsm.Command) {
	ps.backlog = append(ps.backlog, command)
	ps.trickle()
}

func (ps *Proposals) trickle() {
	for len(ps.backlog) > 0 && ps.trickling < leastBurst && ps.Owner() != 0 {
		ps.trickling++
		ps.Propose(ps.backlog[0], OnAnswer(func(*fsm.Answer) {
			ps.trickling--
			ps.trickle()
		}))
		ps.backlog[0], ps.backlog = nil, ps.backlog[1:]
	}
}
