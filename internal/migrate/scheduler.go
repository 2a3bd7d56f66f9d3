package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/transport/openwire"
)

const (
	// dueWithin is how closely, in milliseconds, the time of a job that is sent once is found. ActiveMQ itself
	// rounds it up by as much as half of that.
	dueWithin = 1000
	// horizon is how far ahead jobs are looked for, in milliseconds: about a thousand years.
	horizon = 1 << 45
	// maxListed bounds the jobs of one sweep, of which only the timetables are kept in memory.
	maxListed = 100_000
	// maxSweeps bounds those that could have moved all. A job escapes one by falling due while it is looked for.
	maxSweeps = 3
)

// sweep moves the jobs that ActiveMQ's scheduler has at its start.
//
// The scheduler does not say when a job is due, but it lists those that are due between two times. So a sweep
// first asks for the time that each job's sender meant, and finds the others by halving.
type sweep struct {
	*migration
	// pending has the jobs whose times are still to be found, by id.
	pending map[string]job
	// ready is the next batch.
	ready []*item
	bytes int
}

func (m *migration) moveJobs(ctx context.Context) error {
	for vain := 0; ; {
		s, before := &sweep{migration: m, pending: map[string]job{}}, m.scheduled.Taken
		m.scheduled.Problems = nil
		if err := s.list(ctx); err != nil || len(s.pending) == 0 || m.DryRun || m.stopping.Err() != nil {
			return err
		}
		if vain == maxSweeps {
			m.scheduled.note("some are due now, or repeat too fast for their times to be found; run the migration again")
			return nil
		}
		listed := m.scheduled.Left
		if err := s.run(ctx); err != nil {
			return err
		}
		moved := m.scheduled.Taken - before
		m.scheduled.Left = listed - moved
		switch {
		case m.Follow || moved == 0 && len(s.pending) == 0: // the rest was refused
			return nil
		case moved == 0 || listed < maxListed:
			vain++
			pause(m.stopping, settleTime)
		}
	}
}

func (o *Options) wantsJob(to jmsmodel.Destination) bool {
	return len(o.Queues) == 0 || to.Kind == jmsmodel.Queue && o.wantsQueue(to.Name)
}

// list counts the jobs, and removes those that an earlier run has stored.
func (s *sweep) list(ctx context.Context) error {
	c := s.scheduled
	c.Left = 0
	stored := s.cluster.checkpoint.index()
	var earlier []*item
	hidden, err := s.replies.countExpired(ctx, func() error {
		return s.replies.browse(ctx, 0, math.MaxInt64, func(r *openwire.Received) error {
			if !s.wantsJob(r.Origin) {
				return nil
			}
			c.Left++
			j := jobOf(r)
			if from, has := stored[jobFingerprint(j.id)]; has && !s.DryRun {
				earlier = append(earlier, j.item(batch.Entry{}, from))
			} else if _, ok := s.admit(j, r, s.replies.clock()); ok && len(s.pending) < maxListed {
				s.pending[j.id] = j
			}
			return nil
		})
	})
	if hidden > 0 && len(s.Queues) == 0 {
		c.Left += hidden
		c.note("ActiveMQ does not show those whose time to live is shorter than their wait so far; use --follow until it has sent them")
	}
	if err != nil || len(earlier) == 0 {
		return err
	}
	c.Left -= int64(len(earlier))
	return s.remove(ctx, earlier)
}

// admit reports false for a job that has to stay.
func (s *sweep) admit(j job, r *openwire.Received, due int64) (batch.Entry, bool) {
	e, err := j.entry(r, due)
	if err == nil {
		err = s.cluster.check(batch.Target{}, &e)
	}
	if err != nil {
		s.refuse(j.id, err)
	}
	return e, err == nil
}

func (s *sweep) refuse(id string, why error) {
	s.scheduled.note(fmt.Sprintf("job %.200s: %v", id, why))
}

func (s *sweep) run(ctx context.Context) error {
	tried := int64(0)
	for _, j := range slices.SortedFunc(maps.Values(s.pending), func(a, b job) int { return cmp.Compare(a.first, b.first) }) {
		if _, pending := s.pending[j.id]; pending && j.once() && j.first > max(tried, s.replies.clock()) {
			if err := s.take(ctx, j.first, j.first+dueWithin); err != nil {
				return err
			}
			tried = j.first
		}
	}
	now := s.replies.clock()
	if err := s.search(ctx, now, now+horizon, slices.Collect(maps.Values(s.pending))); err != nil {
		return err
	}
	return s.flush(ctx)
}

// search takes jobs that are due from one time to another. Near times are split off first, since a job that is due
// soon has to be found quickly.
func (s *sweep) search(ctx context.Context, from, to int64, jobs []job) error {
	switch repeats := slices.ContainsFunc(jobs, func(j job) bool { return !j.once() }); {
	case len(jobs) == 0 || s.stopping.Err() != nil:
		return nil
	case from == to || to-from < dueWithin && !repeats:
		return s.take(ctx, from, to)
	}
	middle, early := from+min((to-from)/2, max(from-s.replies.clock(), dueWithin)), map[string]bool{}
	err := s.replies.browse(ctx, from, middle, func(r *openwire.Received) error {
		if id := jobOf(r).id; s.pending[id].id != "" {
			early[id] = true
		}
		return nil
	})
	if err == nil {
		err = s.search(ctx, from, middle, slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return !early[j.id] }))
	}
	if err != nil {
		return err
	}
	return s.search(ctx, middle+1, to, slices.DeleteFunc(jobs, func(j job) bool { return early[j.id] }))
}

// take moves the jobs that are due from one time to another. For one that repeats, that has to be a single
// millisecond: whatever ActiveMQ sends from then on is a duplicate, and nothing before.
func (s *sweep) take(ctx context.Context, from, to int64) error {
	if s.stopping.Err() != nil {
		return nil
	}
	return s.replies.browse(ctx, from, to, func(r *openwire.Received) error {
		j, pending := s.pending[jobOf(r).id]
		if !pending || from != to && !j.once() {
			return nil
		}
		delete(s.pending, j.id)
		if e, ok := s.admit(j, r, min(max(j.first, from), to)); ok {
			s.ready, s.bytes = append(s.ready, j.item(e, from)), s.bytes+r.Size
		}
		if len(s.ready) < batchMessages && s.bytes < batchBytes {
			return nil
		}
		return s.flush(ctx)
	})
}

func (s *sweep) flush(ctx context.Context) error {
	for s.bytes = 0; len(s.ready) > 0; {
		n, err := s.cluster.store(ctx, batch.Target{}, s.ready)
		if isVerdict(err) {
			s.refuse(s.ready[0].job, err)
			n, err = 1, nil
		} else if err == nil {
			err = s.remove(ctx, s.ready[:n])
		}
		if s.ready = s.ready[n:]; err != nil {
			return err
		}
	}
	return nil
}

// remove deletes stored jobs from ActiveMQ. Those that it may have sent meanwhile stay in the checkpoint, by
// which their messages are known for duplicates.
func (s *sweep) remove(ctx context.Context, jobs []*item) error {
	if err := s.replies.remove(ctx, jobs); err != nil {
		return err
	}
	for _, j := range jobs {
		if j.From > s.replies.clock()+dueWithin {
			s.cluster.settle(j)
		}
	}
	s.took(s.scheduled, jobs)
	return nil
}
