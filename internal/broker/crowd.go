package broker

import (
	"math/bits"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
)

// crowdGaps is how many of a crowd's latest finishes are remembered.
const crowdGaps = 64

// crowd is the consumers that one process has on one source. A JMS application has a consumer for each
// thread, so only their acks together show whether the threads wait for each other.
type crowd struct {
	crowdID
	members int

	finishedAt int64
	// These are rings of the times between finishes, of which there have been count, and of how long each took.
	gaps, took [crowdGaps]time.Duration
	count      int
	// cycles counts the times from one of a member's finishes to its next, by their length in bits.
	cycles [64]int64
}

type crowdID struct {
	process string
	source  destination.Name
}

type crowds map[crowdID]*crowd

// join returns nil for a consumer that names no process.
func (cs crowds) join(sub *Subscription) *crowd {
	id := crowdID{sub.Process, sub.Source}
	if sub.Process == "" || sub.Browse {
		return nil
	}
	if cs[id] == nil {
		cs[id] = &crowd{crowdID: id}
	}
	cs[id].members++
	return cs[id]
}

func (cs crowds) leave(c *crowd) {
	if c == nil {
		return
	}
	if c.members--; c.members == 0 {
		delete(cs, c.crowdID)
	}
}

func (c *crowd) finished(cycle, took time.Duration, now int64) {
	if c == nil {
		return
	}
	if c.finishedAt != 0 {
		c.gaps[c.count%crowdGaps], c.took[c.count%crowdGaps] = time.Duration(now-c.finishedAt), took
		c.count++
	}
	c.finishedAt = now
	c.cycles[bits.Len64(uint64(max(cycle, 0)))]++
}

// CrowdStats is how the consumers that one process has on a queue have finished their messages.
type CrowdStats struct {
	Process string
	// Busy counts those that hold a message.
	Busy int
	// The latest Finishes took Work and came Gap apart on average, and the last was Silence ago. Bunched counts
	// those that came within a third of Gap.
	Finishes, Bunched  int
	Work, Gap, Silence time.Duration
	// Early counts the times that one of them ever got through a message well before a round of all would be over.
	Early int64
}

func (c *crowd) stats(busy int, now int64) *CrowdStats {
	s := &CrowdStats{Process: c.process, Busy: busy, Silence: time.Duration(now - c.finishedAt)}
	// The gaps are taken from the latest backwards, as far as a pause in the work.
	const pause = 10
	var sum, took time.Duration
	at := func(back int) int { return (c.count - 1 - back) % crowdGaps }
	for ; s.Finishes < min(c.count, crowdGaps); s.Finishes++ {
		gap := c.gaps[at(s.Finishes)]
		if s.Finishes >= pause && gap > pause*sum/time.Duration(s.Finishes) {
			break
		}
		sum, took = sum+gap, took+c.took[at(s.Finishes)]
	}
	if s.Finishes == 0 {
		return nil
	}
	s.Gap, s.Work = sum/time.Duration(s.Finishes), took/time.Duration(s.Finishes)
	for back := range s.Finishes {
		if c.gaps[at(back)] < s.Gap/3 {
			s.Bunched++
		}
	}
	// Far shorter cycles are left out: they are acks on receipt, or messages that need no work.
	round := float64(busy) * float64(s.Gap)
	for length, n := range c.cycles {
		if longest := float64(uint64(1) << length); longest >= round/8 && longest <= 0.6*round {
			s.Early += n
		}
	}
	return s
}
