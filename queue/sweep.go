package queue

import (
	"cmp"
	"slices"
)

// listedKeys is how many lanes a sweep lists at a time.
const listedKeys = 512

// laneCursor is a reader's place among the lanes of a backlog.
type laneCursor struct {
	// keys is the lane that it is in, and those listed after it. Any from unlisted on are to come.
	keys     []Key
	unlisted Key
}

// list fills keys anew, and reports whether there are none left.
func (l *laneCursor) list(v View, limit int) (done bool) {
	keys := v.env.LaneKeys(LaneID{v.q.backlog.id, l.unlisted}, limit)
	if v.Missed() {
		return false
	}
	if l.keys = keys; len(keys) > 0 {
		l.unlisted = keys[len(keys)-1] + "\x00"
	}
	return len(keys) == 0
}

// read copies up to so many stretches of the places from and up to the given ones. Next is where the rest
// begins, or 0. It works on a nil FIFO too.
func (f *fifo) read(env *Env, from, upTo uint64, stretches int) (refs []Ref, next uint64) {
	if f == nil {
		return nil, 0
	}
	peek := func(id PageID) *refPage { return cmp.Or(env.RefPages.Peek(id), &missedPage) }
	part := f.stretchOf(from, func(id PageID) *refPage {
		if env.Missed() { // the halving would go astray, and ask for pages that are of no use
			return &missedPage
		}
		return peek(id)
	})
	for !env.Missed() || len(refs) > 0 {
		start, _ := part.index(from)
		stop, _ := part.index(upTo + 1)
		refs = append(refs, (*part.refs)[start:max(start, stop)]...)
		if part.refs == &f.refs.back || f.refs.short() || part.end() >= upTo {
			break
		}
		if stretches--; stretches == 0 {
			return refs, part.end() + 1
		}
		part = f.after(part, peek)
	}
	return refs, 0
}

// missedPage stands in for one that is only on disk, in a step that will be taken again.
var missedPage refPage

// Sweep goes through the ready messages of one priority, lane by lane and each lane in order. It is
// a node's own: it changes nothing, and the queue may change between its steps. It leaves out
// what became ready after it began, and may yield a message that has since been leased.
type Sweep struct {
	priority   uint8
	from, upTo uint64
	laneCursor
	// refs has been read from the lane of key, and next is the first place in keys[0] that has not.
	key  Key
	refs []Ref
	next uint64
	done bool
}

// Sweep starts a sweep of the places from the given one on.
func (v View) Sweep(priority uint8, from uint64) *Sweep {
	unused := v.q.backlog.ready == 0 || v.q.backlog.priorities&(1<<priority) == 0
	return &Sweep{priority: priority, from: from, upTo: v.q.lastPlace, next: from, done: unused}
}

// Done reports whether it has yielded everything.
func (s *Sweep) Done() bool { return s.done }

// UpTo is the last place that it covers.
func (s *Sweep) UpTo() uint64 { return s.upTo }

// WillReach reports whether a message that is ready now is sure to be yielded.
func (s *Sweep) WillReach(key Key, place uint64) bool {
	if s.done || place < s.from || place > s.upTo {
		return false
	}
	at, listed := slices.BinarySearch(s.keys, key)
	return key >= s.unlisted || listed && (at > 0 || place >= s.next)
}

// Step yields the next message. Or it reads a bounded amount instead, and reports false.
func (s *Sweep) Step(v View) (Held, bool) {
	switch {
	case len(s.refs) > 0:
		held := Held{Key: s.key, Ref: s.refs[0], State: Ready}
		s.refs = s.refs[1:]
		return held, true
	case len(s.keys) > 0:
		s.read(v)
	default:
		s.done = s.list(v, listedKeys)
	}
	return Held{}, false
}

// read takes one stretch of the current lane, and moves to the next lane after the last.
func (s *Sweep) read(v View) {
	refs, next := v.lane(s.keys[0]).existingFIFO(s.priority).read(v.env, s.next, s.upTo, 1)
	if v.Missed() {
		return
	}
	if s.key, s.refs, s.next = s.keys[0], refs, next; next == 0 {
		s.keys, s.next = s.keys[1:], s.from
	}
}
