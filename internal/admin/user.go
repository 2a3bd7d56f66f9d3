package admin

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

// UserInfo describes a user. Not even the hash of a password leaves the node.
type UserInfo struct {
	Name   string        `json:"name"`
	Rights access.Rights `json:"rights"`
}

// List lists the users by name.
func (c Users) List(ctx context.Context) ([]UserInfo, error) {
	infos := []UserInfo{}
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		if refused := p.NeedOver(access.Admin, access.Everything); refused != nil {
			return refused
		}
		infos = infos[:0]
		for _, user := range state.Users() {
			infos = append(infos, UserInfo{Name: user.Name, Rights: user.Rights})
		}
		return nil
	})
	return infos, err
}

// Set adds or replaces a user. An empty password keeps the one that the user has.
func (c Users) Set(ctx context.Context, user UserInfo, password string) (err error) {
	if err := c.RequireAdmin(ctx); err != nil {
		return err
	}
	if err := access.CheckUserName(user.Name); err != nil {
		return refusal.Invalid(err)
	}
	if err := user.Rights.Check(); err != nil {
		return refusal.Invalid(err)
	}
	command := &fsm.SetUser{User: fsm.User{Name: user.Name, Rights: user.Rights}}
	if password != "" {
		if command.Hash, err = c.auth.Hash(ctx, password); err != nil {
			return err
		}
	}
	_, err = c.command(ctx, command)
	return err
}

// Remove removes a user, which ends that user's connections on every node.
func (c Users) Remove(ctx context.Context, name string) (err error) {
	if err := c.RequireAdmin(ctx); err != nil {
		return err
	}
	if err := access.CheckUserName(name); err != nil {
		return refusal.Invalid(err)
	}
	_, err = c.command(ctx, &fsm.RemoveUser{Name: name})
	return err
}
