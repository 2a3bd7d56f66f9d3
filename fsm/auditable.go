package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/policy"
)

// verb is the action's code in the audit trail, and its name to users.
func (a Action) verb() Verb {
	return [...]Verb{Pause: "pause", Resume: "resume", Purge: "purge", Delete: "delete", Redrive: "redrive"}[a]
}

func (cmd *Manage) act(answer *Answer) Act {
	act := Act{Verb: cmd.Action.verb(), Subject: OnQueue, Target: string(cmd.Queue)}
	if cmd.Action != Pause && cmd.Action != Resume {
		act.Counts = countsOf(answer.Moved, answer.Held, answer.Forgotten)
	}
	if cmd.Key != "" {
		act.Values = []Value{{"key", string(cmd.Key)}}
	}
	return act
}

func countsOf(done, held, forgotten int64) []Count {
	counts := []Count{{"messages", done}}
	if held > 0 {
		counts = append(counts, Count{"held", held})
	}
	if forgotten > 0 {
		counts = append(counts, Count{"forgotten", forgotten})
	}
	return counts
}

// act leaves the counts to the operation's end.
func (s *StartOperation) act(answer *Answer) Act {
	if answer.Duplicate {
		return Act{}
	}
	act := Act{Verb: Verb(s.Verb.String()), Subject: OnQueue, Target: string(s.Queue), Result: Unfinished, Values: s.Filter.Values()}
	if s.To != "" {
		act.Values = append(act.Values, Value{"to", string(s.To)})
	}
	act.Values = append(act.Values, Value{"operation", s.Name})
	return act
}

// act is for a cancellation, which is the only one that an operator proposes.
func (a *AdvanceOperation) act(*Answer) Act {
	return Act{Verb: "cancel", Subject: OnOperation, Target: a.Name}
}

// act has a target if all that changed is in one entry of the policy.
func (cmd *ChangePolicy) act(answer *Answer) Act {
	act := Act{Verb: "change_policy", Subject: OnPolicy, Differences: answer.Differences}
	if cmd.read.Replace {
		act.Verb = "replace_policy"
	}
	if all := answer.Differences; len(all) > 0 && !slices.ContainsFunc(all, func(d policy.Difference) bool { return d.Name != all[0].Name }) {
		act.Target = all[0].Name
	}
	return act
}
