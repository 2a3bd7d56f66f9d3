package fsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm/internal/agenda"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// upkeep drops what nobody needs any more: acked messages that have been kept long enough or are in the
// way, and vacant queues. All of it is derived from the queues and the policy.
type upkeep struct {
	m   *Machine
	due agenda.Agenda[destination.Name]
	// histories has the queues that keep acked messages, by their oldest.
	histories agenda.Agenda[destination.Name]
	// vacant has those that may make way for a new queue, by when they were last used.
	vacant agenda.Agenda[destination.Name]
	// replanning says that there is a replan job.
	replanning bool
}

func newUpkeep(m *Machine) *upkeep {
	byName := cmp.Compare[destination.Name]
	return &upkeep{m: m, due: agenda.New(byName), histories: agenda.New(byName), vacant: agenda.New(byName)}
}

func (u *upkeep) index(q *queue.Queue) {
	u.due.Set(q.Name, q.UpkeepAt)
	u.histories.Set(q.Name, q.History.Oldest())
	u.indexVacancy(q)
}

// historyReprieve puts the queues that keep acked messages after all those that have nothing to lose.
const historyReprieve = 100 * 365 * 24 * time.Hour

func (u *upkeep) indexVacancy(q *queue.Queue) {
	var since sat.Time
	if u.mayMakeWay(q) {
		if since = sat.Latest(q.IdleSince, sat.At(1)); q.History.Len() > 0 {
			since = since.Add(historyReprieve)
		}
	}
	u.vacant.Set(q.Name, since)
}

// mayMakeWay spares a queue that a topic feeds, which would miss the messages to come.
func (u *upkeep) mayMakeWay(q *queue.Queue) bool {
	if !q.Vacant() {
		return false
	}
	_, fed := q.Name.FedFrom()
	_, configured := u.m.policy.Queues[string(q.Name)]
	return !fed && !configured && !u.m.routes.MayFeed(q.Name)
}

func (u *upkeep) remove(name destination.Name) {
	for _, a := range [...]agenda.Agenda[destination.Name]{u.due, u.histories, u.vacant} {
		a.Set(name, sat.Time{})
	}
}

// spare keeps a queue from making way during this entry.
func (u *upkeep) spare(name destination.Name) {
	if u.m.env.Stepwise() {
		u.m.queues.edit(name)
		u.vacant.Set(name, sat.Time{})
	}
}

// makeWay deletes the queue that has been vacant for longest, and reports whether there was one.
func (u *upkeep) makeWay() bool {
	for u.m.env.Stepwise() {
		name, found := u.vacant.First(sat.Never)
		if !found {
			break
		}
		if u.vacant.Set(name, sat.Time{}); u.mayMakeWay(u.m.queues.peek(name)) { // or this entry has used it
			u.m.queues.delete(u.m.queues.edit(name), false)
			return true
		}
	}
	return false
}

func (u *upkeep) crowded() bool { return !u.histories.Next().IsZero() && u.m.accounts.Meters.Crowded() }

func (u *upkeep) nextDue() sat.Time {
	if u.crowded() {
		return u.m.root.now()
	}
	return u.due.Next()
}

// run does what is due for as long as there are steps. The queues that it edits are indexed anew as the entry ends.
func (u *upkeep) run() {
	env, qs := u.m.env, u.m.queues
	for u.crowded() && env.Step() {
		name, _ := u.histories.First(sat.Never)
		h := &qs.edit(name).History
		if h.Len() > 0 {
			h.DropOldest(env)
		}
		u.histories.Set(name, h.Oldest())
	}
	for name, due := u.due.First(env.Now); due && env.Step(); name, due = u.due.First(env.Now) {
		u.due.Set(name, sat.Time{})
		q, idle := qs.edit(name), false
		if env.Turn(turnSteps, func() { idle = q.Upkeep(env) }); idle && u.m.feeds.owedTo(q).Messages == 0 {
			qs.delete(q, false)
		}
	}
}

// revise follows a change of policy.
func (u *upkeep) revise(differences []policy.Difference) {
	for _, d := range differences {
		if !d.ByPattern() {
			continue
		}
		if q := u.m.queues.peek(destination.Name(d.Name)); q != nil {
			u.indexVacancy(q)
		}
		if !u.replanning && slices.Contains(upkeepKeys, d.Key) {
			u.replanning = true
			u.m.jobs.start(&replan{version: u.m.root.policyVersion})
		}
	}
}

// upkeepKeys are the settings by which a change can bring upkeep forward. A lower cap waits for the queue's next use.
var upkeepKeys = []string{"keep_acked", "delete_after_idle"}

// replan goes through the queues, and has those whose upkeep falls at another time plan it anew.
type replan struct {
	version uint64
	last    destination.Name
}

func (*replan) jobKind() jobKind { return kindReplan }

func (r *replan) Code(c *codec.Coder) {
	codec.Int(c, &r.version)
	codec.String(c, &r.last)
}

func (*replan) resume(m *Machine, _ *job) { m.upkeep.replanning = true }

func (r *replan) run(m *Machine) bool {
	for m.env.Step() {
		switch q := m.queues.table.After(r.last); {
		case q != nil:
			if r.last = q.Name; m.queues.peek(q.Name).NextUpkeep(m.env.Now) != q.UpkeepAt {
				m.queues.edit(q.Name)
			}
		case r.version != m.root.policyVersion:
			*r = replan{version: m.root.policyVersion}
		default:
			m.upkeep.replanning = false
			return true
		}
	}
	return false
}
