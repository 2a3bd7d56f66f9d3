package http

import (
	"bytes"
	"encoding/json"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
)

// maxUserBytes has room for the longest lists of the longest patterns.
const maxUserBytes = 128 << 10

// UserSettings is what a user is given. Without a password, the user keeps the one it has.
type UserSettings struct {
	Password string        `json:"password,omitempty"`
	Rights   access.Rights `json:"rights"`
}

func listUsers(c *call) error { return c.answer(c.caller.Users().List(c.ctx)) }

func removeUser(c *call) error { return c.done(c.caller.Users().Remove(c.ctx, c.name())) }

func setUser(c *call) error {
	body, err := c.body("user", maxUserBytes)
	if err != nil {
		return err
	}
	var settings UserSettings
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if !json.Valid(body) || decoder.Decode(&settings) != nil {
		// The decoder's own error could quote a part of the password.
		return refusal.New(refusal.BadRequest, `the user cannot be read; send JSON such as {"password": "...", "rights": {"publish": ["orders.>"]}}, `+
			"where the rights are publish, consume, read, acquire, view and admin")
	}
	user := admin.UserInfo{Name: c.name(), Rights: settings.Rights}
	return c.answer(user, c.caller.Users().Set(c.ctx, user, settings.Password))
}
