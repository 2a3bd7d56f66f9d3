package broker

import (
	"runtime"

	"github.com/sluicemq/sluice/queue"
)

// One hold of the mutex reads about this much of the replica for selectors and browsers. A
// message counts as its size and stepCost, and a read of a lane as readCost.
const (
	scanBudget = 2 << 20
	stepCost   = 4 << 10
	readCost   = 16 << 10
)

// A scanner reads through queues, a piece at a time.
type scanner interface {
	// scan takes what it reads from budget, and reports whether only that stopped it.
	scan(budget *int64) (more bool)
}

// scans shares the reading among the scanners that have something to read, in turn.
type scans struct {
	line    []scanner
	waiting map[scanner]bool
	running bool
}

// wake has s scan soon.
func (b *Broker) wake(s scanner) {
	if !b.scans.waiting[s] {
		b.scans.waiting[s] = true
		b.scans.line = append(b.scans.line, s)
	}
	if !b.scans.running {
		b.scans.running = true
		go b.keepScanning()
	}
}

// scanNow has s scan its first piece before anything else happens.
func (b *Broker) scanNow(s scanner) {
	if s.scan(new(int64(scanBudget))) {
		b.wake(s)
	}
}

func (b *Broker) keepScanning() {
	for more := true; more; runtime.Gosched() {
		b.mu.Lock()
		b.scanSome()
		more = len(b.scans.line) > 0
		b.scans.running = more
		b.mu.Unlock()
	}
}

func (b *Broker) scanSome() {
	for budget := int64(scanBudget); budget > 0 && len(b.scans.line) > 0; {
		s := b.scans.line[0]
		b.scans.line[0], b.scans.line = nil, b.scans.line[1:]
		delete(b.scans.waiting, s)
		if s.scan(&budget) {
			b.wake(s)
		}
	}
}

// step advances a sweep, at the budget's expense.
func (b *Broker) step(sweep *queue.Sweep, q *queue.Queue, budget *int64) (queue.Held, bool) {
	held, found := b.machine.Step(sweep, q)
	if !found {
		*budget -= readCost
	}
	return held, found
}

// matches tests a ready message of the named queue against a filter, which may be nil.
func (b *Broker) matches(filter func(*Delivery) bool, name string, held *queue.Held, budget *int64) bool {
	*budget -= stepCost
	if filter == nil {
		return true
	}
	*budget -= held.Ref.Size
	d := b.describeHeld(held)
	if d == nil {
		return false
	}
	d.Queue = name
	return filter(d)
}
