package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

// sessions is all of a node's.
type sessions struct {
	all map[*Session]struct{}
	// connections counts those of transports, and byUser does so for each user.
	connections int
	byUser      map[string]int
	directory   directory
}

func (ss *sessions) add(s *Session) {
	if ss.all[s] = struct{}{}; s.connection {
		ss.directory.add(s)
		ss.connections++
		ss.byUser[s.identity.User]++
	}
}

func (ss *sessions) remove(s *Session) {
	if delete(ss.all, s); s.connection {
		ss.directory.remove(s)
		ss.connections--
		if ss.byUser[s.identity.User]--; ss.byUser[s.identity.User] == 0 {
			delete(ss.byUser, s.identity.User)
		}
	}
}

func (ss *sessions) checkRoom(config *Config, user string) *refusal.Error {
	refused := &refusal.Error{Code: refusal.Overloaded, Limit: "connections", RetryAfter: time.Second}
	switch perUser := config.MaxUserConnections; {
	case ss.connections >= config.MaxConnections:
		refused.Message = fmt.Sprintf("this node has its limit of %d connections; use another node, or raise --max-connections", config.MaxConnections)
	case perUser > 0 && ss.byUser[user] >= perUser:
		refused.Message = fmt.Sprintf("user %q has the limit of %d connections to this node; close some, or raise --max-user-connections", user, perUser)
	default:
		return nil
	}
	return refused
}

// Connect starts a session for a client connection.
func (b *Broker) Connect(ctx context.Context, login auth.Login) (*Session, error) {
	id, err := b.auth.Authenticate(ctx, login)
	if err != nil {
		return nil, err
	}
	return b.open(id, true)
}

func (b *Broker) open(id auth.Identity, connection bool) (*Session, error) {
	b.replica.Lock()
	defer b.replica.Unlock()
	if refused := b.unready(electionGrace); refused != nil && (!connection || !id.Inspect || b.draining.Load()) {
		return nil, refused
	}
	if connection {
		if refused := b.sessions.checkRoom(&b.config, id.User); refused != nil {
			return nil, refused
		}
	}
	may, refused := b.auth.Permissions(b.replica.State(), &id)
	if refused != nil {
		return nil, refused
	}
	s := &Session{
		broker:       b,
		identity:     id,
		may:          may,
		connection:   connection,
		since:        b.replica.Now(),
		outbox:       outbox{wake: make(chan struct{}, 1)},
		producers:    map[string]*producer{},
		widestWindow: InitialWindow,
		consumers:    map[ConsumerID]*consumer{},
		cancels:      map[Request]func(){},
		permits:      map[uint64][]account.Claim{},
	}
	b.sessions.add(s)
	return s, nil
}

// checkLogins ends every session that would not be let in now, or not with the same rights.
// So a session's rights hold for as long as it lasts.
func (b *Broker) checkLogins() {
	for s := range b.sessions.all {
		may, refused := b.auth.Permissions(b.replica.State(), &s.identity)
		if refused == nil && !may.Equal(&s.may) {
			refused = refusal.New(refusal.Unauthenticated, "the rights of user %q have changed; connect again", s.identity.User)
		}
		if refused != nil {
			s.end(refused, false)
		}
	}
}

// endSessions spares those that only inspect a node which goes on running.
func (b *Broker) endSessions(cause *refusal.Error) {
	for s := range b.sessions.all {
		if !s.identity.Inspect || b.draining.Load() || s.requests > 0 || s.number != 0 || len(s.consumers)+len(s.permits) > 0 {
			s.end(cause, false)
		}
	}
}
