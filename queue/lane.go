package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

// LaneID names the lane of one key in one backlog.
type LaneID struct {
	Backlog uint64
	Key     Key
}

// Lane holds the ready messages of one key. It is stored only while it holds something or
// waits for something.
type Lane struct {
	files []file
	// pausedUntil is set by a handler that postponed the key, or by an ordered retry.
	pausedUntil int64
	// throttledUntil is set while a per-key quota or breaker has no room.
	throttledUntil int64
	// parkedWith is the key's owner, while the lane waits for that consumer to have room.
	parkedWith *ConsumerID
	// expiryAt is when a timer will next look for expired messages at the heads.
	expiryAt int64
}

// A file is the messages of one priority in a lane.
type file struct {
	priority uint8
	// rotating says that the lane's key is in that priority's rotation.
	rotating bool
	refs     list[Ref, *Ref]
}

// Code lists the stored fields.
func (l *Lane) Code(c *codec.Coder) {
	codec.Records(c, &l.files)
	codec.Int(c, &l.pausedUntil)
	codec.Int(c, &l.throttledUntil)
	codec.Optional(c, &l.parkedWith)
	codec.Int(c, &l.expiryAt)
}

func (f *file) Code(c *codec.Coder) {
	codec.Int(c, &f.priority)
	codec.Bool(c, &f.rotating)
	f.refs.Code(c)
}

// file returns the file for a priority, adding it if need be.
func (l *Lane) file(priority uint8) *file {
	if f := l.existingFile(priority); f != nil {
		return f
	}
	l.files = append(l.files, file{priority: priority})
	return &l.files[len(l.files)-1]
}

// existingFile works on a nil lane too.
func (l *Lane) existingFile(priority uint8) *file {
	for i := 0; l != nil && i < len(l.files); i++ {
		if l.files[i].priority == priority {
			return &l.files[i]
		}
	}
	return nil
}

func (l *Lane) waits() bool {
	return l.pausedUntil != 0 || l.throttledUntil != 0 || l.parkedWith != nil
}

// prune drops the files that are of no more use, and reports whether the lane is too.
func (l *Lane) prune() (unused bool) {
	l.files = slices.DeleteFunc(l.files, func(f file) bool { return f.refs.empty() && !f.rotating })
	return len(l.files) == 0 && !l.waits() && l.expiryAt == 0
}
