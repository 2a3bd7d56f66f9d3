package auth

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
)

// Config says who is let in before the cluster has users.
type Config struct {
	// AllowAnonymous lets a client with no user name do anything. Without it that holds only
	// on loopback, with no AdminPassword, while the cluster has no users.
	AllowAnonymous bool
	// AdminPassword is given to a first user, admin, if the cluster has none.
	AdminPassword string
}

// Login says who is connecting.
type Login struct {
	User, Password string
	// Protocol, Remote and ClientName describe the client to operators.
	Protocol, Remote, ClientName string
	// Inspect asks for a session that only looks at the node. It is granted, and lasts, even
	// when there is no leader; its other requests are refused while that is so.
	Inspect bool
}

// Identity is a login that was let in. It keeps no password.
type Identity struct {
	Login
	// hash is the one that its password matched, or empty if none was checked.
	hash string
}

// Authenticator checks logins against one node's replica.
type Authenticator struct {
	config    Config
	replica   *replica.Replica
	logger    *slog.Logger
	passwords *passwords
	sources   *sources
	failures  failures
	mask      mask
	// needsUsers says that the node serves nobody while the cluster has no users.
	needsUsers    bool
	awaitingUsers atomic.Bool
}

// New returns the authenticator of a node that listens on bind. AwaitUsers must follow the replica's Start.
func New(config Config, bind netip.Addr, r *replica.Replica, logger *slog.Logger) *Authenticator {
	a := &Authenticator{config: config, replica: r, logger: logger, passwords: newPasswords(), sources: newSources()}
	a.mask = r.Host().Key("fingerprints of quota keys")
	a.failures.trail = a.Trail()
	a.needsUsers = !config.AllowAnonymous && (config.AdminPassword != "" || bind.IsValid() && !bind.IsLoopback())
	a.awaitingUsers.Store(a.needsUsers || config.AdminPassword != "")
	r.Watch(replica.Hooks{AfterAnswers: func(effects *fsm.Effects) {
		if effects.UsersChanged {
			a.passwords.keepOnly(func(user string) bool { return r.State().User(user) != nil })
		}
	}})
	return a
}

// Authenticate checks a login. It may take a slow hash, or hold a refusal back, so the replica's lock
// must not be held.
func (a *Authenticator) Authenticate(ctx context.Context, login Login) (Identity, error) {
	try := attempt{user: login.User, password: login.Password}
	login.Password = ""
	id := Identity{Login: login}
	var asAnonymous *refusal.Error
	var early bool
	lookUp := func(state fsm.View) error {
		_, asAnonymous = a.Permissions(state, &id)
		early = a.awaitingUsers.Load() && !state.HasUsers()
		if try.hash = ""; state.User(try.user) != nil {
			try.hash = state.User(try.user).Hash
		}
		return nil
	}
	if err := a.replica.Read(lookUp); err != nil || asAnonymous == nil {
		return id, err
	}
	if try.user == "" && try.password == "" { // as a browser's first request is, so it is no failure
		return id, asAnonymous
	}
	from := originOf(login.Remote)
	if !a.sources.isProven(provenLogin{from, a.passwords.fingerprint(try)}) {
		if right, _ := a.passwords.recall(try); !right {
			// The user may have been added through another node a moment ago.
			a.replica.CatchUp(ctx)
			if err := a.replica.Read(lookUp); err != nil {
				return id, err
			}
		}
		if early {
			return id, errAwaitingUsers
		}
		if err := a.verify(ctx, try, from, login.Protocol); err != nil {
			return id, err
		}
	}
	id.hash = try.hash
	return id, nil
}

func (a *Authenticator) verify(ctx context.Context, try attempt, from origin, protocol string) error {
	right, due, err := a.sources.check(ctx, provenLogin{from, a.passwords.fingerprint(try)}, func() (bool, error) {
		// A guesser who hangs up on not being let in at once must still use up the turn.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxHold)
		defer cancel()
		return a.passwords.verify(ctx, try)
	})
	if right || err != nil {
		return err
	}
	failed := failure{from: from, protocol: protocol}
	if try.hash != "" {
		failed.user = try.user
	}
	a.failures.add(failed)
	// A replica that is behind cannot be sure, and a client gives up on hearing that it is wrong.
	refused := cmp.Or(a.Unready(0), refusal.New(refusal.Unauthenticated, "the user or the password is wrong"))
	a.holdUntil(ctx, due)
	return refused
}

func (a *Authenticator) holdUntil(ctx context.Context, due time.Time) {
	wait := time.Until(due)
	if deadline, has := ctx.Deadline(); has {
		wait = min(wait, time.Until(deadline)-answerMargin)
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	case <-a.replica.Host().Done():
	}
}

// Permissions says what an identity may do now, or why it is no longer let in.
func (a *Authenticator) Permissions(state fsm.View, id *Identity) (Permissions, *refusal.Error) {
	switch user := state.User(id.User); {
	case id.hash != "" && user != nil && user.Hash == id.hash:
		return Permissions{id.User, user.Rights, a.mask}, nil
	case id.hash != "":
		return Permissions{}, refusal.New(refusal.Unauthenticated, "user %q was removed, or has a new password", id.User)
	case a.config.AllowAnonymous && id.User == "":
		return Permissions{id.User, access.All(), a.mask}, nil
	case state.HasUsers():
		return Permissions{}, refusal.New(refusal.Unauthenticated, "this cluster has users; log in with a name and a password")
	case !a.needsUsers:
		return Permissions{id.User, access.All(), a.mask}, nil
	case a.awaitingUsers.Load():
		return Permissions{}, errAwaitingUsers
	}
	return Permissions{}, refusal.New(refusal.Unauthenticated, "this cluster has no users left; restart a node with --admin-password-file")
}

// Hash makes what is stored of a password. It is slow.
func (a *Authenticator) Hash(ctx context.Context, password string) (string, error) {
	return a.passwords.hash(ctx, password)
}
