package broker

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Recorder is told of refusals for lack of room, most of which never reach the log. It is called
// under the replica's lock.
type Recorder interface {
	QuotaRefused(account.CounterID)
	// PublishRefused has the present time as Since.
	PublishRefused(BlockedProducer)
}

// record is told the outcome of every publication.
func (pub *publication) record(refused *refusal.Error) {
	if b := pub.producer.session.broker; refused != nil && refused.Code.Info().Retry == refusal.WithRoom {
		b.recorder.PublishRefused(pub.blocked(refused, b.replica.Now()))
	}
}

// recordRefusedByLog counts a refusal against the claim that it names, if that is a quota's.
func recordRefusedByLog(recorder Recorder, refused *refusal.Error, claims []account.Claim) {
	if refused == nil || refused.Code.Info().Cause != refusal.Quota {
		return
	}
	if i := slices.IndexFunc(claims, func(c account.Claim) bool { return c.Kind == account.QuotaMeter && c.Name == refused.Limit }); i >= 0 {
		recorder.QuotaRefused(claims[i].CounterID)
	}
}
