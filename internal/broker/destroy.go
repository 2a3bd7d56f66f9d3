package broker

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Destroy deletes a queue with its messages, or what a topic keeps, unless it has a consumer or a subscription.
// There need be no such thing.
func (s *Session) Destroy(request Request, d destination.Destination) {
	s.do(request, func() *refusal.Error {
		if err := d.Name.Check(); err != nil {
			return refusal.Invalid(err)
		}
		if refused := s.may.Need(access.Admin, d.Name); refused != nil {
			return refused
		}
		if s.broker.replica.State().Level() < codec.Stepwise {
			return refusal.New(refusal.BadRequest, "a client can destroy a destination only once every node is upgraded; until then use `sluice queue delete`")
		}
		command := &fsm.Manage{Queue: d.Name, Action: fsm.Delete, IfUnused: true}
		if d.Topic {
			command.Queue = destination.Archive(d.Name)
		}
		s.broker.auth.Trail().Propose(&s.identity.Login, command, func(a *fsm.Answer) { s.reply(&Reply{Request: request, Err: a.Refusal}) })
		return nil
	})
}
