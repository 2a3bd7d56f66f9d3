package queue

import (
	"hash/crc32"
	"hash/fnv"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/message"
)

// A sticky consumer keeps the groups that it is given. A queue knows maxOpenGroups of them one by one, and any
// of those can be ended. Beyond that they are owned a bucket at a time, until the consumer leaves, so that what is
// remembered has a bound. We turned down rendezvous hashing, which remembers nothing at all, but moves keys away
// from a living consumer whenever another joins.
const maxOpenGroups, bucketCount = 4096, 4096

type (
	group  uint64
	bucket uint16
)

func (g *group) Code(c *codec.Coder) { codec.Int(c, g) }

func groupOf(key Key) group {
	hash := fnv.New64a()
	hash.Write([]byte(key))
	return group(hash.Sum64())
}

func bucketOf(key Key) bucket { return bucket(crc32.ChecksumIEEE([]byte(key)) % bucketCount) }

// owners says whose each group is.
type owners struct {
	byGroup  map[group]*Consumer
	byBucket map[bucket]*Consumer
}

func (o *owners) empty() bool { return len(o.byGroup)+len(o.byBucket) == 0 }

func (o *owners) of(key Key) *Consumer {
	if c := o.byGroup[groupOf(key)]; c != nil {
		return c
	}
	return o.byBucket[bucketOf(key)]
}

func setOwner[K comparable](owners *map[K]*Consumer, owned K, c *Consumer) {
	if *owners == nil {
		*owners = map[K]*Consumer{}
	}
	(*owners)[owned] = c
}

func (o *owners) add(c *Consumer) {
	for _, g := range c.groups {
		setOwner(&o.byGroup, g, c)
	}
	for _, b := range c.buckets {
		setOwner(&o.byBucket, b, c)
	}
}

// remove reports whether c owned anything.
func (o *owners) remove(c *Consumer) bool {
	for _, g := range c.groups {
		delete(o.byGroup, g)
	}
	for _, b := range c.buckets {
		delete(o.byBucket, b)
	}
	return len(c.groups)+len(c.buckets) > 0
}

// InGroup reports whether the message, which has this key, belongs to a group.
func (r *Ref) InGroup(key Key) bool { return key != "" && r.Grouping != message.Ungrouped }

// ownerOf returns the only consumer that may have a message, or nil if any may.
func (r *roster) ownerOf(key Key, ref *Ref) *Consumer {
	if r.owners.empty() || !ref.InGroup(key) || r.exclusive != nil {
		return nil
	}
	return r.owners.of(key)
}

// stick gives a leased message's group to c if it has no owner, or else ends it if the message says so.
func (q *Queue) stick(env *Env, c *Consumer, lease *Lease) {
	o, key := &q.roster.owners, lease.Key
	switch {
	case o.of(key) != nil:
		if lease.Ref.Grouping == message.EndsGroup {
			q.endGroup(env, c, key)
		}
	case env.Stepwise() && len(o.byGroup) < maxOpenGroups:
		c.groups = append(c.groups, groupOf(key))
		setOwner(&o.byGroup, groupOf(key), c)
	default:
		c.buckets = append(c.buckets, bucketOf(key))
		setOwner(&o.byBucket, bucketOf(key), c)
	}
}

func (q *Queue) endGroup(env *Env, c *Consumer, key Key) {
	at := slices.Index(c.groups, groupOf(key))
	if at < 0 {
		return
	}
	delete(q.roster.owners.byGroup, c.groups[at])
	if c.groups = slices.Delete(c.groups, at, at+1); len(q.roster.selective) == 0 {
		return
	}
	if lane := env.Lanes.Peek(LaneID{q.backlog.id, key}); lane != nil && slices.ContainsFunc(lane.fifos, func(f *fifo) bool { return !f.refs.empty() }) {
		q.roster.regroup(env)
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
