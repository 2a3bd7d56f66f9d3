package fsm

import (
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
)

// assignmentRecords is about how many records one Assign may change.
const assignmentRecords = 2048

// Assign puts keys on plans and takes them off, all or none. The answer's Moved counts those that changed.
type Assign struct {
	Assignments []account.Assignment
	// Imported says that it is a part of an import, which has one record in the audit trail for all its parts.
	Imported bool
}

func (*Assign) kind() kind { return kindAssign }

// Code lists the logged fields.
func (a *Assign) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.Records(c, &a.Assignments)
	codec.Bool(c, &a.Imported)
}

// MaxAssignments is how many an Assign should have, for the entry to stay short.
func (v View) MaxAssignments() int { return max(assignmentRecords/v.m.accounts.Plans.Work(), 1) }

func (a *Assign) apply(m *Machine, from Address) {
	m.effects.Work.items += len(a.Assignments) * m.accounts.Plans.Work()
	changed, refused := m.accounts.Plans.Assign(a.Assignments)
	if changed > 0 {
		m.revisitAll()
	}
	m.effects.answer(Answer{To: from, Outcome: Outcome{Refusal: refused}, Moved: changed})
}

func (a *Assign) act(answer *Answer) Act {
	if a.Imported || answer.Moved == 0 {
		return Act{}
	}
	act := Act{Verb: "set_plan", Subject: OnPlan, Target: a.Assignments[0].Plan}
	if act.Target == "" {
		act.Verb = "unset_plan"
	}
	for _, assigned := range a.Assignments {
		act.Values = append(act.Values, Value{"key", assigned.Key})
	}
	return act
}
