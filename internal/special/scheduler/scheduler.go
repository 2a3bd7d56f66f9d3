package scheduler

import (
	"bytes"
	"log/slog"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/search"
)

// batchBytes bounds the messages that are read at a time, unless there is only one.
const batchBytes = 1 << 20

// Scheduler is one node's.
type Scheduler struct {
	replica  *replica.Replica
	searcher *search.Searcher
	logger   *slog.Logger
	wake     chan struct{}

	// These two are under the replica's lock. Due is how many jobs were after the last entry.
	due     int64
	surveys map[*survey]struct{}
}

// New comes before the replica's Start.
func New(r *replica.Replica, logger *slog.Logger) *Scheduler {
	s := &Scheduler{replica: r, searcher: search.New(r), logger: logger, wake: make(chan struct{}, 1), surveys: map[*survey]struct{}{}}
	r.Watch(replica.Hooks{AfterAnswers: s.follow})
	return s
}

func (s *Scheduler) follow(effects *fsm.Effects) {
	jobs, exists := s.replica.State().Queue(destination.Jobs)
	if !exists {
		return
	}
	for survey := range s.surveys {
		survey.follow(effects.Rescheduled)
	}
	if before := s.due; jobs.Ready() != before {
		s.due = jobs.Ready()
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// Translate is m.ToBroker, or else a job, for a message that a user sends now.
func (s *Scheduler) Translate(m *jmsmodel.Message, user string, now time.Time) ([]message.Message, *refusal.Error) {
	if !m.Scheduled() {
		return m.ToBroker(now)
	}
	timing, err := m.Timing()
	if err != nil {
		return nil, err
	}
	if !s.needsJob(m.Destination, &timing) {
		return m.ToBroker(now)
	}
	job, err := m.ToJob(user, now)
	if err != nil {
		return nil, err
	}
	return []message.Message{job}, nil
}

// needsJob also goes by the routes, which a message is to follow when it is due.
func (s *Scheduler) needsJob(to jmsmodel.Destination, timing *jmsmodel.Timing) bool {
	s.replica.Lock()
	defer s.replica.Unlock()
	state := s.replica.State()
	if state.Level() < codec.Stepwise {
		return false
	}
	return timing.NeedsJob(to) || timing.Wait() > 0 && state.Forwards(destination.Destination{Name: to.BrokerName()})
}

// load reads messages, and gives each to visit to keep. It passes over one that has gone.
func (s *Scheduler) load(located []fsm.Located, visit func(i int, d *message.Delivery)) error {
	return s.replica.Load(located, func(i int, d *message.Delivery) {
		if d != nil {
			d.Body, d.Attachment = bytes.Clone(d.Body), bytes.Clone(d.Attachment)
			visit(i, d)
		}
	})
}
