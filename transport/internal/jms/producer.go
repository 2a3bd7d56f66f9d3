package jms

import (
	"crypto/sha256"
	"fmt"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/transport/internal/request"
	"github.com/sluicemq/sluice/transport/internal/send"
)

// unseenAnswers is how many answers a client that resends may have missed. It never says.
const unseenAnswers = 1000

// Producer sends a link's messages. It chooses their streams, and so which keep their order.
type Producer struct {
	session *session
	linkID  string
	streams *send.Streams
}

func newProducer(s *session, linkID string, budget *send.Budget) *Producer {
	config := send.Config{Session: s.Session, Requests: s.requests, Budget: budget, Fail: s.fail}
	if s.client.Resends {
		config.Unseen = unseenAnswers
	}
	return &Producer{session: s, linkID: linkID, streams: send.NewStreams(config)}
}

// Send publishes m, to all members of a composite or to none. It waits while m's stream
// is ahead of its window, unless that stream is blocked and there is room to buffer m.
func (p *Producer) Send(m *jmsmodel.Message, done request.Done) {
	messages, err := p.session.accept(m)
	if len(messages) == 0 {
		done(err)
		return
	}
	client, publish := &p.session.client, &send.Publish{Messages: messages, Done: done}
	if !client.Resends {
		p.sendOwn(m.Destination, publish)
		return
	}
	// The message's own id names it, on whichever node it is sent again.
	producer := m.ID
	producer.Sequence, publish.Seq, publish.Resent = 0, uint64(m.ID.Sequence), client.Reconnected
	p.sendOn(streamName(client.Login.User, producer.String(), m.Destination.String()), publish)
}

// sendOwn uses a stream that is numbered here. Transactions that ack have their own, as
// they may make the room that the others are waiting for.
func (p *Producer) sendOwn(to jmsmodel.Destination, publish *send.Publish) {
	p.sendOn(streamName(p.linkID, to.String(), fmt.Sprint(len(publish.Acks) > 0)), publish)
}

func (p *Producer) sendOn(stream string, publish *send.Publish) {
	p.streams.Add(stream, publish)
	p.streams.Await(p.session.socket.Context(), stream)
}

// streamName is short and fixed in length, whatever the client calls things.
func streamName(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("jms-%x", sum[:16])
}
