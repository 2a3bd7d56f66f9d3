package queue

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

// Note says where a moved message came from, and why.
type Note struct {
	Origin   destination.Name
	Failures int32
	// Dead tells a dead letter from a message that awaits a retry.
	Dead bool
	why  why
}

// Code lists the stored fields.
func (n *Note) Code(c *codec.Coder) {
	codec.String(c, &n.Origin)
	codec.String(c, &n.why.reason)
	codec.Int(c, &n.Failures)
	codec.Bool(c, &n.Dead)
	codec.Added(c, codec.NoWording, &n.why.cause, func(c *codec.Coder, v *cause) { codec.Enum(c, v, consumerDied) })
}

// Reason says in words why the message was moved.
func (n *Note) Reason() string { return cmp.Or(n.why.reason, causeWords[n.why.cause]) }

// why is a consumer's own words, or else a cause that the queue found.
type why struct {
	reason string
	cause  cause
}

type cause uint8

const (
	expired cause = iota + 1
	consumerDied
)

var causeWords = [...]string{expired: "expired", consumerDied: "its consumer died while holding nothing else"}

func newNote(env *Env, origin destination.Name, ref *Ref, w why) *Note {
	note := &Note{Origin: origin, Failures: ref.Failures, why: w}
	if env.Level < codec.NoWording {
		note.why = why{reason: note.Reason()}
	}
	return note
}
