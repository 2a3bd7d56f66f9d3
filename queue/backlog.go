package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// Backlog is the messages of a queue that are not leased. A purge swaps it for an empty one
// and discards it a little at a time.
type Backlog struct {
	id             uint64
	ready, delayed int64
	bytes          sat.Size
	// rotations holds, for each priority, the keys whose turn is coming. A key that turns
	// out to have nothing to offer is dropped when it reaches the head.
	rotations [Priorities]list[Key, *Key]
	// priorities has a bit for each that was ever used.
	priorities uint16
	parkings   []parking
	holdups    []holdup
	timers     Schedule[Timer]
	// throttles are apart from the other timers, so that a change of policy can make them
	// all due at once by moving them to overdue.
	throttles Schedule[Timer]
	overdue   []Schedule[Timer]
	// unwoken is the key from which wakeLanes goes on.
	unwoken Key
	// located counts the delayed messages that have a locator.
	located int64
	// expiring says that it has had a ready message with a time to live.
	expiring bool
}

// Code lists the stored fields.
func (b *Backlog) Code(c *codec.Coder) {
	codec.Int(c, &b.id)
	codec.Int(c, &b.ready)
	codec.Int(c, &b.delayed)
	b.bytes.Code(c)
	for i := range b.rotations {
		b.rotations[i].Code(c)
	}
	codec.Int(c, &b.priorities)
	codec.Records(c, &b.parkings)
	b.timers.Code(c)
	b.throttles.Code(c)
	codec.Records(c, &b.overdue)
	codec.AddedRecord(c, codec.Stepwise, &b.unwoken)
	codec.Added(c, codec.Stepwise, &b.located, codec.Int)
	codec.Added(c, codec.Stepwise, &b.expiring, codec.Bool)
	codec.AddedRecords(c, codec.Stepwise, &b.holdups)
}

// lane returns a key's lane for changing. The caller ends with settleLane.
func (b *Backlog) lane(env *Env, key Key) *Lane {
	id := LaneID{b.id, key}
	lane := env.Lanes.Edit(id)
	if lane == nil {
		lane = new(Lane)
		env.Lanes.Put(id, lane)
	}
	for _, f := range lane.fifos {
		if len(f.refs.front) > maxStretch { // it grew below the level Stepwise
			f.split(env, stretch{refs: &f.refs.front})
		}
	}
	return lane
}

// settleLane restores what must hold for a lane after a change: it is in the rotation if
// it has something to offer, its heads' expiry is watched, and it is stored only if needed.
func (b *Backlog) settleLane(env *Env, key Key, lane *Lane) {
	for i := range lane.fifos {
		if f := lane.fifos[i]; !f.refs.empty() && !f.rotating && !lane.waits() {
			f.rotating = true
			b.rotations[f.priority].push(env.Host, env.KeyPages, key)
		}
	}
	b.watchLane(env, key, lane)
}

// watchLane is settleLane for a lane that is to stay out of any rotation it has left.
func (b *Backlog) watchLane(env *Env, key Key, lane *Lane) {
	var expiry sat.Time
	for _, f := range lane.fifos {
		if !f.refs.empty() {
			expiry = sat.Earliest(expiry, f.refs.head().Expires)
		}
	}
	// A timer that is too early does no harm while any head can expire, and is cheaper left than moved.
	if !expiry.IsZero() || !env.Stepwise() {
		expiry = sat.Earliest(expiry, lane.expiry.due)
	}
	if expiry != lane.expiry.due {
		b.setAlarm(env, key, lane, expireHeads, expiry)
	}
	if lane.prune() {
		env.Lanes.Delete(LaneID{b.id, key})
	}
}

// wake lets a key back into the rotation.
func (b *Backlog) wake(env *Env, key Key) { b.settleLane(env, key, b.lane(env, key)) }

// append adds a message at the end of its lane.
func (b *Backlog) append(env *Env, key Key, ref Ref) {
	h := b.count(env, key, &ref)
	if !ref.Expires.IsZero() && !h.fifo.refs.empty() && env.Stepwise() && h.fifo.outlives(env, &ref) {
		b.watchExpiry(env, key, &ref)
	}
	h.fifo.refs.push(env.Host, env.RefPages, ref)
	if id, displaced := b.readyLocator(env, key, &ref); displaced {
		env.Locators.Insert(id, &Locator{priority: ref.Priority})
	}
	b.settleLane(env, key, h.lane)
}

// restore returns a leased message to its place.
func (b *Backlog) restore(env *Env, key Key, ref Ref) {
	h := b.count(env, key, &ref)
	s := h.fifo.stretchOf(ref.Place, env.RefPages.Edit)
	if b.expiring && !h.fifo.refs.empty() {
		b.watchAround(env, h, s, &ref)
	}
	h.fifo.restore(env, s, ref)
	if id, displaced := b.readyLocator(env, key, &ref); displaced {
		env.Locators.Put(id, &Locator{priority: ref.Priority})
	}
	b.settleLane(env, key, h.lane)
}

// count adds to the figures a message that is about to enter its lane.
func (b *Backlog) count(env *Env, key Key, ref *Ref) head {
	lane := b.lane(env, key)
	b.priorities |= 1 << ref.Priority
	b.expiring = b.expiring || !ref.Expires.IsZero() && env.Stepwise()
	b.ready++
	if b.bytes.Add(ref.Size); key != "" && env.tracks(ref.ID) {
		lane.bytes.Add(ref.Size)
	}
	return head{key, lane, lane.fifo(ref.Priority)}
}

// uncount ends all that stood for a message which has left its lane.
func (b *Backlog) uncount(env *Env, h head, ref *Ref) {
	b.ready--
	if b.bytes.Sub(ref.Size); h.key != "" && env.tracks(ref.ID) {
		h.lane.bytes.Sub(ref.Size)
	}
	if id, displaced := b.readyLocator(env, h.key, ref); displaced {
		env.Locators.Discard(id, new(Locator))
	}
	if ref.alarm != 0 {
		b.timers.Cancel(env.Timers, ref.Expires, ref.alarm, &Timer{kind: expireOne, key: h.key})
		ref.alarm = 0
	}
	if h.lane.pausedFor == ref.ID && h.lane.paused.due.After(env.Now) {
		b.setAlarm(env, h.key, h.lane, resume, env.Now)
	}
}

func (b *Backlog) pop(env *Env, h head) Ref {
	ref := h.fifo.refs.pop(env.RefPages)
	b.uncount(env, h, &ref)
	return ref
}

// head is the lane at the head of a rotation, and so the next message to go.
type head struct {
	key  Key
	lane *Lane
	fifo *fifo
}

func (h head) ref() *Ref { return h.fifo.refs.head() }

// In a rotation of more than warmPages, a lane has left memory by the time its turn comes. Reading it back
// takes as long as coldLaneSteps deliveries.
const warmPages, coldLaneSteps = 256, 24

// next finds whose turn it is, passing over the keys that are barred. It reports false if
// there is nobody, or no step left.
func (b *Backlog) next(env *Env, barred func(Key) bool) (head, bool) {
	for priority := Priorities - 1; priority >= 0; priority-- {
		for rotation := &b.rotations[priority]; !rotation.empty(); {
			if !env.Step() {
				return head{}, false
			}
			if rotation.pages() > warmPages && env.Stepwise() {
				env.Spend(coldLaneSteps)
			}
			h := head{key: *rotation.head()}
			h.lane = b.lane(env, h.key)
			h.fifo = h.lane.fifo(uint8(priority))
			if !h.fifo.refs.empty() && !h.lane.waits() && !barred(h.key) {
				return h, true
			}
			rotation.pop(env.KeyPages)
			h.fifo.rotating = false
			b.watchLane(env, h.key, h.lane)
		}
	}
	return head{}, false
}

// take removes the message whose turn it is and sends its lane to the back.
func (b *Backlog) take(env *Env, h head) Ref {
	ref := b.pop(env, h)
	switch rotation := &b.rotations[h.fifo.priority]; {
	case h.fifo.refs.empty():
		rotation.pop(env.KeyPages)
		h.fifo.rotating = false
	case !rotation.single():
		rotation.push(env.Host, env.KeyPages, rotation.pop(env.KeyPages))
	}
	b.watchLane(env, h.key, h.lane)
	return ref
}
