package observe

import (
	"maps"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
)

const (
	// timedQueues bounds the queues that have histograms of their own. When that many have, one that
	// has been idle for timedIdle makes way.
	timedQueues = 200
	timedIdle   = 10 * time.Minute
)

// Buckets are the upper bounds of a Histogram's counts.
var Buckets = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 6 * time.Hour,
}

// Histogram counts spans of time.
type Histogram struct {
	// Counts has those above the bucket before, and its last those above all Buckets.
	Counts  [len(Buckets) + 1]uint64
	Seconds float64
}

func (h *Histogram) add(d time.Duration) {
	i := 0
	for i < len(Buckets) && d > Buckets[i] {
		i++
	}
	h.Counts[i]++
	h.Seconds += float64(max(d, 0)) * 1e-9
}

// Timing is how long a queue's messages waited for this node's consumers, and how long those took.
type Timing struct{ Waiting, Handling Histogram }

// timings has a Timing for the first queues to need one. The others share one.
type timings struct {
	byQueue map[destination.Name]*timed
	others  Timing
}

type timed struct {
	Timing
	// read is the Timing as it has been since readAt, so that recording needs no clock.
	read   Timing
	readAt int64
}

func (ts *timings) of(name destination.Name) *Timing {
	t := ts.byQueue[name]
	if t == nil {
		if len(ts.byQueue) >= timedQueues || isFleeting(name) {
			return &ts.others
		}
		t = new(timed)
		ts.byQueue[name] = t
	}
	return &t.Timing
}

// isFleeting reports whether the name is new with each connection, as a non-durable subscriber's is.
func isFleeting(name destination.Name) bool {
	return name.IsTemporary() || strings.HasPrefix(string(name), "*")
}

// copy has the shared one under the empty name.
func (ts *timings) copy(now int64) map[string]Timing {
	all := map[string]Timing{"": ts.others}
	for name, t := range ts.byQueue {
		if all[string(name)] = t.Timing; t.read != t.Timing {
			t.read, t.readAt = t.Timing, now
		}
	}
	if len(ts.byQueue) >= timedQueues {
		maps.DeleteFunc(ts.byQueue, func(_ destination.Name, t *timed) bool { return now-t.readAt > int64(timedIdle) })
	}
	return all
}
