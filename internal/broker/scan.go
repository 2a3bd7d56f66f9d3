package broker

import (
	"runtime"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

// A scanner reads about this much of the replica before the next one has its piece. A message counts
// as its size and stepCost, and a read of a lane as readCost.
const (
	scanBudget = 2 << 20
	stepCost   = 4 << 10
	readCost   = 16 << 10
	// maxCandidates is how many messages a scanner locates in one hold of the lock.
	maxCandidates = 128
)

// A scanner reads through queues for a selector or a browser, a piece at a time.
type scanner interface {
	// scan takes what it reads from budget, and reports whether only that stopped it. It is called
	// with the lock held, and lets go of it to read the disk and to run a filter.
	scan(budget *int64) (more bool)
}

// scans gives the scanners that have something to read a piece each, on a goroutine of its own.
type scans struct {
	replica *replica.Replica
	queue   []scanner
	queued  map[scanner]bool
	running bool
}

// wake has s scan soon.
func (ss *scans) wake(s scanner) {
	if !ss.queued[s] {
		ss.queued[s] = true
		ss.queue = append(ss.queue, s)
	}
	if !ss.running {
		ss.running = true
		go ss.run()
	}
}

// after calls do, with the lock held, once each scanner that is now awake has had a piece.
func (ss *scans) after(do func()) { ss.wake(&marker{do}) }

type marker struct{ do func() }

func (m *marker) scan(*int64) bool {
	m.do()
	return false
}

func (ss *scans) run() {
	for more := true; more; runtime.Gosched() {
		ss.replica.Lock()
		s := ss.queue[0]
		ss.queue[0], ss.queue = nil, ss.queue[1:]
		delete(ss.queued, s)
		if s.scan(new(int64(scanBudget))) {
			ss.wake(s)
		}
		more = len(ss.queue) > 0
		ss.running = more
		ss.replica.Unlock()
	}
}

// candidates is ready messages of one queue on their way to a filter, which may be nil.
type candidates struct {
	queue   destination.Name
	filter  func(*Delivery) bool
	budget  *int64
	located []fsm.Located
}

// wantsMore reports whether another step may be taken in this hold of the lock.
func (cs *candidates) wantsMore(q queue.View) bool {
	return *cs.budget > 0 && len(cs.located) < maxCandidates && !q.Missed()
}

func (cs *candidates) add(state fsm.View, held queue.Held) {
	if *cs.budget -= stepCost; cs.filter != nil {
		*cs.budget -= held.Ref.Size.Int64()
	}
	cs.located = append(cs.located, state.Locate(held))
}

func (cs *candidates) step(state fsm.View, q queue.View, sweep *queue.Sweep) {
	if held, found := sweep.Step(q); found {
		cs.add(state, held)
	} else {
		*cs.budget -= readCost
	}
}

// wanted returns those that the filter wants. It lets go of the lock meanwhile.
func (cs *candidates) wanted(r *replica.Replica) (wanted []queue.Held) {
	var missing []queue.Held
	if cs.filter == nil || len(cs.located) == 0 {
		for i := range cs.located {
			wanted = append(wanted, cs.located[i].Held)
		}
		return wanted
	}
	r.Unlock()
	defer r.Lock()
	d := Delivery{Queue: cs.queue}
	err := r.Load(cs.located, func(i int, stored *message.Delivery) {
		if stored == nil {
			missing = append(missing, cs.located[i].Held)
		} else if d.Delivery = *stored; cs.filter(&d) {
			wanted = append(wanted, cs.located[i].Held)
		}
	})
	if err != nil { // the consumer has ended with the node's incarnation
		return nil
	}
	for _, held := range missing {
		// Most likely another consumer has had it since it was found.
		var ready bool
		err := r.Read(func(state fsm.View) error {
			q, exists := state.Queue(cs.queue)
			ready = exists && q.IsReady(held.Key, &held.Ref)
			return nil
		})
		if ready && err == nil {
			r.ReportUnreadable(held.Ref.ID)
		}
	}
	return wanted
}
