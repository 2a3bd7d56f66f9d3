package queue

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

// Note says why a message last failed, and where it came from if that moved it.
type Note struct {
	// Origin is empty for a message that awaits a retry in its own queue.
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

// Reason says in words why the message failed or was moved.
func (n *Note) Reason() string { return cmp.Or(n.why.reason, causeWords[n.why.cause]) }

// Expired reports whether it is a dead letter because its time to live ended. Below the level NoWording
// that was kept as a word.
func (n *Note) Expired() bool { return n != nil && n.Dead && n.Reason() == causeWords[expired] }

// Origin is the queue that a retry or a dead letter was moved from. It is empty for any other message.
func (r *Ref) Origin() destination.Name {
	if r.Note == nil {
		return ""
	}
	return r.Note.Origin
}

// IsDead reports whether it is a dead letter.
func (r *Ref) IsDead() bool { return r.Note != nil && r.Note.Dead }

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

// because is the note with another reason. It works on a nil note too.
func (n *Note) because(w why) *Note {
	switch {
	case n != nil:
		return &Note{Origin: n.Origin, Failures: n.Failures, why: w}
	case w != why{}:
		return &Note{why: w}
	}
	return nil
}

func newNote(env *Env, origin destination.Name, ref *Ref, w why) *Note {
	note := &Note{Origin: origin, Failures: ref.Failures, why: w}
	if env.Level < codec.NoWording {
		note.why = why{reason: note.Reason()}
	}
	return note
}
