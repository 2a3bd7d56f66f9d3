package fsm

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// SessionID names a session by its node's incarnation and that node's own number for it.
type SessionID struct{ Owner, Number uint64 }

// EphemeralKind is a kind of name that ends with its session.
type EphemeralKind uint8

// The kinds.
const (
	ClientID EphemeralKind = iota
	TemporaryQueue
	TemporaryTopic
)

// Ephemeral is a name that one session at a time can hold, and that ends with that session.
type Ephemeral struct {
	Kind EphemeralKind
	Name string
}

// Temporary is the Ephemeral of a temporary queue or topic.
func Temporary(d destination.Destination) Ephemeral {
	if d.Topic {
		return Ephemeral{TemporaryTopic, string(d.Name)}
	}
	return Ephemeral{TemporaryQueue, string(d.Name)}
}

// Destination is the inverse of Temporary.
func (e Ephemeral) Destination() destination.Destination {
	return destination.Destination{Name: destination.Name(e.Name), Topic: e.Kind == TemporaryTopic}
}

func codeEphemeral(c *codec.Coder, e *Ephemeral) {
	codec.Enum(c, &e.Kind, TemporaryTopic)
	codec.String(c, &e.Name)
}

// EphemeralChange is the coming or going of a temporary queue or topic.
type EphemeralChange struct {
	destination.Destination
	Gone bool
}

// Register gives a name to a session, and creates a temporary queue.
type Register struct {
	Session   uint64
	Ephemeral Ephemeral
	User      string
	// TakeOver evicts a session of the same user that holds it, with all else that it holds.
	TakeOver bool
}

func (*Register) kind() kind { return kindRegister }

// Code lists the logged fields.
func (r *Register) Code(c *codec.Coder) {
	codec.Int(c, &r.Session)
	codeEphemeral(c, &r.Ephemeral)
	codec.String(c, &r.User)
	codec.Bool(c, &r.TakeOver)
}

func (r *Register) apply(m *Machine, from Address) {
	session := SessionID{from.Owner, r.Session}
	switch held := m.ephemerals.of(r.Ephemeral); {
	case held == nil:
	case held.session == session:
		m.effects.reply(from, nil)
		return
	case r.TakeOver && held.user == r.User:
		m.effects.Evictions = append(m.effects.Evictions, held.session)
		m.endSession(held.session)
	default:
		m.effects.reply(from, inUse(r.Ephemeral))
		return
	}
	m.effects.reply(from, m.ephemerals.add(&registration{r.Ephemeral, session, r.User}))
}

// Unregister gives up one of a session's names or, if Ephemeral has none, all of them.
type Unregister struct {
	Session   uint64
	Ephemeral Ephemeral
}

func (*Unregister) kind() kind { return kindUnregister }

// Code lists the logged fields.
func (u *Unregister) Code(c *codec.Coder) {
	codec.Int(c, &u.Session)
	codeEphemeral(c, &u.Ephemeral)
}

func (u *Unregister) apply(m *Machine, from Address) {
	var refused *refusal.Error
	switch session, held := (SessionID{from.Owner, u.Session}), m.ephemerals.of(u.Ephemeral); {
	case u.Ephemeral.Name == "":
		m.endSession(session)
	case held == nil:
	case held.session == session:
		m.ephemerals.remove(held)
	default:
		refused = inUse(u.Ephemeral)
	}
	m.effects.reply(from, refused)
}

func inUse(e Ephemeral) *refusal.Error {
	if e.Kind == ClientID {
		return refusal.New(refusal.InUse, "the client id %q is held by another connection; close that one, or choose another id", e.Name)
	}
	return refusal.New(refusal.InUse, "the temporary destination %q belongs to another connection, and only that one can create or delete it", e.Name)
}
