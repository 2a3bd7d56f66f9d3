package queue

import (
	"sort"

	"github.com/sluicemq/sluice/internal/sat"
)

// State is where in its queue a message is.
type State string

// The states.
const (
	Ready   State = "ready"
	Delayed State = "delayed"
	Unacked State = "unacked"
)

// Held is a message as an onlooker sees it.
type Held struct {
	Key   Key
	Ref   Ref
	State State
	// Due is when a delayed message will be ready.
	Due sat.Time
}

// walkedLeases is how many leases one step of a Walk takes.
const walkedLeases = 256

// Walk goes through all that a queue holds: the ready messages lane by lane, then the delayed, then
// the unacked. The queue may change between its steps, and a message that moves may then be met
// twice or not at all.
type Walk struct {
	// state is that of the messages to come, and empty at the end.
	state State

	laneCursor
	priority uint8
	place    uint64

	due   sat.Time
	order uint64

	consumers []*Consumer
	tag       uint64
}

// NewWalk starts at the first ready message.
func NewWalk() *Walk { return &Walk{state: Ready, priority: Priorities - 1} }

// Done reports whether it has come to the end.
func (w *Walk) Done() bool { return w.state == "" }

// Step returns a bounded number of the next messages, which may be none.
func (w *Walk) Step(v View) []Held {
	switch {
	case w.state == Ready && len(w.keys) > 0:
		return w.stepReady(v)
	case w.state == Ready:
		if w.list(v) {
			w.state = Delayed
		}
	case w.state == Delayed:
		return w.stepDelayed(v)
	case w.state == Unacked && len(w.consumers) > 0:
		return w.stepUnacked()
	default:
		w.state = ""
	}
	return nil
}

func (w *Walk) stepReady(v View) (found []Held) {
	key, priority := w.keys[0], w.priority
	lane := v.lane(key)
	for priority > 0 && lane.existingFIFO(priority) == nil {
		priority--
	}
	if priority != w.priority && !v.Missed() {
		w.priority, w.place = priority, 0
	}
	refs, next := lane.existingFIFO(priority).read(v.env, w.place, v.q.lastPlace)
	if v.Missed() {
		return nil
	}
	switch w.place = next; {
	case next != 0:
	case priority > 0:
		w.priority--
	default:
		w.keys, w.priority = w.keys[1:], Priorities-1
	}
	for _, ref := range refs {
		found = append(found, Held{Key: key, Ref: ref, State: Ready})
	}
	return found
}

func (w *Walk) stepDelayed(v View) (found []Held) {
	var due sat.Time
	var order uint64
	if timers := &v.q.backlog.timers; !timers.due.IsZero() {
		if w.due.Before(timers.due) {
			w.due, w.order = timers.due, 0
		}
		due, order = v.env.Timers.List(timers.id, w.due, w.order, func(due sat.Time, t *Timer) {
			if t.kind == arrive {
				found = append(found, Held{Key: t.key, Ref: *t.ref, State: Delayed, Due: due})
			}
		})
	}
	if v.Missed() {
		return nil
	}
	if w.due, w.order = due, order; due.IsZero() {
		w.state, w.consumers = Unacked, v.q.holders()
	}
	return found
}

func (w *Walk) stepUnacked() (found []Held) {
	leases := w.consumers[0].leases
	first := sort.Search(len(leases), func(i int) bool { return leases[i].Tag > w.tag })
	last := min(first+walkedLeases, len(leases))
	for _, lease := range leases[first:last] {
		if w.tag = lease.Tag; !lease.ended {
			found = append(found, Held{Key: lease.Key, Ref: lease.Ref, State: Unacked})
		}
	}
	if last == len(leases) {
		w.consumers, w.tag = w.consumers[1:], 0
	}
	return found
}
