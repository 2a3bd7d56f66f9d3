package scheduler

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// The properties of a request.
const (
	actionProperty = "AMQ_SCHEDULER_ACTION"
	startProperty  = "ACTION_START_TIME"
	endProperty    = "ACTION_END_TIME"
)

// maxChases bounds how often a job is looked up again because it moved before it could be cancelled.
const maxChases = 32

// Manage carries out a request to the management topic. Reply sends a message to its JMSReplyTo.
func (s *Scheduler) Manage(ctx context.Context, may *auth.Permissions, request *jmsmodel.Message, reply func(*jmsmodel.Message) error) error {
	within, refused := spanOf(request)
	if refused != nil {
		return refused
	}
	m := &manager{Scheduler: s, may: may}
	id, _ := request.Lookup(jmsmodel.JobIDProperty)
	switch action, _ := request.Lookup(actionProperty); {
	case action == "BROWSE" && request.ReplyTo.Name == "":
		return refusal.New(refusal.BadRequest, "BROWSE has no JMSReplyTo; name a destination for the list")
	case action == "BROWSE":
		return m.browse(ctx, within, reply)
	case action == "REMOVE" && id == "":
		return refusal.New(refusal.BadRequest, "REMOVE has no %s; take it from a reply to BROWSE", jmsmodel.JobIDProperty)
	case action == "REMOVE":
		return m.remove(ctx, id)
	case action == "REMOVEALL":
		return m.removeAll(ctx, within)
	default:
		return refusal.New(refusal.BadRequest, "%s is %.40q; use BROWSE, REMOVE or REMOVEALL", actionProperty, action)
	}
}

// spanOf refuses one time without the other, where ActiveMQ would remove every job.
func spanOf(request *jmsmodel.Message) (span, *refusal.Error) {
	_, starts := request.Lookup(startProperty)
	_, ends := request.Lookup(endProperty)
	switch {
	case starts != ends:
		return span{}, refusal.New(refusal.BadRequest, "the request has only one of %s and %s; give both, or neither for all jobs", startProperty, endProperty)
	case !starts:
		return always, nil
	}
	start, badStart := request.Number(startProperty)
	end, badEnd := request.Number(endProperty)
	at := func(millis int64) sat.Time {
		const perMilli = int64(time.Millisecond)
		return sat.At(min(max(millis, 0), math.MaxInt64/perMilli) * perMilli)
	}
	return span{at(start), at(end).Add(time.Millisecond - 1)}, cmp.Or(badStart, badEnd)
}

// manager is one request at work.
type manager struct {
	*Scheduler
	may *auth.Permissions
	// denied counts the jobs that the user knows of and may not cancel.
	denied int
}

// knowsOf reports whether the user may have sent to a queue or a topic, or may look into it.
func (m *manager) knowsOf(name destination.Name) bool {
	return m.may.Allows(access.Publish, name) || m.may.Allows(access.Read, name)
}

func (m *manager) looksIn(name destination.Name) bool {
	return name == destination.Jobs || name.IsSubscription() || m.knowsOf(name)
}

func (m *manager) mayRead(names []destination.Name) bool {
	m.replica.Lock()
	defer m.replica.Unlock()
	return len(names) > 0 && m.may.NeedToPeek(m.replica.State(), destination.List(names...)) == nil
}

func (m *manager) browse(ctx context.Context, within span, reply func(*jmsmodel.Message) error) error {
	if refused := m.may.NeedAny(access.Read); refused != nil {
		return refused
	}
	// Only a job that is due before the request ends can be met twice, or a message that several subscriptions hold.
	soon, listed := sat.Never, map[uint64]bool{}
	if deadline, ends := ctx.Deadline(); ends {
		soon = sat.At(deadline.UnixNano())
	}
	s := &survey{Scheduler: m.Scheduler, span: within, looksIn: m.looksIn, visit: func(entries []entry) error {
		for _, e := range entries {
			if listed[e.Ref.ID] || !m.mayRead(e.targets()) {
				continue
			}
			if e.queue == destination.Jobs && e.due().Before(soon) || e.Ref.Is(queue.Shared) {
				listed[e.Ref.ID] = true
			}
			if err := reply(e.Listing(time.Now())); err != nil {
				return err
			}
		}
		return nil
	}}
	return s.run(ctx)
}

func (m *manager) removeAll(ctx context.Context, within span) error {
	if refused := m.may.NeedAny(access.Admin); refused != nil {
		return refused
	}
	s := &survey{Scheduler: m.Scheduler, span: within, looksIn: m.looksIn, visit: func(entries []entry) error {
		return m.cancel(ctx, slices.DeleteFunc(entries, func(e entry) bool { return !slices.ContainsFunc(e.targets(), m.knowsOf) }))
	}}
	return cmp.Or(s.run(ctx), m.denial())
}

// remove also takes the JMSMessageID of the send, which is what older releases of ActiveMQ name a job by. As there, an
// id that names nothing is no error.
func (m *manager) remove(ctx context.Context, id string) error {
	if refused := m.may.NeedAny(access.Admin); refused != nil {
		return refused
	}
	s := &survey{Scheduler: m.Scheduler, span: always, looksIn: m.looksIn, visit: func(entries []entry) error {
		return m.cancel(ctx, slices.DeleteFunc(entries, func(e entry) bool { return e.Name != id && e.ID.String() != id }))
	}}
	if number, ours := jmsmodel.JobNumber(id); ours {
		p, elsewhere, err := m.find(number)
		if err == nil && p != nil {
			s.batch = []place{*p}
			err = s.flush()
		}
		if err != nil || !elsewhere {
			return cmp.Or(err, m.denial())
		}
		s.number, s.looksIn = number, func(name destination.Name) bool { return name != destination.Jobs }
	}
	return cmp.Or(s.run(ctx), m.denial())
}

func (m *manager) denial() error {
	if m.denied == 0 {
		return nil
	}
	return refusal.New(refusal.PermissionDenied, "%d of the scheduled messages were not removed, and will be sent: that takes the admin right "+
		"on their destinations, as a purge does; an admin can grant it with `sluice user add`", m.denied)
}

// cancel removes those that the user may, and goes after a job that has moved meanwhile. Any other message that has
// moved was due, and has been sent.
func (m *manager) cancel(ctx context.Context, entries []entry) error {
	var places []place
	for i := range entries {
		if targets := entries[i].targets(); len(targets) > 0 && m.may.Need(access.Admin, targets...) == nil {
			places = append(places, entries[i].place)
		} else {
			m.denied++
		}
	}
	for range maxChases {
		doubtful, err := m.withdraw(ctx, places)
		places = nil
		for i := 0; i < len(doubtful) && err == nil; i++ {
			var moved *place
			if moved, _, err = m.find(doubtful[i].Scheduled.ID); moved != nil {
				places = append(places, *moved)
			}
		}
		if err != nil || len(places) == 0 {
			return err
		}
	}
	return refusal.New(refusal.Overloaded, "%d jobs kept firing before they could be removed; send the request again", len(places))
}

// withdraw proposes the cancellations, and returns those of jobs unless all of them took effect.
func (m *manager) withdraw(ctx context.Context, places []place) (doubtful []fsm.Firing, _ error) {
	var commands []fsm.Command
	byQueue := map[destination.Name]*fsm.Fire{}
	for i := range places {
		name := places[i].queue
		if byQueue[name] == nil {
			byQueue[name] = &fsm.Fire{Queue: name}
			commands = append(commands, byQueue[name])
		}
		byQueue[name].Firings = append(byQueue[name].Firings, fsm.Firing{Scheduled: places[i].Position()})
	}
	answers, err := m.replica.Submit(ctx, commands...)
	for i, answer := range answers {
		if answer.Refusal != nil {
			return nil, answer.Refusal
		}
		if jobs := byQueue[destination.Jobs]; commands[i] == jobs && int(answer.Moved) < len(jobs.Firings) {
			doubtful = jobs.Firings
		}
	}
	return doubtful, err
}
