package fsm

import (
	"cmp"
	"strings"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

// maxUsers bounds those of a cluster, whose records stay in memory.
const maxUsers = 10_000

// User is somebody who may log in. A stored one is replaced, never changed.
type User struct {
	Name string
	// Hash is made by the proposing node, so that no password reaches the log.
	Hash   string
	Rights access.Rights
}

// Code lists the stored fields.
func (u *User) Code(c *codec.Coder) {
	codec.String(c, &u.Name)
	codec.String(c, &u.Hash)
	u.Rights.Code(c)
}

// users is all of them, by name.
type users struct {
	*store.Table[string, User, *User]
}

func openUsers(s *store.Store) users {
	return users{store.Resident(s, store.Users, store.AppendString, func(u *User) string { return u.Name }).Ordered(cmp.Compare[string]).Summed()}
}

func (us users) any() bool { return us.Len() > 0 }

// SetUser adds or replaces a user. With no Hash, the user keeps the one it has.
type SetUser struct {
	User
	// IfFirst makes it do nothing in a cluster that has users.
	IfFirst bool
}

func (*SetUser) kind() kind { return kindSetUser }

// Code lists the logged fields.
func (cmd *SetUser) Code(c *codec.Coder) {
	cmd.User.Code(c)
	codec.Bool(c, &cmd.IfFirst)
}

func (cmd *SetUser) apply(m *Machine, from Address) {
	var refused *refusal.Error
	if !cmd.IfFirst || !m.users.any() {
		refused = m.users.set(cmd.User)
		m.effects.UsersChanged = m.effects.UsersChanged || refused == nil
	}
	m.effects.reply(from, refused)
}

func (cmd *SetUser) act(*Answer) Act {
	act := Act{Verb: "set_user", Subject: OnUser, Target: cmd.Name, Values: []Value{{"password", "kept"}}}
	if cmd.Hash != "" {
		act.Values[0].Text = "set"
	}
	for right, patterns := range cmd.Rights.Granted() {
		act.Values = append(act.Values, Value{right.String(), strings.Join(patterns, ",")})
	}
	return act
}

func (us users) set(user User) *refusal.Error {
	others, otherAdmin := us.besides(user.Name)
	switch old := us.Peek(user.Name); {
	case others >= maxUsers:
		return refusal.New(refusal.TooLarge, "the cluster has its limit of %d users; remove some", maxUsers)
	case !otherAdmin && !user.Rights.RunCluster():
		return lockout()
	case user.Hash == "" && old == nil:
		return refusal.New(refusal.BadRequest, "user %q is new, and so needs a password", user.Name)
	case user.Hash == "":
		user.Hash = old.Hash
	}
	us.Put(user.Name, &user)
	return nil
}

// RemoveUser removes one.
type RemoveUser struct{ Name string }

func (*RemoveUser) kind() kind { return kindRemoveUser }

// Code lists the logged fields.
func (cmd *RemoveUser) Code(c *codec.Coder) { codec.String(c, &cmd.Name) }

func (cmd *RemoveUser) apply(m *Machine, from Address) {
	switch others, otherAdmin := m.users.besides(cmd.Name); {
	case m.users.Peek(cmd.Name) == nil:
		m.effects.reply(from, refusal.New(refusal.NotFound, "there is no user %q; `sluice user list` shows those there are", cmd.Name))
	case others > 0 && !otherAdmin:
		m.effects.reply(from, lockout())
	default:
		m.users.Delete(cmd.Name)
		m.effects.UsersChanged = true
		m.effects.reply(from, nil)
	}
}

func (cmd *RemoveUser) act(*Answer) Act {
	return Act{Verb: "remove_user", Subject: OnUser, Target: cmd.Name}
}

func (us users) besides(name string) (count int, anyRunsCluster bool) {
	for user := range us.All() {
		if user.Name != name {
			count++
			anyRunsCluster = anyRunsCluster || user.Rights.RunCluster()
		}
	}
	return count, anyRunsCluster
}

func lockout() *refusal.Error {
	return refusal.New(refusal.BadRequest, "that would leave users and nobody to manage them; first add one with `sluice user add NAME --admin '>'`")
}
