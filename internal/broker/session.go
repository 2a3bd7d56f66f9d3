package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

// The bounds of one session.
const (
	MaxProducers = 16384
	maxConsumers = 4096
	// MaxRequests counts those that are unanswered and those whose answer is unread.
	MaxRequests = 65536
)

// Session is one client connection. Its methods never block, except Events, and take effect
// in the order they are called. Each that takes a Request leads to one Reply.
type Session struct {
	broker *Broker
	identity
	permissions
	// connection says that it counts against the connection limits.
	connection bool
	// ended is why it is over; nothing happens after that.
	ended *refusal.Error

	outbox
	// requests counts against MaxRequests.
	requests int

	producers map[string]*producer
	// widestWindow is the largest ever granted, which a client may still be relying on.
	widestWindow int
	consumers    map[ConsumerID]*consumer
	// cancels holds what Cancel can still withdraw.
	cancels map[Request]func()
	permits map[uint64]struct{}
	// number names it in the log, once it has asked for a client id or a temporary.
	number   uint64
	clientID string
}

// Connect starts a session for a client connection.
func (b *Broker) Connect(ctx context.Context, login auth.Login) (*Session, error) {
	id, err := b.authenticate(ctx, login)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if refused := b.unready(electionGrace); refused != nil && (!login.Inspect || b.draining) {
		return nil, refused
	}
	if refused := b.checkConnections(login.User); refused != nil {
		return nil, refused
	}
	s, refused := b.newSession(id)
	if refused != nil {
		return nil, refused
	}
	s.connection = true
	b.connections++
	b.userConnections[login.User]++
	return s, nil
}

func (b *Broker) checkConnections(user string) *refusal.Error {
	refused := &refusal.Error{Code: refusal.Overloaded, Limit: "connections", RetryAfter: time.Second}
	switch perUser := b.config.MaxUserConnections; {
	case b.connections >= b.config.MaxConnections:
		refused.Message = fmt.Sprintf("this node has its limit of %d connections; use another node, or raise --max-connections", b.config.MaxConnections)
	case perUser > 0 && b.userConnections[user] >= perUser:
		refused.Message = fmt.Sprintf("user %q has the limit of %d connections to this node; close some, or raise --max-user-connections", user, perUser)
	default:
		return nil
	}
	return refused
}

func (b *Broker) newSession(id identity) (*Session, *refusal.Error) {
	rights, refused := b.rightsOf(&id)
	if refused != nil {
		return nil, refused
	}
	s := &Session{
		broker:       b,
		identity:     id,
		permissions:  permissions{id.login.User, rights},
		outbox:       outbox{wake: make(chan struct{}, 1)},
		producers:    map[string]*producer{},
		widestWindow: InitialWindow,
		consumers:    map[ConsumerID]*consumer{},
		cancels:      map[Request]func(){},
		permits:      map[uint64]struct{}{},
	}
	b.sessions[s] = struct{}{}
	return s, nil
}

// do runs one request under the mutex, and replies for it if it is refused on the spot.
func (s *Session) do(request Request, run func() *refusal.Error) {
	b := s.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.ended != nil {
		return
	}
	if s.requests++; s.requests > MaxRequests {
		s.end(refusal.New(refusal.WindowExceeded, "the client has more than %d requests unanswered or unread; read the replies before sending more", MaxRequests), true)
		return
	}
	b.now = b.node.Now()
	var refused *refusal.Error
	if s.login.Inspect {
		refused = b.unready(electionGrace)
	}
	if refused == nil {
		refused = run()
	}
	if refused != nil {
		s.reply(&Reply{Request: request, Err: refused})
	}
}

func (s *Session) reply(r *Reply) {
	if r.Request == 0 && r.Err == nil {
		s.requests--
		return
	}
	s.send(r)
}

// replyWhenApplied proposes a command whose answer is all that the request needs.
func (s *Session) replyWhenApplied(request Request, command fsm.Command) {
	s.broker.propose(command, proposalFunc(func(a *fsm.Answer) { s.reply(&Reply{Request: request, Err: a.Refusal}) }))
}

// Cancel withdraws a blocked publish or transaction, or a waiting Acquire. Its Reply is then
// canceled, or its real outcome if that came first.
func (s *Session) Cancel(request Request) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	if cancel := s.cancels[request]; cancel != nil && s.ended == nil {
		cancel()
	}
}

// Close says that the connection is gone. Consumers that were not stopped are presumed dead.
func (s *Session) Close() {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	s.end(refusal.New(refusal.Canceled, "the session is closed"), !s.broker.draining)
	s.broker.memory.repay(s)
}

// end frees all that the session holds. Blame says that a message may have caused it.
func (s *Session) end(cause *refusal.Error, blame bool) {
	if s.ended != nil {
		return
	}
	b := s.broker
	s.ended = cause
	for _, p := range s.producers {
		p.abandon()
	}
	for _, c := range s.consumers {
		b.propose(c.detach(blame), nil)
	}
	for _, cancel := range s.cancels {
		cancel()
	}
	for permit := range s.permits {
		s.abandonPermit(permit)
	}
	s.vacate()
	delete(b.sessions, s)
	delete(b.memory.starved, s)
	if s.connection {
		b.connections--
		if b.userConnections[s.login.User]--; b.userConnections[s.login.User] == 0 {
			delete(b.userConnections, s.login.User)
		}
	}
	s.signal()
}

func (b *Broker) endSessions(cause *refusal.Error) {
	for s := range b.sessions {
		if !s.login.Inspect || b.draining || s.requests > 0 || s.number != 0 || len(s.consumers)+len(s.permits) > 0 {
			s.end(cause, false)
		}
	}
}

func (s *Session) drain() {
	for _, c := range s.consumers {
		c.updateCredit()
	}
	s.send(new(Draining))
}
