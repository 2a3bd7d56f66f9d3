package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// A selective consumer's filter stays on its node, which reads the messages in its own replica
// and logs the spots of those that match. These picks hold nothing back: the consumer takes turns
// with the others, and in its turn gets the first that is still there.

// lookWait is the longest that messages are kept from others while the node of a selective
// consumer, whose turn it is, looks at them. With no such wait the others would take every
// message in the entry that publishes it.
const lookWait = 200 * time.Millisecond

// Spot is where a ready message lies.
type Spot struct {
	Key      Key
	Priority uint8
	Place    uint64
}

// Code lists the stored fields.
func (s *Spot) Code(c *codec.Coder) {
	s.Key.Code(c)
	codec.Int(c, &s.Priority)
	codec.Int(c, &s.Place)
}

func compareSpots(a, b Spot) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Place, b.Place))
}

func (c *Consumer) addPick(spot Spot) {
	if at, found := slices.BinarySearchFunc(c.picks, spot, compareSpots); !found {
		c.picks = slices.Insert(c.picks, at, spot)
	}
}

// Pick adds to what a selective consumer wants. It has had its chance at every place up to looked.
func (q *Queue) Pick(c *Consumer, spots []Spot, looked uint64) {
	for _, spot := range spots {
		c.addPick(spot)
	}
	c.looked = looked
	if !q.awaits(c.ID) {
		return
	}
	q.offered, q.awaitedUntil = looked, sat.Time{}
	if len(spots) == 0 { // it passes, so another is awaited next time
		q.lastServed++
		c.served = q.lastServed
	}
}

// awaits reports whether messages are being kept from others until the consumer's node has looked.
func (q *Queue) awaits(id ConsumerID) bool { return !q.awaitedUntil.IsZero() && q.awaited == id }

// dispatchPicks serves the selective consumers, and the others when their turns come between.
func (q *Queue) dispatchPicks(env *Env) {
	if q.awaitedUntil.DueBy(env.Now) {
		q.offered, q.awaitedUntil = q.lastPlace, sat.Time{}
	}
	order := slices.DeleteFunc(slices.Clone(q.roster.selective), func(c *Consumer) bool { return !q.mayServe(c) })
	slices.SortFunc(order, compareServed)
	for othersMove := true; len(order) > 0 && env.Steps >= 0; {
		c := order[0]
		if other, ok := q.roster.willing.Min(); ok && othersMove && servedBefore(other, c) {
			othersMove = q.dispatchOne(env)
			continue
		}
		order = order[1:]
		if !q.servePick(env, c) {
			q.unserved = append(q.unserved, c)
		} else if q.mayServe(c) {
			at, _ := slices.BinarySearchFunc(order, c, compareServed)
			order = slices.Insert(order, at, c)
		}
	}
}

// servePick leases to c the first of its picks that the rules allow, if there is one.
func (q *Queue) servePick(env *Env, c *Consumer) bool {
	waiting := map[Key]bool{}
	for i := 0; i < len(c.picks); {
		spot := c.picks[i]
		if waiting[spot.Key] {
			i++
			continue
		}
		h, ref := q.backlog.locate(env, spot)
		switch gone := ref == nil || cmp.Or(q.roster.ownerOf(spot.Key, ref), c) != c || q.pausedKeys.has(spot.Key); {
		case gone || ref.expired(env.Now):
			if !env.Step() {
				return false
			}
			c.dropPick(env, i)
			if !gone {
				q.expire(env, h.key, q.backlog.remove(env, h, spot.Place))
			}
		case h.lane.paused.isSet(), h.lane.throttled.isSet(), q.leases.busy != nil && (q.leases.busy[h.key] > 0 || ref != h.ref()):
			waiting[spot.Key] = true
		case !q.accepts(env.Now, c, ref), !c.idle() && q.meteredByOrigin(env, ref), q.waitsForLook(env, ref), !env.Step():
			return false
		default:
			permits, admission := q.admit(env, h, ref)
			if admission == admitted {
				c.dropPick(env, i)
				q.lease(env, c, Lease{Key: h.key, Ref: q.backlog.remove(env, h, spot.Place), Permits: permits})
			}
			if admission != keyWaits {
				return admission != queueWaits
			}
		}
	}
	return false
}

func (c *Consumer) dropPick(env *Env, i int) {
	// Shift the earlier ones, which are few.
	copy(c.picks[1:], c.picks[:i])
	c.picks = c.picks[1:]
	env.Prompt(c, false)
}

// locate returns the message at a spot, or nil, with its lane and FIFO.
func (b *Backlog) locate(env *Env, spot Spot) (head, *Ref) {
	h := head{key: spot.Key, lane: env.Lanes.Edit(LaneID{b.id, spot.Key})}
	if h.fifo = h.lane.existingFIFO(spot.Priority); h.fifo == nil {
		return h, nil
	}
	return h, h.fifo.find(env, spot.Place)
}

// waitsForLook reports whether ref is to be kept for a selective consumer that was passed over
// and has not seen it. A message waits for one such consumer, however many there are.
func (q *Queue) waitsForLook(env *Env, ref *Ref) bool {
	if len(q.unserved) == 0 || ref.Place <= q.offered {
		return false
	}
	if q.awaitedUntil.IsZero() {
		at := slices.IndexFunc(q.unserved, func(c *Consumer) bool { return c.looked < ref.Place })
		if at < 0 {
			return false
		}
		q.awaited, q.awaitedUntil = q.unserved[at].ID, env.Now.Add(lookWait)
		env.Prompt(q.unserved[at], false)
	}
	q.retryAt = sat.Earliest(q.retryAt, q.awaitedUntil)
	return true
}

// announce tells the nodes of selective consumers that a message has become ready.
func (q *Queue) announce(env *Env, key Key, ref *Ref) {
	if len(q.roster.selective) > 0 {
		env.Announce(q, key, *ref)
	}
}
