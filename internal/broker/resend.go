package broker

import (
	"time"

	"github.com/sluicemq/sluice/fsm"
)

// A resend that is too old cannot be told from a new publish, as the cluster may have forgotten its first send.
// But one that is undecided now can only be decided later, and is remembered from then. So a resend that waits
// for room is looked up again and again, and its age runs from the last time that it was found undecided.

// resendCheck is the time between those looks.
const resendCheck = time.Minute

// age is what the log is told of a resend: never 0, which would mean a first send.
func (pub *publication) age(now int64) time.Duration {
	if !pub.resent {
		return 0
	}
	return time.Duration(max(now-max(pub.firstSent, pub.undecidedAt), 1))
}

// decided returns the outcome of a resend's first send, if it has one.
func (a *admission) decided(state fsm.View, pub *publication) (outcome fsm.Outcome, decided bool) {
	now := a.replica.Now()
	if pub.command.Age = pub.age(now); !pub.resent {
		return outcome, false
	}
	if outcome, decided = state.Decided(&pub.command.Stream); !decided && !state.Missed() {
		pub.undecidedAt = now
	}
	return outcome, decided
}

// due is when a waiting publication is next to be looked at, or 0.
func (pub *publication) due(now int64) int64 {
	if pub.resent {
		return least(pub.deadline, now+int64(resendCheck))
	}
	return pub.deadline
}
