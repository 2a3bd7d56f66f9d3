package special

import (
	"crypto/rand"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

// A batch of replies has at most so many messages and bytes, unless it is one reply.
const (
	batchMessages = 512
	batchBytes    = 256 << 10
)

// replies sends those of one request, in batches.
type replies struct {
	to     jmsmodel.Destination
	sender Sender
	lastID jmsmodel.MessageID

	batch []message.Message
	bytes int
}

func newReplies(to jmsmodel.Destination, sender Sender) *replies {
	return &replies{to: to, sender: sender, lastID: jmsmodel.MessageID{Connection: "ID:" + rand.Text()}}
}

// add addresses a reply, which it may alter.
func (r *replies) add(m *jmsmodel.Message) error {
	r.lastID.Sequence++
	m.ID, m.Destination, m.Type, m.Persistent = r.lastID, r.to, jmsmodel.AdvisoryType, false
	copies, refused := m.ToBroker(time.Now())
	if refused != nil {
		return refused
	}
	cost := len(copies) * copies[0].Cost()
	if len(r.batch)+len(copies) > batchMessages || r.bytes+cost > batchBytes {
		if err := r.flush(); err != nil {
			return err
		}
	}
	r.batch, r.bytes = append(r.batch, copies...), r.bytes+cost
	return nil
}

func (r *replies) flush() error {
	if len(r.batch) == 0 {
		return nil
	}
	refused := r.sender.Reply(r.batch)
	if r.batch, r.bytes = nil, 0; refused != nil {
		return refusal.New(refused.Code, "not all the replies could be sent to %.120q: %s", r.to, refused.Message)
	}
	return nil
}
