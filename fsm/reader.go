package fsm

import (
	"cmp"
	"time"

	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/queue"
)

// Located is a message of a queue, with where its content is. It stays good whatever is applied next.
type Located struct {
	queue.Held
	body store.Body
}

// OnDisk reports whether reading the message takes a disk.
func (l *Located) OnDisk() bool { return l.body.OnDisk() }

// Reader reads located messages, beside Apply if need be. It is store.BodyReader with decoding.
type Reader struct {
	store.BodyReader
	coder codec.Coder
}

// Read fills in a blank d. It reports false if the message is gone, or its content is damaged.
func (r *Reader) Read(l *Located, d *message.Delivery) bool {
	level, key, data := r.BodyReader.Read(&l.body)
	if data == nil || r.coder.Decode(level, data, (*content)(&d.Message)) != nil {
		return false
	}
	ref := &l.Ref
	d.ID, d.Key, d.Priority, d.NonPersistent = ref.ID, cmp.Or(string(l.Key), key), int(ref.OwnPriority()), ref.Is(queue.NonPersistent)
	d.Published, d.Attempt, d.Redelivered = time.Unix(0, ref.Published.Nanos()), int(ref.Failures)+1, ref.Is(queue.Redelivered)
	if d.Replays, d.Grouping = int(ref.Replays), ref.Grouping; !ref.Expires.IsZero() {
		d.Expires = time.Unix(0, ref.Expires.Nanos())
	}
	if note := ref.Note; ref.Origin() != "" {
		d.Origin, d.Reason, d.Failures = note.Origin, note.Reason(), int(note.Failures)
	}
	return true
}
