package fsm

import (
	"math"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

// Actor is who did something, and from where.
type Actor struct {
	// User is empty for one who gave no name.
	User, Address, Protocol string
	// Node is the one that took the request.
	Node string
}

func (a *Actor) texts() [4]*string { return [...]*string{&a.User, &a.Address, &a.Protocol, &a.Node} }

// Code lists the stored fields.
func (a *Actor) Code(c *codec.Coder) {
	for _, text := range a.texts() {
		codec.String(c, text)
	}
}

// Bounded returns as much of it as the trail keeps.
func (a Actor) Bounded() Actor {
	for _, text := range a.texts() {
		*text = clipped(*text)
	}
	return a
}

// auditable is a command that belongs in the audit trail.
type auditable interface {
	Command
	// act says what the command did, given an answer that is no refusal. It reads nothing else, since a
	// node also calls it for the log line. An act with no verb is not recorded.
	act(*Answer) Act
}

// Auditable reports whether a command belongs in the audit trail, and so in an Audited.
func Auditable(command Command) bool {
	_, is := command.(auditable)
	return is
}

// ActOf says what a command did, as the trail has it. It reports false if there is nothing to record.
func ActOf(command Command, answer *Answer) (Act, bool) {
	c, is := command.(auditable)
	if !is {
		return Act{}, false
	}
	act := c.act(answer)
	return act.Bounded(), act.Verb != ""
}

// Audited applies a command and records it in the same entry, so that neither happens without the
// other. Its answer is the command's. One that is refused has changed nothing, and is not recorded.
type Audited struct {
	By Actor
	// Command is nil for an act that happens outside the log. Act then describes it, and the answer's ID is the record's.
	Command Command
	Act     Act
	// Ends, if not 0, is the record of such an act. It takes the result and the counts of Act.
	Ends uint64
}

func (*Audited) kind() kind { return kindAudited }

// Code lists the logged fields.
func (cmd *Audited) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	cmd.By.Code(c)
	var inner kind
	if cmd.Command != nil {
		inner = cmd.Command.kind()
	}
	if codec.Enum(c, &inner, kind(len(commands)-1)); inner == kindAudited {
		c.Fail(codec.ErrDamaged) // or the depth of the stack would be up to the bytes
		return
	}
	if c.Reading() {
		cmd.Command = newCommand(inner)
	}
	if cmd.Command != nil {
		cmd.Command.Code(c)
		return
	}
	cmd.Act.Code(c)
	codec.Int(c, &cmd.Ends)
}

// Unwrap returns the command in an Audited, and any other as it is.
func Unwrap(command Command) Command {
	if audited, is := command.(*Audited); is && audited.Command != nil {
		return audited.Command
	}
	return command
}

func (cmd *Audited) apply(m *Machine, from Address) {
	switch {
	case cmd.Command != nil:
		cmd.applyCommand(m, from)
	case cmd.Ends != 0:
		// An entry that was skipped in a repair leaves the number to somebody else's act.
		if r := m.audit.records.Peek(cmd.Ends); r != nil && r.Result == Unfinished && r.By == cmd.By.Bounded() {
			m.audit.end(cmd.Ends, cmd.Act.Result, cmd.Act.Counts...)
		}
		m.effects.reply(from, nil)
	default:
		m.effects.answer(Answer{To: from, Outcome: Outcome{ID: m.audit.add(cmd.By, cmd.Act.Bounded())}})
	}
}

func (cmd *Audited) applyCommand(m *Machine, from Address) {
	unasked := from.Ticket == 0
	if unasked { // the record needs the answer all the same
		from.Ticket = math.MaxUint64
	}
	earlier, draft := len(m.effects.Answers), &Act{Result: Unfinished}
	m.audit.draft = draft
	cmd.Command.apply(m, from)
	m.audit.draft = nil

	var answer Answer
	if i := slices.IndexFunc(m.effects.Answers[earlier:], func(a Answer) bool { return a.To == from }); i >= 0 {
		if answer = m.effects.Answers[earlier+i]; unasked {
			m.effects.Answers = slices.Delete(m.effects.Answers, earlier+i, earlier+i+1)
		}
	}
	if answer.Refusal != nil {
		return
	}
	if act, did := ActOf(cmd.Command, &answer); did {
		if draft.Result != Unfinished {
			act.end(draft.Result, draft.Counts)
		}
		m.audit.add(cmd.By, act)
	}
}
