package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// A message is found by its id with no record of its own, as long as it goes straight to the end of its
// lane: its content has its key, and its place follows from its id. Only one that is delayed, has
// come back out of turn or is kept after its ack has a locator.

// placesPerID leaves room between the homes of two ids for the messages that come out of turn.
const placesPerID = 1 << 10

// home is the place that a message gets if it comes in the order of the ids. Ids stay below 2^53; a higher one has none.
func home(id uint64) uint64 {
	if id >= 1<<63/placesPerID {
		return 0
	}
	return id * placesPerID
}

// tracks reports whether a message can be found by its id, and counts towards its key.
func (e *Env) tracks(id uint64) bool { return e.FirstTracked != 0 && id >= e.FirstTracked }

// LocatorID is the key of a Locator. Those of one set and message key are in the order of their ids.
type LocatorID struct {
	// Set is the backlog for a ready message, and otherwise the schedule that has it.
	Set uint64
	Key Key
	ID  uint64
	// Order is the message's place, or its order in the schedule. It tells apart the copies of a topic's message.
	Order uint64
}

// Locator has the rest of a message's position: a ready one's priority, or another's time in its schedule.
type Locator struct {
	priority uint8
	time     sat.Time
}

// Code lists the stored fields.
func (l *Locator) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.Int(c, &l.priority)
	l.time.Code(c)
}

// Locators stores them.
type Locators interface {
	Table[LocatorID, Locator]
	// Discard is Delete for a record that is sure to be there.
	Discard(id LocatorID, like *Locator)
	// List is for readers. It lists ids from one up to another, some of which may have been deleted.
	List(from, to LocatorID, limit int) []LocatorID
}

func (b *Backlog) readyLocator(env *Env, key Key, ref *Ref) (id LocatorID, displaced bool) {
	return LocatorID{b.id, key, ref.ID, ref.Place}, env.tracks(ref.ID) && ref.Place != home(ref.ID)
}

func (b *Backlog) delayLocator(timer *Timer) LocatorID {
	return LocatorID{b.timers.id, timer.key, timer.ref.ID, timer.order}
}
