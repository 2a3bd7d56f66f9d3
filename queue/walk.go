package queue

import (
	"math"
	"slices"
	"sort"

	"github.com/sluicemq/sluice/internal/sat"
)

// What one step of a Walk takes, at most.
const (
	walkedLeases   = 256
	walkedPages    = 16
	walkedLocators = 128
	walkedKeys     = 2048
)

// Scope is the messages that a Walk is for.
type Scope struct {
	States []State
	// Key is nil for all keys.
	Key *Key
	// ID is 0 for all messages. It is found at once if it is tracked and Key is its own.
	ID uint64
	// From leaves out what was acked before it.
	From sat.Time
}

// Has reports whether a message is in the scope.
func (s *Scope) Has(h *Held) bool {
	return (s.Key == nil || *s.Key == h.Key) && (s.ID == 0 || s.ID == h.Ref.ID) &&
		(h.State != Acked || !h.Since.Before(s.From)) && slices.Contains(s.States, h.State)
}

// Walk goes through a queue: the ready messages lane by lane, then the delayed, the unacked and the acked.
// The queue may change between its steps, and a message that moves may then be met twice or not at all.
type Walk struct {
	scope Scope
	// next is the first position that it has not been to. Its State is empty at the end.
	next Position
	laneCursor
	holders []*Consumer
	listed  bool
}

// walkOrder ends with the State of a walk that is done.
var walkOrder = append(States(), "")

// Walk starts after a position that an earlier walk of the scope has met, or at the beginning if that is nil.
func (s Scope) Walk(after *Position) *Walk {
	w := &Walk{scope: s}
	if after == nil {
		w.begin(walkOrder)
		return w
	}
	w.next, w.unlisted = *after, after.Key
	w.next.order++
	if w.next.priority = min(w.next.priority, Priorities-1); !slices.Contains(s.States, after.State) {
		w.next.State = ""
	}
	return w
}

// begin goes to the first of these states that is in the scope.
func (w *Walk) begin(left []State) {
	at := slices.IndexFunc(left, func(s State) bool { return s == "" || slices.Contains(w.scope.States, s) })
	w.next, w.listed = Position{State: left[at], priority: Priorities - 1}, false
}

func (w *Walk) endState() { w.begin(walkOrder[slices.Index(walkOrder, w.next.State)+1:]) }

// Done reports whether it has come to the end.
func (w *Walk) Done() bool { return w.next.State == "" }

// Step returns a bounded number of the next messages, which may be none.
func (w *Walk) Step(v View) (found []Held) {
	b, byKey := v.q.backlog, w.scope.Key != nil
	switch state := w.next.State; {
	case state == Ready && byKey && v.env.tracks(w.scope.ID):
		found = w.stepToID(v)
	case state == Ready:
		found = w.stepReady(v)
	case state == Delayed && byKey && b.located == b.delayed:
		found = w.stepByKey(v, v.env.Locators, b.timers.id, v.delayedAt)
	case state == Delayed:
		found = stepByTime(w, v, v.env.Timers, &b.timers, (*Timer).delayed)
	case state == Unacked:
		found = w.stepUnacked(v)
	case state == Acked && byKey:
		found = w.stepByKey(v, v.env.AckLocators, v.q.History.acks.id, v.ackedAt)
	case state == Acked:
		if w.next.time.Before(w.scope.From) {
			w.next.time, w.next.order = w.scope.From, 0
		}
		found = stepByTime(w, v, v.env.Acks, &v.q.History.acks, func(a *Ack, at sat.Time, _ uint64) (Held, bool) { return a.held(at), true })
	}
	return slices.DeleteFunc(found, func(h Held) bool { return !w.scope.Has(&h) })
}

func (w *Walk) stepReady(v View) (found []Held) {
	if len(w.keys) == 0 {
		w.listLanes(v)
		return nil
	}
	key := w.keys[0]
	lane := v.lane(key)
	if v.Missed() {
		return nil
	}
	if key != w.next.Key {
		w.next = Position{State: Ready, Key: key, priority: Priorities - 1}
	}
	for w.next.priority > 0 && lane.existingFIFO(w.next.priority) == nil {
		w.next.priority, w.next.order = w.next.priority-1, 0
	}
	refs, next := lane.existingFIFO(w.next.priority).read(v.env, w.next.order, v.q.lastPlace, walkedPages)
	if v.Missed() {
		return nil
	}
	switch w.next.order = next; {
	case next != 0:
	case lane != nil && slices.ContainsFunc(lane.fifos, func(f *fifo) bool { return f.priority < w.next.priority }):
		w.next.priority--
	default:
		w.keys = w.keys[1:]
	}
	found = make([]Held, len(refs))
	for i := range refs {
		found[i] = Held{Key: key, Ref: refs[i], State: Ready}
	}
	return found
}

func (w *Walk) listLanes(v View) {
	switch {
	case w.scope.Key != nil && !w.listed:
		w.keys, w.listed = []Key{*w.scope.Key}, true
	case w.scope.Key != nil, v.q.backlog.ready == 0, w.list(v, walkedKeys):
		w.endState()
	}
}

// stepToID looks at an id's home, which comes before any other place that it can have, and then at its locators.
func (w *Walk) stepToID(v View) (found []Held) {
	key, id := *w.scope.Key, w.scope.ID
	lane := v.lane(key)
	at := func(priority uint8, place uint64) (Held, bool) {
		refs, _ := lane.existingFIFO(priority).read(v.env, place, place, 1)
		if len(refs) == 0 {
			return Held{}, false
		}
		return Held{Key: key, Ref: refs[0], State: Ready}, true
	}
	if w.next.order > home(id) {
		return w.stepByKey(v, v.env.Locators, v.q.backlog.id, func(l *Locator, place uint64) (Held, bool) { return at(l.priority, place) })
	}
	for priority := range uint8(Priorities) {
		if held, ok := at(priority, home(id)); ok {
			found = append(found, held)
		}
	}
	if v.Missed() {
		return nil
	}
	w.next.order = home(id) + 1
	return found
}

// stepByKey follows some of the locators of the scope's key.
func (w *Walk) stepByKey(v View, locators Locators, set uint64, follow func(l *Locator, order uint64) (Held, bool)) (found []Held) {
	from, to := LocatorID{set, *w.scope.Key, w.next.ID, w.next.order}, LocatorID{set, *w.scope.Key, math.MaxUint64, math.MaxUint64}
	if id := w.scope.ID; id != 0 {
		from.ID, to.ID = id, id
	}
	ids := locators.List(from, to, walkedLocators)
	for _, id := range ids {
		if l := locators.Peek(id); l != nil {
			if held, ok := follow(l, id.Order); ok {
				found = append(found, held)
			}
		}
	}
	switch {
	case v.Missed():
		return nil
	case len(ids) < walkedLocators:
		w.endState()
	default:
		w.next.ID, w.next.order = ids[len(ids)-1].ID, ids[len(ids)-1].Order+1
	}
	return found
}

func (t *Timer) delayed(due sat.Time, order uint64) (Held, bool) {
	if t == nil || t.kind != arrive {
		return Held{}, false
	}
	return t.held(due, order), true
}

func (v View) delayedAt(l *Locator, order uint64) (Held, bool) {
	return v.env.Timers.Get(v.q.backlog.timers.id, l.time, order).delayed(l.time, order)
}

func (v View) ackedAt(l *Locator, order uint64) (Held, bool) {
	if a := v.env.Acks.Get(v.q.History.acks.id, l.time, order); a != nil {
		return a.held(l.time), true
	}
	return Held{}, false
}

// stepByTime lists some of a schedule.
func stepByTime[V any](w *Walk, v View, timeline Timeline[V], s *Schedule[V], held func(*V, sat.Time, uint64) (Held, bool)) (found []Held) {
	var due sat.Time
	var order uint64
	if !s.due.IsZero() {
		if w.next.time.Before(s.due) {
			w.next.time, w.next.order = s.due, 0
		}
		due, order = timeline.List(s.id, w.next.time, w.next.order, func(due sat.Time, order uint64, item *V) {
			if h, ok := held(item, due, order); ok {
				found = append(found, h)
			}
		})
	}
	if v.Missed() {
		return nil
	}
	if w.next.time, w.next.order = due, order; due.IsZero() {
		w.endState()
	}
	return found
}

func (c *Consumer) unacked(lease *Lease) Held {
	return Held{Key: lease.Key, Ref: lease.Ref, State: Unacked, Since: lease.At, Client: c.Client, holder: c.ID, order: lease.Tag}
}

// handedBack stands for the holder of a handback's leases, and comes after every consumer.
var handedBack = ConsumerID{math.MaxUint64, math.MaxUint64}

func (w *Walk) stepUnacked(v View) (found []Held) {
	if !w.listed {
		w.listed, w.holders = true, v.q.holders()
		w.holders = slices.DeleteFunc(w.holders, func(c *Consumer) bool { return c.Queue != "" && c.ID.Compare(w.next.holder) < 0 })
	}
	if len(w.holders) == 0 {
		w.endState()
		return nil
	}
	c, id := w.holders[0], w.holders[0].ID
	if c.Queue == "" {
		id = handedBack
	}
	if id != w.next.holder {
		w.next.holder, w.next.order = id, 0
	}
	// A handback's leases are in no order of their tags, and leave only from the end, so there the index serves.
	first := int(min(w.next.order, uint64(len(c.leases))))
	if id != handedBack {
		first = sort.Search(len(c.leases), func(i int) bool { return c.leases[i].Tag >= w.next.order })
	}
	last := min(first+walkedLeases, len(c.leases))
	for i := first; i < last; i++ {
		held := c.unacked(&c.leases[i])
		if id == handedBack {
			held.holder, held.order = id, uint64(i)
		}
		if w.next.order = held.order + 1; !c.leases[i].ended {
			found = append(found, held)
		}
	}
	if last == len(c.leases) {
		w.holders, w.next.order = w.holders[1:], 0
	}
	return found
}
