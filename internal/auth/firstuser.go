package auth

import (
	"context"
	"errors"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/periodic"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// firstUser is the name that Config.AdminPassword goes with.
	firstUser = "admin"
	// usersWait is how long a node that needs users waits for another to add the first.
	usersWait = 5 * time.Second
	usersPoll = 10 * time.Millisecond
)

var (
	errAwaitingUsers = refusal.NotNow("this node serves nobody until it has learnt of a user; retry shortly")
	errNoUsers       = errors.New("this cluster has no users, so off loopback anyone could read, publish and delete; " +
		"pass --admin-password-file to add the first, or --allow-anonymous if the network is trusted")
)

// Unready is replica.Replica.Unready for a node that may also have to wait for its first user.
func (a *Authenticator) Unready(grace time.Duration) *refusal.Error {
	refused := a.replica.Unready(grace)
	if refused == nil && a.awaitingUsers.Load() {
		return errAwaitingUsers
	}
	return refused
}

// AwaitUsers must be called once. A node that needs users, or has an AdminPassword, is not ready
// until it returns nil. It adds the first user if that falls to this node, and fails if nobody does.
func (a *Authenticator) AwaitUsers(ctx context.Context) (err error) {
	if !a.awaitingUsers.Load() {
		return nil
	}
	seed := &fsm.SetUser{User: fsm.User{Name: firstUser, Rights: access.All()}, IfFirst: true}
	if a.config.AdminPassword != "" {
		if seed.Hash, err = a.Hash(ctx, a.config.AdminPassword); err != nil {
			return err
		}
	}
	// Only a node with an incarnation has caught up. A proposal ends with its incarnation.
	var owner uint64
	var since time.Time
	waited := periodic.Until(ctx, usersPoll, func() bool {
		a.replica.Lock()
		defer a.replica.Unlock()
		switch proposals := a.replica.Proposals(); {
		case proposals.Owner() == 0:
		case a.replica.State().HasUsers():
			a.awaitingUsers.Store(false)
		case proposals.Owner() != owner:
			if owner, since = proposals.Owner(), time.Now(); seed.Hash != "" {
				proposals.Propose(seed, nil)
			}
		case seed.Hash == "" && time.Since(since) > usersWait:
			err = errNoUsers
		}
		return !a.awaitingUsers.Load() || err != nil
	})
	return errors.Join(waited, err)
}
