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
	// moved is a number from NewID, given out as it left its Origin.
	moved uint64
}

// Code lists the stored fields.
func (n *Note) Code(c *codec.Coder) {
	codec.String(c, &n.Origin)
	codec.String(c, &n.why.reason)
	codec.Int(c, &n.Failures)
	codec.Bool(c, &n.Dead)
	codec.Added(c, codec.NoWording, &n.why.cause, func(c *codec.Coder, v *cause) { codec.Enum(c, v, consumerDied) })
	codec.Added(c, codec.Stepwise, &n.moved, codec.Int)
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

// RetryOrigin is the queue that a retry came from. It is empty for any other message, a dead letter too.
func (r *Ref) RetryOrigin() destination.Name {
	if r.IsDead() {
		return ""
	}
	return r.Origin()
}

// MovedAfter reports whether it left its Origin later than a number from NewID was given out.
func (r *Ref) MovedAfter(id uint64) bool { return r.Note != nil && r.Note.moved > id }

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
		return &Note{Origin: n.Origin, Failures: n.Failures, why: w, moved: n.moved}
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
	if env.Stepwise() {
		note.moved = env.NewID()
	}
	return note
}
