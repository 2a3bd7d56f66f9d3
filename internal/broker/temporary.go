package broker

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// TemporaryPrefix starts the name of every temporary queue and topic, and of no other.
const TemporaryPrefix = fsm.TemporaryPrefix

const (
	maxClientID = 1024
	// maxUnreadNews bounds the outbox of a session that watches temporaries and does not read.
	maxUnreadNews = 1 << 18
)

// tenants is the sessions that hold or watch names which end with a session.
type tenants struct {
	// byNumber holds those that have asked for a client id or a temporary.
	byNumber map[uint64]*Session
	watchers map[*Session]struct{}
}

// Temporary creates or deletes a queue or topic that lasts no longer than the session.
func (s *Session) Temporary(request Request, name string, topic, create bool) {
	s.do(request, func() *refusal.Error {
		if err := queue.CheckName(name); err != nil {
			return refusal.Invalid(err)
		}
		if !fsm.IsTemporary(name) {
			return refusal.New(refusal.BadRequest, "%q cannot name a temporary destination; start it with %s", name, TemporaryPrefix)
		}
		if refused := s.need(access.Consume, name); refused != nil {
			return refused
		}
		title := fsm.TemporaryTitle(name, topic)
		if create {
			return s.occupy(request, title, false)
		}
		s.replyWhenApplied(request, &fsm.Vacate{Session: s.number, Title: title})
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
		if refused := s.needAny(access.Consume, access.Publish); refused != nil {
			return refused
		}
		refused := s.occupy(request, fsm.Title{Kind: fsm.ClientID, Name: clientID}, takeOver)
		if refused == nil {
			s.clientID = clientID
		}
		return refused
	})
}

func (s *Session) occupy(request Request, title fsm.Title, takeOver bool) *refusal.Error {
	b := s.broker
	if refused := b.shedding(); refused != nil {
		return refused
	}
	if s.number == 0 {
		s.number = b.newNumber()
		b.tenants.byNumber[s.number] = s
	}
	b.propose(&fsm.Occupy{Session: s.number, Title: title, User: s.login.User, TakeOver: takeOver}, proposalFunc(func(a *fsm.Answer) {
		if a.Refusal != nil && title.Kind == fsm.ClientID {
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
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.ended != nil {
		return
	}
	b.tenants.watchers[s] = struct{}{}
	for _, title := range b.machine.Temporaries() {
		s.tellOf(fsm.TitleChange{Title: title})
	}
}

func (s *Session) tellOf(change fsm.TitleChange) {
	if !s.rights.Allows(access.Publish, change.Name) && !s.rights.Allows(access.Consume, change.Name) {
		return
	}
	if len(s.notices) > maxUnreadNews {
		s.end(refusal.New(refusal.WindowExceeded, "the client has left more than %d events unread; read them as they come", maxUnreadNews), false)
	}
	s.send(&Temporary{Name: change.Name, Topic: change.Kind == fsm.TemporaryTopic, Gone: change.Gone})
}

func (b *Broker) tellTenants(effects *fsm.Effects) {
	for _, evicted := range effects.Evictions {
		if s := b.tenants.byNumber[evicted.Session]; s != nil && evicted.Owner == b.owner {
			s.end(refusal.New(refusal.InUse, "another connection took over the client id %q; give each client its own", s.clientID), false)
		}
	}
	for _, change := range effects.Temporaries {
		for s := range b.tenants.watchers {
			s.tellOf(change)
		}
	}
}

// vacate gives up the names of a session that has ended.
func (s *Session) vacate() {
	b := s.broker
	delete(b.tenants.watchers, s)
	if s.number != 0 {
		delete(b.tenants.byNumber, s.number)
		b.propose(&fsm.Vacate{Session: s.number}, nil)
	}
}
