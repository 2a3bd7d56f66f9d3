package queue

import (
	"hash/crc32"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

// A sticky consumer keeps the keys that it is given. It owns them a group at a time, so
// nothing is remembered per key. We turned down rendezvous hashing, which remembers nothing
// at all, but moves keys away from a living consumer whenever another joins.
const groupCount = 4096

type group uint16

func groupOf(key Key) group { return group(crc32.ChecksumIEEE([]byte(key)) % groupCount) }

// ownerOf returns the only consumer that may have a key's messages, or nil if any may.
func (r *roster) ownerOf(key Key) *Consumer {
	if len(r.groups) == 0 || key == "" || r.exclusive != nil {
		return nil
	}
	return r.groups[groupOf(key)]
}

func (r *roster) setOwner(g group, c *Consumer) {
	if r.groups == nil {
		r.groups = map[group]*Consumer{}
	}
	r.groups[g] = c
}

// stick gives a key's group to c, unless it has an owner.
func (r *roster) stick(c *Consumer, key Key) {
	if g := groupOf(key); r.groups[g] == nil {
		c.groups = append(c.groups, g)
		r.setOwner(g, c)
	}
}

// regroup has selective consumers look again at what they were denied, as another's or as paused.
func (r *roster) regroup(env *Env) {
	env.Spend(len(r.selective))
	for _, c := range r.selective {
		env.Prompt(c, true)
	}
}

// parking is the keys that left the rotation because their owner had no room, so that they
// hold up no other consumer.
type parking struct {
	owner ConsumerID
	keys  list[Key, *Key]
}

func (p *parking) Code(c *codec.Coder) {
	p.owner.Code(c)
	p.keys.Code(c)
}

func (b *Backlog) parkingOf(owner ConsumerID) int {
	return slices.IndexFunc(b.parkings, func(p parking) bool { return p.owner == owner })
}

func (b *Backlog) park(env *Env, h head, owner ConsumerID) {
	at := b.parkingOf(owner)
	if at < 0 {
		at, b.parkings = len(b.parkings), append(b.parkings, parking{owner: owner})
	}
	h.lane.parkedWith = &owner
	b.parkings[at].keys.push(env.Host, env.KeyPages, h.key)
}

// unpark returns an owner's first key to the rotation, at its head if urgent. It reports
// false if there was none.
func (b *Backlog) unpark(env *Env, owner ConsumerID, urgent bool) bool {
	at := b.parkingOf(owner)
	if at < 0 {
		return false
	}
	key := b.parkings[at].keys.pop(env.KeyPages)
	if b.parkings[at].keys.empty() {
		b.parkings = slices.Delete(b.parkings, at, at+1)
	}
	lane := b.lane(env, key)
	lane.parkedWith = nil
	for i := range lane.fifos {
		if f := lane.fifos[i]; urgent && !f.refs.empty() && !f.rotating && !lane.waits() {
			f.rotating = true
			b.rotations[f.priority].pushFront(key)
		}
	}
	b.settleLane(env, key, lane)
	return true
}

// serveParked gives an owner's new room to its parked keys first, as they have had their
// turn, and frees the keys of an owner that is gone.
func (q *Queue) serveParked(env *Env) {
	b := q.backlog
	for _, p := range slices.Clone(b.parkings) {
		switch owner := q.roster.all[p.owner]; {
		case owner == nil || q.roster.exclusive != nil:
			for env.Step() && b.unpark(env, p.owner, false) {
			}
		case !owner.Selective:
			for q.mayServe(owner) && env.Step() && b.unpark(env, p.owner, true) {
				if !q.dispatchOne(env) && !b.idle() {
					return
				}
			}
		}
	}
}

// idle reports whether no key is waiting for its turn.
func (b *Backlog) idle() bool {
	return !slices.ContainsFunc(b.rotations[:], func(rotation list[Key, *Key]) bool { return !rotation.empty() })
}
