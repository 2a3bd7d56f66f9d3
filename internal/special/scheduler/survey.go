package scheduler

import (
	"container/heap"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

const (
	// lookAhead is shared by the queues of a survey, each of which has at least minLookAhead messages located.
	lookAhead, minLookAhead = 4096, 2
	// stepsPerLook bounds one hold of the replica's lock.
	stepsPerLook = 64
	// maxRescheduled bounds the jobs that a survey remembers as having fired behind it.
	maxRescheduled = 1 << 18
)

// place is where a scheduled message lies.
type place struct {
	queue destination.Name
	fsm.Located
}

func (p *place) due() sat.Time { return sat.Latest(p.Due, p.Ref.WaitingSince()) }

// entry is a scheduled message.
type entry struct {
	place
	*jmsmodel.Job
}

// targets names what it will be sent to, which is whose rights count.
func (e *entry) targets() (names []destination.Name) {
	for _, target := range e.Destination.Targets() {
		names = append(names, target.Name)
	}
	return names
}

// span is the times from one to another, both included.
type span struct{ from, to sat.Time }

var always = span{to: sat.Never}

func (s span) has(t sat.Time) bool { return !t.Before(s.from) && !t.After(s.to) }

// survey goes through the scheduled messages that are due within a span, in the order of their times, and then through
// the jobs that are overdue. Last come those that fired and moved behind it meanwhile, so it misses none. It may meet a
// job twice.
type survey struct {
	*Scheduler
	span span
	// looksIn picks queues, and number one message unless it is 0.
	looksIn func(destination.Name) bool
	number  uint64
	visit   func([]entry) error

	// lastID is that of the latest message when it began.
	lastID uint64
	batch  []place
	bytes  int64
	// rescheduled is under the replica's lock.
	rescheduled map[uint64]struct{}
}

func (s *survey) follow(numbers []uint64) {
	for _, number := range numbers {
		if len(s.rescheduled) < maxRescheduled {
			s.rescheduled[number] = struct{}{}
		}
	}
}

func (s *survey) run(ctx context.Context) error {
	s.replica.Lock()
	queues := s.replica.State().Queues()
	s.lastID, s.rescheduled, s.surveys[s] = s.replica.State().LastID(), map[uint64]struct{}{}, struct{}{}
	s.replica.Unlock()

	var delayed []*cursor
	for q := range queues {
		if q.Delayed > 0 && s.looksIn(q.Name) {
			delayed = append(delayed, &cursor{queue: q.Name, state: queue.Delayed})
		}
	}
	err := s.merge(ctx, delayed, s.span.to)
	if err == nil && s.looksIn(destination.Jobs) {
		err = s.merge(ctx, []*cursor{{queue: destination.Jobs, state: queue.Ready}}, sat.Never)
	}
	s.replica.Lock()
	delete(s.surveys, s)
	s.replica.Unlock()
	if err != nil || !s.looksIn(destination.Jobs) {
		return err
	}
	return s.catchUp(ctx)
}

func (s *survey) catchUp(ctx context.Context) error {
	if len(s.rescheduled) >= maxRescheduled {
		return refusal.New(refusal.Overloaded, "more than %d jobs fired during the request, so it may have missed some; send it again", maxRescheduled)
	}
	for _, number := range slices.Sorted(maps.Keys(s.rescheduled)) {
		p, _, err := s.find(number)
		if err == nil && p != nil {
			err = s.add(ctx, p)
		}
		if err != nil {
			return err
		}
	}
	return s.flush()
}

// merge leaves a cursor once it has passed the time end.
func (s *survey) merge(ctx context.Context, waiting []*cursor, end sat.Time) error {
	ahead := max(lookAhead/max(len(waiting), 1), minLookAhead)
	var ordered cursors
	for {
		for _, c := range waiting {
			if err := s.fill(ctx, c, ahead); err != nil {
				return err
			}
			if len(c.next) > 0 && !c.next[0].due().After(end) {
				heap.Push(&ordered, c)
			}
		}
		if len(ordered) == 0 {
			return s.flush()
		}
		c := heap.Pop(&ordered).(*cursor)
		if p := &c.next[0]; p.Ref.ID <= s.lastID {
			if err := s.add(ctx, p); err != nil {
				return err
			}
		}
		c.next, waiting = c.next[1:], append(waiting[:0], c)
	}
}

func (s *survey) add(ctx context.Context, p *place) error {
	if !s.span.has(p.due()) || s.number != 0 && p.Ref.ID != s.number || p.queue != destination.Jobs && !p.Ref.Untried() {
		return nil
	}
	if s.batch, s.bytes = append(s.batch, *p), s.bytes+p.Ref.Size.Int64(); len(s.batch) < fsm.MaxFirings && s.bytes < batchBytes {
		return ctx.Err()
	}
	return s.flush()
}

func (s *survey) flush() error {
	entries, err := s.read(s.batch)
	if s.batch, s.bytes = s.batch[:0], 0; err != nil || len(entries) == 0 {
		return err
	}
	return s.visit(entries)
}

// read leaves out what has gone, and the delayed messages that the scheduler's properties did not ask for.
func (s *Scheduler) read(places []place) (entries []entry, err error) {
	located, tracked := make([]fsm.Located, len(places)), make([]bool, len(places))
	s.replica.Lock()
	for i := range places {
		located[i], tracked[i] = places[i].Located, s.replica.State().Tracks(places[i].Ref.ID)
	}
	s.replica.Unlock()
	err = s.load(located, func(i int, d *message.Delivery) {
		p := places[i]
		if p.queue == destination.Jobs {
			entries = append(entries, entry{p, jmsmodel.JobOf(d)})
			return
		}
		// The first release left no mark, but only JMS and STOMP give a message an attachment.
		if job, marked := jmsmodel.DelayedJob(d, p.queue, time.Unix(0, p.Due.Nanos())); marked || !tracked[i] && len(d.Attachment) > 0 {
			entries = append(entries, entry{p, job})
		}
	})
	return entries, err
}

// find goes straight to a scheduled message. It looks in one step, so a job cannot slip past. If it finds none, elsewhere
// says that a survey might.
func (s *Scheduler) find(number uint64) (p *place, elsewhere bool, err error) {
	stored, err := s.searcher.Stored(number)
	if err != nil || !stored.Found || !stored.Tracked || stored.Topic {
		return nil, stored.Found, err
	}
	scope := queue.Scope{States: []queue.State{queue.Ready, queue.Delayed}, Key: new(queue.Key(stored.Key)), ID: number}
	err = s.replica.Read(func(state fsm.View) error {
		p = nil
		q, exists := state.Queue(stored.Name)
		for walk, steps := scope.Walk(nil), 0; exists && p == nil && !walk.Done() && !q.Missed() && steps < stepsPerLook; steps++ {
			if found := walk.Step(q); len(found) > 0 {
				p = &place{stored.Name, state.Locate(found[0])}
			}
		}
		return nil
	})
	if p != nil && p.queue != destination.Jobs && (p.State != queue.Delayed || !p.Ref.Untried()) {
		return nil, false, err // it has been due, and is the queue's own by now
	}
	return p, p == nil && stored.Name != destination.Jobs, err
}
