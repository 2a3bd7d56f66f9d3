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
	if cmd.Action == Purge || cmd.Action == Redrive {
		act.Counts = []Count{{"messages", answer.Moved}}
	}
	return act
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
