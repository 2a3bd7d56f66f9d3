package broker

import (
	"context"
	"errors"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Call makes one request in a session of its own, and waits for the reply. Its error is the reply's,
// or says why there was none.
func (b *Broker) Call(ctx context.Context, id auth.Identity, send func(*Session, Request)) (Reply, error) {
	s, err := b.open(id, false)
	if err != nil {
		return Reply{}, err
	}
	defer s.Close()
	send(s, 1)
	for {
		events, err := s.Events(ctx, nil)
		if ended, ok := errors.AsType[*refusal.Error](err); ok {
			return Reply{}, refusal.New(refusal.OutcomeUnknown, "%s. The request may or may not have taken effect", ended.Message)
		} else if err != nil {
			return Reply{}, err
		}
		for _, event := range events {
			if reply, ok := event.(*Reply); ok {
				return *reply, reply.Err.OrNil()
			}
		}
	}
}

// Submit logs a command, with its audit record if it needs one, and waits for its answer. The caller
// has checked the user's rights.
func (b *Broker) Submit(ctx context.Context, id auth.Identity, command fsm.Command) (fsm.Answer, error) {
	answers := make(chan fsm.Answer, 1)
	_, err := b.Call(ctx, id, func(s *Session, request Request) {
		s.do(request, func() *refusal.Error {
			b.auth.Trail().Propose(&id.Login, command, func(a *fsm.Answer) {
				answers <- *a
				s.reply(&Reply{Request: request, Err: a.Refusal})
			})
			return nil
		})
	})
	if err != nil {
		return fsm.Answer{}, err
	}
	return <-answers, nil
}
