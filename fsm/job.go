package fsm

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// A task is work that a backlog, a crowd or a wide topic could make too long for one entry. It keeps
// in its fields how far it has come.
//
// To add one, give it a kind and start it from its command. What the command promises must hold from
// then on, so the task's resume method restores whatever stands in for the work meanwhile.
type task interface {
	codec.Record
	jobKind() jobKind
	// run works for as long as there are steps, and reports whether it is done.
	run(m *Machine) (done bool)
	// resume derives what the rest of the machine knows of a job that was read from storage.
	resume(m *Machine, j *job)
}

type jobKind uint8

const (
	kindHandback jobKind = iota + 1
	kindFeed
	kindDiscard
	kindEviction
	kindCatchUp
	kindRevisit
	kindWakeLanes
	kindReview
	kindNodeEnd
	kindSessionEnd
	kindReviewAll
	kindReplan
	kindRecovery
)

var tasks = [...]func() task{
	kindHandback: blankTask[handback], kindFeed: blankTask[feed], kindDiscard: blankTask[discard], kindEviction: blankTask[eviction],
	kindCatchUp: blankTask[catchUp], kindRevisit: blankTask[revisit], kindWakeLanes: blankTask[wakeLanes], kindReview: blankTask[review],
	kindNodeEnd: blankTask[nodeEnd], kindSessionEnd: blankTask[sessionEnd], kindReviewAll: blankTask[reviewAll], kindReplan: blankTask[replan],
	kindRecovery: blankTask[recovery],
}

func blankTask[T any, P interface {
	*T
	task
}]() task {
	return P(new(T))
}

// job is a task with its place in line.
type job struct {
	// turn is its key, and is lower for the one that has waited longer. It is 0 while it is not stored.
	turn uint64
	task
}

func (j *job) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.Int(c, &j.turn)
	var kind jobKind
	if !c.Reading() {
		kind = j.jobKind()
	}
	if codec.Enum(c, &kind, jobKind(len(tasks)-1)); kind == 0 {
		c.Fail(codec.ErrDamaged)
		return
	}
	if c.Reading() {
		j.task = tasks[kind]()
	}
	j.task.Code(c)
}

func weighJob(_ int, j *job) int {
	const fields = 512
	if heavy, ok := j.task.(interface{ weight() int }); ok {
		return fields + heavy.weight()
	}
	return fields
}

// jobs is the long work that is under way. Most jobs end in the entry that starts them, and are
// never stored.
type jobs struct {
	m      *Machine
	stored *store.Table[uint64, job, *job]
	// fresh is those that have not had a turn, and paid what this entry's commands add to jobSteps.
	fresh []*job
	paid  int
}

func openJobs(m *Machine) *jobs {
	stored := store.Resident(m.store, store.Jobs, binary.BigEndian.AppendUint64, func(j *job) uint64 { return j.turn })
	return &jobs{m: m, stored: stored.Ordered(cmp.Compare[uint64]).Metered(m.root.usage.MetadataMeter(account.QueueMetadata), weighJob)}
}

// start has a task done after the entry's commands, or below the level Stepwise at once.
func (js *jobs) start(t task) *job {
	j := &job{task: t}
	if js.m.env.Stepwise() {
		js.fresh = append(js.fresh, j)
	} else {
		js.finish(t)
	}
	return j
}

// finish runs a task to its end, outside any budget.
func (js *jobs) finish(t task) {
	env := js.m.env
	left := env.Steps
	env.Steps = math.MaxInt
	t.run(js.m)
	env.Steps = left
}

// edit announces a change to a job by somebody else.
func (js *jobs) edit(j *job) {
	if j.turn != 0 {
		js.stored.Edit(j.turn)
	}
}

func (js *jobs) pay(steps int) { js.paid = min(js.paid+steps, maxPaidSteps) }

// takeTurns runs the new jobs first, so that a short one does not wait for the long ones. Those keep
// half of jobSteps.
func (js *jobs) takeTurns() {
	env, kept := js.m.env, 0
	if env.Steps = jobSteps + js.paid; js.stored.Len() > 0 {
		kept = jobSteps / 2
	}
	js.runFresh(kept)
	for env.Steps > 0 && js.stored.Len() > 0 {
		j := js.stored.From(0)
		js.stored.Delete(j.turn)
		j.turn = 0
		js.giveTurn(j, 0)
		js.runFresh(0)
	}
}

func (js *jobs) runFresh(kept int) {
	for i := 0; i < len(js.fresh); i++ { //nolint:intrange // A job may start others.
		js.giveTurn(js.fresh[i], kept)
	}
	clear(js.fresh)
	js.fresh = js.fresh[:0]
}

// storeFresh ends an entry. Dispatch starts jobs too, after the turns are over.
func (js *jobs) storeFresh() { js.runFresh(math.MaxInt) }

// giveTurn leaves so many steps to others, and sends a job that is not done to the back of the line.
func (js *jobs) giveTurn(j *job, kept int) {
	env, done := js.m.env, false
	if env.Steps > kept {
		env.Turn(turnSteps, func() { done = j.run(js.m) })
		env.Spend(1)
	}
	if !done {
		j.turn = env.NewID()
		js.stored.Insert(j.turn, j)
	}
}

// queueRef names one queue, and not a later one of the same name.
type queueRef struct {
	name destination.Name
	born uint64
}

func refOf(q *queue.Queue) queueRef { return queueRef{q.Name, q.Born} }

func (r *queueRef) Code(c *codec.Coder) {
	codec.String(c, &r.name)
	codec.Int(c, &r.born)
}

func (r *queueRef) weight() int { return len(r.name) }

// peek returns nil if the queue has been deleted.
func (r *queueRef) peek(m *Machine) *queue.Queue {
	if q := m.queues.peek(r.name); q != nil && q.Born == r.born {
		return q
	}
	return nil
}

func (r *queueRef) edit(m *Machine) *queue.Queue {
	if r.peek(m) == nil {
		return nil
	}
	return m.queues.edit(r.name)
}
