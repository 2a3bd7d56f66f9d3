package broker

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

// identity is a login that was let in. It keeps no password.
type identity struct {
	login auth.Login
	// hash is the one that its password matched, or empty if none was checked.
	hash string
}

// needsUsers reports whether the node serves nobody while the cluster has no users.
func (c *Config) needsUsers() bool {
	bind := c.Cluster.Bind
	return !c.AllowAnonymous && (c.AdminPassword != "" || bind.IsValid() && !bind.IsLoopback())
}

// authenticate checks a login. It may take a slow hash, and so must not hold the mutex.
func (b *Broker) authenticate(ctx context.Context, login auth.Login) (identity, error) {
	a := attempt{user: login.User, password: login.Password}
	login.Password = ""
	id := identity{login: login}
	var asAnonymous *refusal.Error
	lookUp := func(m *fsm.Machine) error {
		_, asAnonymous = b.rightsOf(&id)
		if a.hash = ""; m.User(a.user) != nil {
			a.hash = m.User(a.user).Hash
		}
		return nil
	}
	if err := b.inspect(lookUp); err != nil || asAnonymous == nil {
		return id, err
	}
	if a.user == "" {
		return id, asAnonymous
	}

	if right, _ := b.passwords.recall(a); !right {
		// The user may have been added through another node a moment ago.
		b.catchUp(ctx)
		if err := b.inspect(lookUp); err != nil {
			return id, err
		}
		if right, err := b.passwords.verify(ctx, a); err != nil {
			return id, err
		} else if !right {
			return id, b.wrongLogin(&login)
		}
	}
	id.hash = a.hash
	return id, nil
}

func (b *Broker) wrongLogin(login *auth.Login) error {
	// A replica that is behind cannot be sure, and a client gives up on hearing that it is wrong.
	if err := b.Ready(); err != nil {
		return err
	}
	// The name stays out of the log, as it may be a password typed in the wrong place.
	b.logger.Debug("refused a login", "protocol", login.Protocol, "remote", login.Remote)
	return refusal.New(refusal.Unauthenticated, "the user or the password is wrong")
}

// rightsOf says what an identity may do now, or why it is no longer let in.
func (b *Broker) rightsOf(id *identity) (access.Rights, *refusal.Error) {
	switch user := b.machine.User(id.login.User); {
	case id.hash != "" && user != nil && user.Hash == id.hash:
		return user.Rights, nil
	case id.hash != "":
		return access.Rights{}, refusal.New(refusal.Unauthenticated, "user %q was removed, or has a new password", id.login.User)
	case b.config.AllowAnonymous && id.login.User == "":
		return access.All(), nil
	case b.machine.HasUsers():
		return access.Rights{}, refusal.New(refusal.Unauthenticated, "this cluster has users; log in with a name and a password")
	case !b.config.needsUsers():
		return access.All(), nil
	case b.awaitingUsers:
		return access.Rights{}, errAwaitingUsers
	}
	return access.Rights{}, refusal.New(refusal.Unauthenticated, "this cluster has no users left; restart a node with --admin-password-file")
}

// usersChanged ends every session that would not be let in now, or not with the same rights.
// So a session's rights hold for as long as it lasts.
func (b *Broker) usersChanged() {
	for s := range b.sessions {
		rights, refused := b.rightsOf(&s.identity)
		if refused == nil && !rights.Equal(&s.rights) {
			refused = refusal.New(refusal.Unauthenticated, "the rights of user %q have changed; connect again", s.login.User)
		}
		if refused != nil {
			s.end(refused, false)
		}
	}
	b.passwords.keepOnly(func(user string) bool { return b.machine.User(user) != nil })
}
