package fsm

import (
	"github.com/sluicemq/sluice/fsm/access"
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

// User returns a user, or nil.
func (m *Machine) User(name string) *User { return m.users.Peek(name) }

// Users returns them all, in the order of their names.
func (m *Machine) Users() []*User { return m.users.Select(everything) }

// HasUsers reports whether there is any.
func (m *Machine) HasUsers() bool {
	for range m.users.All() {
		return true
	}
	return false
}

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

func (cmd *SetUser) apply(m *Machine, from Address) { m.reply(from, m.setUser(cmd.User, cmd.IfFirst)) }

func (m *Machine) setUser(user User, ifFirst bool) *refusal.Error {
	others, otherAdmin := m.usersBesides(user.Name)
	switch old := m.User(user.Name); {
	case ifFirst && m.HasUsers():
		return nil
	case others >= maxUsers:
		return refusal.New(refusal.TooLarge, "the cluster has its limit of %d users; remove some", maxUsers)
	case !otherAdmin && !user.Rights.RunCluster():
		return lockout()
	case user.Hash == "" && old == nil:
		return refusal.New(refusal.BadRequest, "user %q is new, and so needs a password", user.Name)
	case user.Hash == "":
		user.Hash = old.Hash
	}
	m.users.Put(user.Name, &user)
	m.effects.UsersChanged = true
	return nil
}

// RemoveUser removes one.
type RemoveUser struct{ Name string }

func (*RemoveUser) kind() kind { return kindRemoveUser }

// Code lists the logged fields.
func (cmd *RemoveUser) Code(c *codec.Coder) { codec.String(c, &cmd.Name) }

func (cmd *RemoveUser) apply(m *Machine, from Address) {
	switch others, otherAdmin := m.usersBesides(cmd.Name); {
	case m.User(cmd.Name) == nil:
		m.reply(from, refusal.New(refusal.NotFound, "there is no user %q; `sluice user list` shows those there are", cmd.Name))
	case others > 0 && !otherAdmin:
		m.reply(from, lockout())
	default:
		m.users.Delete(cmd.Name)
		m.effects.UsersChanged = true
		m.reply(from, nil)
	}
}

func (m *Machine) usersBesides(name string) (count int, anyRunsCluster bool) {
	for user := range m.users.All() {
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
