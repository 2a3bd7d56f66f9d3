package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/sat"
)

// Priorities is how many there are; higher ones go first.
const Priorities = 10

// Key groups messages into a lane. The empty key is a lane like any other.
type Key string

// Code lists the stored fields.
func (k *Key) Code(c *codec.Coder) { codec.String(c, k) }

// Ref is one queue's hold on a message.
type Ref struct {
	ID uint64
	// Place orders a queue's messages, so that a released one finds its way back.
	Place     uint64
	Size      sat.Size
	Published sat.Time
	Expires   sat.Time // zero: never
	// Due is when it began to wait for a consumer, if that was not as it was published.
	Due sat.Time
	// Note is set after a failure, and in a retry or dead-letter queue. It is replaced, never changed.
	Note *Note
	// Account, if set, is what quotas and breakers charge in place of its key; see holdup.go.
	Account Key
	// Failures counts the attempts that failed.
	Failures int32
	// Priority is the one that it waits at. Where that is not its own, unranked is its own plus 1.
	Priority, unranked uint8
	Flags              Flags
	// Strikes counts the consumers that died while holding it among others.
	Strikes uint8
	// Fallback is the host's number for the message's own dead-letter queue, or 0.
	Fallback uint8
	// Replays counts the times that it was brought back after an ack. It wraps to 1.
	Replays uint8
	// Grouping says whether its key ties it to a sticky consumer.
	Grouping message.Grouping
	// Surplus is what the message takes on disk beyond what its Size allows for, as for a long name.
	Surplus uint16
	// alarm is the order of its own timer for its expiry, if it has one. Only a ready message may.
	alarm uint64
}

// Flags are a reference's yes-or-no facts.
type Flags uint8

// The flags.
const (
	NonPersistent Flags = 1 << iota
	// Shared says that other subscriptions may hold the same message.
	Shared
	// Redelivered says that a consumer may have started it before.
	Redelivered
	// hasFallback is set only in the stored form, where it says that a Fallback follows.
	hasFallback
	// Deduplicated says that it was published to a queue with a dedup id.
	Deduplicated
	// hasDue is as hasFallback, for Due and Replays.
	hasDue
)

// Is reports whether the reference has the flag.
func (r *Ref) Is(flag Flags) bool { return r.Flags&flag != 0 }

// OwnPriority is the one that it was published with.
func (r *Ref) OwnPriority() uint8 {
	if r.unranked != 0 {
		return r.unranked - 1
	}
	return r.Priority
}

// rank has it wait at its own priority or, in a queue that has none, at the default.
func (r *Ref) rank(priorities bool) {
	own := r.OwnPriority()
	if r.Priority, r.unranked = own, 0; !priorities && own != message.DefaultPriority {
		r.Priority, r.unranked = message.DefaultPriority, own+1
	}
}

func (r *Ref) expired(now sat.Time) bool { return r.Expires.DueBy(now) }

// Code lists the stored fields.
func (r *Ref) Code(c *codec.Coder) {
	codec.Int(c, &r.ID)
	codec.Int(c, &r.Place)
	r.Size.Code(c)
	r.Published.Code(c)
	r.Expires.Code(c)
	codec.Optional(c, &r.Note)
	codec.Int(c, &r.Failures)
	codec.Int(c, &r.Priority)
	flags := r.Flags
	if r.Fallback != 0 {
		flags |= hasFallback
	}
	if !r.Due.IsZero() {
		flags |= hasDue
		c.Require(codec.Stepwise)
	}
	codec.Int(c, &flags)
	r.Flags = flags &^ (hasFallback | hasDue)
	codec.Int(c, &r.Strikes)
	if flags&hasFallback != 0 {
		codec.Int(c, &r.Fallback)
	}
	if flags&hasDue != 0 {
		r.Due.Code(c)
		codec.Int(c, &r.Replays)
	}
	codec.Added(c, codec.Stepwise, &r.Surplus, codec.Int)
	codec.Added(c, codec.Stepwise, &r.alarm, codec.Int)
	codec.Added(c, codec.Stepwise, &r.unranked, codec.Int)
	codec.Added(c, codec.Stepwise, &r.Grouping, codec.Int)
	codec.AddedRecord(c, codec.Stepwise, &r.Account)
}
