package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
)

// View is a queue for those who only read it. It is good until the queue next changes.
type View struct {
	q    *Queue
	env  *Env
	feed FeedMark
}

// View returns the queue's view.
func (q *Queue) View(env *Env) View { return View{q: q, env: env} }

// Expecting returns a view whose figures count what the queue's feed has for it.
func (v View) Expecting(end FeedMark) View { return View{v.q, v.env, end} }

// Stats is a copy of a queue's figures.
type Stats struct {
	Name                           destination.Name
	Kind                           Kind
	Paused                         bool
	Consumers                      int
	Ready, Delayed, Unacked, Bytes int64
	Counts                         Counts
	// Arriving counts those of the ready that a topic has yet to put in their lanes.
	Arriving int64
	// Kept counts the messages of its history.
	Kept int64
	fed  FeedMark
}

// Held counts the messages in any state.
func (s *Stats) Held() int64 { return s.Ready + s.Delayed + s.Unacked }

// Missed reports whether something that was asked of the view is only on disk, and must be fetched first.
func (v View) Missed() bool { return v.env.Missed() }

// Stats copies its figures.
func (v View) Stats() Stats {
	q := v.q
	stats := Stats{
		Name: q.Name, Kind: q.Kind, Paused: q.Paused, Consumers: len(q.roster.all),
		Ready: q.Ready(), Delayed: q.Delayed(), Unacked: q.Unacked(), Bytes: q.Bytes().Int64(), Counts: q.Counts, Kept: q.History.Len(), fed: q.Fed,
	}
	q.leases.anticipate(&stats, q.backlog.id)
	stats.Expect(v.feed)
	return stats
}

// Policy returns the settings in force, which must not be altered.
func (v View) Policy() *Policy { return &v.q.policy }

// Ready counts the messages in lanes.
func (v View) Ready() int64 { return v.q.Ready() }

// LastPlace is the place of the latest message to become ready.
func (v View) LastPlace() uint64 { return v.q.lastPlace }

// Interruptions is Queue.Interruptions.
func (v View) Interruptions() uint64 { return v.q.Interruptions }

// Waiting returns what last held up a delivery, unless one has gone through since.
func (v View) Waiting() (Wait, bool) {
	if v.q.Waiting == nil {
		return Wait{}, false
	}
	return *v.q.Waiting, true
}

// IsReady reports whether a message that was ready still is.
func (v View) IsReady(key Key, ref *Ref) bool {
	refs, _ := v.lane(key).existingFIFO(ref.Priority).read(v.env, ref.Place, ref.Place, 1)
	return len(refs) == 1 && refs[0].ID == ref.ID
}

// Returning counts the leases that have ended, and whose messages are on their way back.
func (v View) Returning() int64 { return v.q.Returning() }

// Consumers counts them.
func (v View) Consumers() int { return len(v.q.roster.all) }

// HasConsumer reports whether the consumer reads this queue.
func (v View) HasConsumer(id ConsumerID) bool { return v.q.roster.all[id] != nil }

// OnlySelective reports whether every consumer has a selector.
func (v View) OnlySelective() bool { return len(v.q.roster.selective) == len(v.q.roster.all) }

// HasExclusive reports whether one consumer has the queue to itself.
func (v View) HasExclusive() bool { return v.q.roster.exclusive != nil }

// HasIdleConsumer reports whether a consumer other than the given one, and of no lower priority, has a
// worker with nothing to do.
func (v View) HasIdleConsumer(other ConsumerID) (found bool) {
	given := v.q.roster.all[other]
	v.q.roster.willing.Ascend(func(c *Consumer) bool {
		found = c.ID != other && c.idle() && (given == nil || c.Priority >= given.Priority)
		return c.ID == other
	})
	return found
}

// Awaits reports whether messages are being kept from others until the node of a selective
// consumer has looked at them.
func (v View) Awaits(id ConsumerID) bool { return v.q.awaits(id) }

// PicksBefore counts the picks that one of its consumers would be given before one with this
// priority and place.
func (v View) PicksBefore(id ConsumerID, priority uint8, place uint64) int {
	at, _ := slices.BinarySearchFunc(v.q.roster.all[id].picks, Spot{Priority: priority, Place: place}, compareSpots)
	return at
}

// OldestLeases returns the oldest of each consumer's leases, no more than limit in all.
func (v View) OldestLeases(limit int) (held []Held) {
	consumers := v.q.roster.sorted()
	consumers = consumers[:min(len(consumers), limit)]
	for _, c := range consumers {
		left := limit / len(consumers)
		for lease := range c.Leases() {
			if left--; left < 0 {
				break
			}
			held = append(held, c.unacked(lease))
		}
	}
	return held
}

// LaneStats describes the messages of one key. Length counts the ready ones.
type LaneStats struct {
	Key    Key
	Length int64
	// Oldest is the oldest of the messages at the head of each priority.
	Oldest  Ref
	Delayed int64
	// Bytes is the size of the ready and the delayed.
	Bytes sat.Size
	// PutOffUntil is set while a handler or an ordered retry has the key wait, and ThrottledUntil while a quota
	// or a breaker of its own does.
	PutOffUntil, ThrottledUntil sat.Time
	// PutOffFor is the message whose next attempt it waits for, if it waits for one.
	PutOffFor uint64
	// Paused says that an operator has stopped it, Busy that an ordered queue awaits the end of one of its
	// leases, and Parked that the consumer which owns it has no room.
	Paused, Busy, Parked bool
}

// Keys lists the keys from the given one on, up to limit of them. Some may have no messages.
func (v View) Keys(from Key, limit int) []Key {
	return v.env.LaneKeys(LaneID{v.q.backlog.id, from}, limit)
}

// HasLane reports whether a key is known.
func (v View) HasLane(key Key) bool { return v.lane(key) != nil }

// Lane describes the lane of a key.
func (v View) Lane(key Key) LaneStats {
	stats, lane := LaneStats{Key: key, Paused: v.q.pausedKeys.has(key), Busy: v.q.leases.busy[key] > 0}, v.lane(key)
	if lane != nil {
		stats.Delayed, stats.Bytes = lane.delayed, lane.bytes
		stats.PutOffUntil, stats.ThrottledUntil, stats.Parked = lane.paused.due, sat.Latest(lane.throttled.due, v.heldUpUntil(lane)), lane.parkedWith != nil
		if lane.paused.isSet() {
			stats.PutOffFor = lane.pausedFor
		}
	}
	for i := 0; lane != nil && i < len(lane.fifos); i++ {
		refs := &lane.fifos[i].refs
		if !refs.empty() && (stats.Length == 0 || refs.head().OlderThan(&stats.Oldest)) {
			stats.Oldest = *refs.head()
		}
		stats.Length += int64(len(refs.front) + refs.paged + len(refs.back))
	}
	return stats
}

func (v View) lane(key Key) *Lane { return v.env.Lanes.Peek(LaneID{v.q.backlog.id, key}) }
