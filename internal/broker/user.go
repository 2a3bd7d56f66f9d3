package broker

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// firstUser is the name that Config.AdminPassword goes with.
	firstUser = "admin"
	// usersWait is how long a node that needs users waits for another to add the first.
	usersWait = 5 * time.Second
)

var (
	// A name has no colon, which would end it in HTTP's basic authentication.
	userName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,127}$`)

	errAwaitingUsers = refusal.NotNow("this node serves nobody until it has learnt of a user; retry shortly")
	errNoUsers       = errors.New("this cluster has no users, so off loopback anyone could read, publish and delete; " +
		"pass --admin-password-file to add the first, or --allow-anonymous if the network is trusted")
)

// UserInfo describes a user. Not even the hash of a password leaves the broker.
type UserInfo struct {
	Name   string        `json:"name"`
	Rights access.Rights `json:"rights"`
}

// Users lists them by name.
func (c *Caller) Users(ctx context.Context) ([]UserInfo, error) {
	infos := []UserInfo{}
	err := c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		if refused := p.need(access.Admin, access.Everything); refused != nil {
			return refused
		}
		for _, user := range m.Users() {
			infos = append(infos, UserInfo{Name: user.Name, Rights: user.Rights})
		}
		return nil
	})
	return infos, err
}

// SetUser adds or replaces a user. An empty password keeps the one that the user has.
func (c *Caller) SetUser(ctx context.Context, user UserInfo, password string) (err error) {
	if err := c.RequireAdmin(ctx); err != nil {
		return err
	}
	if err := checkUserName(user.Name); err != nil {
		return err
	}
	if err := user.Rights.Check(); err != nil {
		return refusal.Invalid(err)
	}
	command := &fsm.SetUser{User: fsm.User{Name: user.Name, Rights: user.Rights}}
	if password != "" {
		if command.Hash, err = c.broker.passwords.hash(ctx, password); err != nil {
			return err
		}
	}
	if _, err = c.command(ctx, command); err == nil {
		c.record("set a user", "user", user.Name)
	}
	return err
}

// RemoveUser removes a user, which ends that user's connections on every node.
func (c *Caller) RemoveUser(ctx context.Context, name string) (err error) {
	if err := c.RequireAdmin(ctx); err != nil {
		return err
	}
	if err := checkUserName(name); err != nil {
		return err
	}
	if _, err = c.command(ctx, &fsm.RemoveUser{Name: name}); err == nil {
		c.record("removed a user", "user", name)
	}
	return err
}

// record logs what an admin did, and who that was.
func (c *Caller) record(what, key, value string) {
	c.broker.logger.Info(what, key, value, "by", c.login.User, "remote", c.login.Remote)
}

func checkUserName(name string) error {
	if !userName.MatchString(name) {
		return refusal.New(refusal.BadRequest, "%.140q cannot name a user; use up to 128 letters, digits and . _ @ -, starting with a letter or a digit", name)
	}
	return nil
}

// AwaitUsers must be called once after Open. A node that needs users, or has an AdminPassword,
// is not ready until it returns nil. It adds the first user if that falls to this node, and
// fails if nobody does.
func (b *Broker) AwaitUsers(ctx context.Context) (err error) {
	if !b.config.awaitsUsers() {
		return nil
	}
	seed := &fsm.SetUser{User: fsm.User{Name: firstUser, Rights: access.All()}, IfFirst: true}
	if b.config.AdminPassword != "" {
		if seed.Hash, err = b.passwords.hash(ctx, b.config.AdminPassword); err != nil {
			return err
		}
	}
	// Only a node with an incarnation has caught up. A proposal ends with its incarnation.
	var owner uint64
	var since time.Time
	waited := b.await(ctx, func() bool {
		switch {
		case b.owner == 0:
		case b.machine.HasUsers():
			b.awaitingUsers = false
		case b.owner != owner:
			if owner, since = b.owner, time.Now(); seed.Hash != "" {
				b.propose(seed, nil)
			}
		case seed.Hash == "" && time.Since(since) > usersWait:
			err = errNoUsers
		}
		return !b.awaitingUsers || err != nil
	})
	return errors.Join(waited, err)
}

func (c *Config) awaitsUsers() bool { return c.needsUsers() || c.AdminPassword != "" }
