package broker

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
)

const (
	maxClientID = 1024
	// maxUnreadNews bounds the outbox of a session that watches temporaries and does not read.
	maxUnreadNews = 1 << 18
)

// ephemerals is the sessions that hold or watch names which end with a session.
type ephemerals struct {
	// byNumber holds those that have asked for a client id or a temporary.
	byNumber map[uint64]*Session
	watchers map[*Session]struct{}
}

// Temporary creates or deletes a queue or topic that lasts no longer than the session.
func (s *Session) Temporary(request Request, d destination.Destination, create bool) {
	s.do(request, func() *refusal.Error {
		if err := d.Name.Check(); err != nil {
			return refusal.Invalid(err)
		}
		if !d.Name.IsTemporary() {
			return refusal.New(refusal.BadRequest, "%q cannot name a temporary destination; start it with %s", d.Name, destination.Temporary(""))
		}
		if refused := s.may.Need(access.Consume, d.Name); refused != nil {
			return refused
		}
		if create {
			return s.register(request, fsm.Temporary(d), false)
		}
		s.replyWhenApplied(request, &fsm.Unregister{Session: s.number, Ephemeral: fsm.Temporary(d)})
		return nil
	})
}

// Claim takes a client id, which one session in the cluster may hold. With takeOver, a session
// of the same user that holds it is ended, and its temporaries are gone before any later request.
func (s *Session) Claim(request Request, clientID string, takeOver bool) {
	s.do(request, func() *refusal.Error {
		switch {
		case clientID == "" || len(clientID) > maxClientID:
			return refusal.New(refusal.BadRequest, "a client id of %d bytes is out of range; use 1 to %d", len(clientID), maxClientID)
		case s.clientID != "" && s.clientID != clientID:
			return refusal.New(refusal.BadRequest, "this connection has the client id %q already; open another for %q", s.clientID, clientID)
		}
		if refused := s.may.NeedAny(access.Consume, access.Publish, access.Read); refused != nil {
			return refused
		}
		refused := s.register(request, fsm.Ephemeral{Kind: fsm.ClientID, Name: clientID}, takeOver)
		if refused == nil {
			s.clientID = clientID
		}
		return refused
	})
}

func (s *Session) register(request Request, name fsm.Ephemeral, takeOver bool) *refusal.Error {
	b := s.broker
	if refused := b.shedding(); refused != nil {
		return refused
	}
	if s.number == 0 {
		s.number = b.proposals.NewNumber()
		b.ephemerals.byNumber[s.number] = s
	}
	b.proposals.Propose(&fsm.Register{Session: s.number, Ephemeral: name, User: s.identity.User, TakeOver: takeOver}, replica.OnAnswer(func(a *fsm.Answer) {
		if a.Refusal != nil && name.Kind == fsm.ClientID {
			s.clientID = ""
		}
		s.reply(&Reply{Request: request, Err: a.Refusal})
	}))
	return nil
}

// WatchTemporaries asks for a Temporary event for each that the user may use, and then
// for each that comes or goes. Asking again lists those that exist again.
func (s *Session) WatchTemporaries() {
	b := s.broker
	b.replica.Lock()
	defer b.replica.Unlock()
	if s.ended != nil {
		return
	}
	b.ephemerals.watchers[s] = struct{}{}
	for _, d := range b.replica.State().Temporaries() {
		s.tellOf(fsm.EphemeralChange{Destination: d})
	}
}

func (s *Session) tellOf(change fsm.EphemeralChange) {
	if !s.may.Allows(access.Publish, change.Name) && !s.may.Allows(access.Consume, change.Name) {
		return
	}
	if len(s.notices) > maxUnreadNews {
		s.end(refusal.New(refusal.WindowExceeded, "the client has left more than %d events unread; read them as they come", maxUnreadNews), false)
	}
	s.send(&Temporary{Destination: change.Destination, Gone: change.Gone})
}

func (es *ephemerals) follow(effects *fsm.Effects, owner uint64) {
	for _, evicted := range effects.Evictions {
		if s := es.byNumber[evicted.Number]; s != nil && evicted.Owner == owner {
			s.end(refusal.New(refusal.InUse, "another connection took over the client id %q; give each client its own", s.clientID), false)
		}
	}
	for _, change := range effects.Temporaries {
		for s := range es.watchers {
			s.tellOf(change)
		}
	}
}

// unregister gives up the names of a session that has ended.
func (s *Session) unregister() {
	b := s.broker
	delete(b.ephemerals.watchers, s)
	if s.number != 0 {
		delete(b.ephemerals.byNumber, s.number)
		s.giveUp(&fsm.Unregister{Session: s.number})
	}
}
