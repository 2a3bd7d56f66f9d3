package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// LaneID names the lane of one key in one backlog.
type LaneID struct {
	Backlog uint64
	Key     Key
}

// Lane holds the ready messages of one key. It is stored only while it holds something or
// waits for something.
type Lane struct {
	fifos []*fifo
	// paused is set by a handler that postponed the key, or by an ordered retry.
	paused alarm
	// pausedFor is the message for whose next attempt it is paused, or 0 if the key itself was postponed.
	pausedFor uint64
	// throttled is set while a per-key quota or breaker has no room.
	throttled alarm
	// parkedWith is the key's owner, while the lane waits for that consumer to have room.
	parkedWith *ConsumerID
	// heldUp says that its key is in a holdup.
	heldUp bool
	// expiry is when a timer will next look for expired messages at the heads.
	expiry alarm
	// delayed counts the key's delayed messages, and bytes is the size of those and the ready ones. Both
	// leave out messages with no key, and those that are not tracked.
	delayed int64
	bytes   sat.Size
}

// A fifo is the messages of one priority in a lane.
type fifo struct {
	priority uint8
	// rotating says that the lane's key is in that priority's rotation.
	rotating bool
	refs     list[Ref, *Ref]
}

// Code lists the stored fields.
func (l *Lane) Code(c *codec.Coder) {
	codec.Slice(c, &l.fifos, func(c *codec.Coder, f **fifo) {
		if c.Reading() {
			*f = new(fifo)
		}
		(*f).Code(c)
	})
	l.paused.due.Code(c)
	l.throttled.due.Code(c)
	codec.Optional(c, &l.parkedWith)
	l.expiry.due.Code(c)
	for _, a := range [...]*alarm{&l.paused, &l.throttled, &l.expiry} {
		codec.Added(c, codec.Stepwise, &a.order, codec.Int)
	}
	codec.Added(c, codec.Stepwise, &l.delayed, codec.Int)
	codec.AddedRecord(c, codec.Stepwise, &l.bytes)
	codec.Added(c, codec.Stepwise, &l.pausedFor, codec.Int)
	codec.Added(c, codec.Stepwise, &l.heldUp, codec.Bool)
}

func (f *fifo) Code(c *codec.Coder) {
	codec.Int(c, &f.priority)
	codec.Bool(c, &f.rotating)
	f.refs.Code(c)
}

// fifo returns the FIFO for a priority, adding it if need be.
func (l *Lane) fifo(priority uint8) *fifo {
	if f := l.existingFIFO(priority); f != nil {
		return f
	}
	l.fifos = append(l.fifos, &fifo{priority: priority})
	return l.fifos[len(l.fifos)-1]
}

// existingFIFO works on a nil lane too.
func (l *Lane) existingFIFO(priority uint8) *fifo {
	for i := 0; l != nil && i < len(l.fifos); i++ {
		if l.fifos[i].priority == priority {
			return l.fifos[i]
		}
	}
	return nil
}

func (l *Lane) waits() bool {
	return l.paused.isSet() || l.throttled.isSet() || l.parkedWith != nil || l.heldUp
}

// prune drops the FIFOs that are of no more use, and reports whether the lane is too.
func (l *Lane) prune() (unused bool) {
	l.fifos = slices.DeleteFunc(l.fifos, func(f *fifo) bool { return f.refs.empty() && !f.rotating })
	return len(l.fifos) == 0 && l.delayed == 0 && !l.waits() && !l.expiry.isSet()
}
