package broker

import (
	"cmp"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/queue"
)

// Migration is messages that another broker has held, and the checkpoint that says so.
type Migration struct {
	Checkpoint fsm.Checkpoint
	// Into is the queue or the subscription that gets them all, whatever they were once published to.
	// Without it they are published as any others are.
	Into     destination.Name
	Messages []message.Message
	// Reasons has, by its index, why each dead letter died. Its origin is the queue that it was published to.
	Reasons map[int]string
}

// Migrate stores the messages and the checkpoint, all or none. It never waits for room.
func (s *Session) Migrate(request Request, batch *Migration) {
	pub := &publication{request: request, cost: int64(len(batch.Checkpoint.State))}
	var cost int64
	for i := range batch.Messages {
		cost += int64(batch.Messages[i].Cost())
	}
	pub.cost += cost
	invalid := cmp.Or(s.may.Need(access.Admin, access.Everything), s.checkTransaction(&Transaction{Messages: batch.Messages}, cost))
	if invalid == nil {
		pub.command.Checkpoint, pub.command.Messages = &batch.Checkpoint, batch.logged()
	}
	s.submit(pub, new(Sequence), Patience{WhenFull: Fail}, nil, invalid)
}

func (batch *Migration) logged() []fsm.Message {
	messages := make([]fsm.Message, len(batch.Messages))
	for i := range messages {
		m := &messages[i]
		if m.Set(&batch.Messages[i]); batch.Into == "" {
			continue
		}
		if reason, dead := batch.Reasons[i]; dead {
			m.Death = &queue.Death{Origin: m.To, Reason: strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")}
		}
		m.To, m.Topic, m.Unrouted = batch.Into, false, true
	}
	return messages
}
