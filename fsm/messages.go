package fsm

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// maxFallbacks bounds the dead-letter queues that messages name themselves. Few names are ever used,
// so the root lists them and a reference holds only a position in that list, counted from 1.
const maxFallbacks = math.MaxUint8

// messages is what is kept once for a message, however many queues hold it.
type messages struct {
	bodies *store.Bodies
	shares *store.Table[uint64, shares, *shares]
	dedups *store.Table[dedupID, dedup, *dedup]
	root   *root
	chores chores
}

func openMessages(s *store.Store, root *root, chores chores) *messages {
	return &messages{
		bodies: store.NewBodies(s, root.nextMessage),
		shares: store.Paged[uint64, shares](s, store.Shares, binary.BigEndian.AppendUint64),
		dedups: store.Paged[dedupID, dedup](s, store.DedupIDs, appendDedupID).Metered(root.usage.MetadataMeter(account.DedupMetadata), weighDedup),
		root:   root,
		chores: chores,
	}
}

// shares counts the references to a message that went to several subscriptions: the live ones, and those of histories.
type shares struct {
	count, kept int
	// expiredInto has hashes of the last queues to which copies went as they expired, the latest first.
	expiredInto [4]uint64
}

func (s *shares) Code(c *codec.Coder) {
	codec.Int(c, &s.count)
	codec.Added(c, codec.Stepwise, &s.kept, codec.Int)
	for i := range s.expiredInto {
		codec.Added(c, codec.Stepwise, &s.expiredInto[i], codec.Int)
	}
}

// add stores and charges a message that so many queues are to hold.
func (ms *messages) add(msg *Message, holders int) queue.Ref {
	now, stepwise, key := ms.root.now(), ms.root.level >= codec.Stepwise, ""
	if stepwise {
		key = msg.Key
	}
	ref := queue.Ref{ID: ms.bodies.Add(msg.level, key, msg.tail), Size: msg.Size, Priority: uint8(msg.Priority), Published: now}
	if msg.TTL > 0 {
		ref.Expires = now.Add(msg.TTL)
	}
	if stepwise {
		ref.Surplus, ref.Grouping, ref.Account = msg.surplus(), msg.Grouping, queue.Key(msg.Account)
		ref.Note = msg.Death.Note()
	}
	if stepwise && msg.DedupID != "" && !msg.Topic && holders == 1 {
		ref.Flags |= queue.Deduplicated
	}
	if msg.NonPersistent {
		ref.Flags |= queue.NonPersistent
	}
	if msg.DeadLetter != "" {
		ref.Fallback = ms.fallbackNumber(msg.DeadLetter)
	}
	if holders > 1 {
		ref.Flags |= queue.Shared
		ms.shares.Insert(ref.ID, &shares{count: holders})
	}
	ms.root.usage.MeterOf(&ref).Add(ref.Size)
	return ref
}

// skip uses up an id for a message that is not stored.
func (ms *messages) skip() { ms.bodies.Add(codec.Original, "", nil) }

// holders counts the references to a message, for one that is live or else kept.
func (ms *messages) holders(ref *queue.Ref, kept bool) shares {
	if ref.Is(queue.Shared) {
		if s := ms.shares.Peek(ref.ID); s != nil {
			return *s
		}
	}
	if kept {
		return shares{kept: 1}
	}
	return shares{count: 1}
}

// free drops so many live references.
func (ms *messages) free(ref queue.Ref, references int) {
	ms.reshare(&ref, shares{count: references}, shares{})
}

// keep turns a live reference into a history's, revive turns it back, and forget drops it.
func (ms *messages) keep(ref queue.Ref)   { ms.reshare(&ref, shares{count: 1}, shares{kept: 1}) }
func (ms *messages) revive(ref queue.Ref) { ms.reshare(&ref, shares{kept: 1}, shares{count: 1}) }
func (ms *messages) forget(ref queue.Ref) { ms.reshare(&ref, shares{kept: 1}, shares{}) }

// reshare exchanges some of a message's references for others, and deletes it with the last.
func (ms *messages) reshare(ref *queue.Ref, dropped, added shares) {
	before, after := dropped, added
	if ref.Is(queue.Shared) {
		s := ms.shares.Edit(ref.ID)
		before, after = *s, shares{count: s.count - dropped.count + added.count, kept: s.kept - dropped.kept + added.kept}
		if s.count, s.kept = after.count, after.kept; after == (shares{}) {
			ms.shares.Delete(ref.ID)
		}
	}
	if ms.meterOf(ref, before).Sub(ref.Size); after == (shares{}) {
		ms.bodies.Delete(ref.ID)
	} else {
		ms.meterOf(ref, after).Add(ref.Size)
	}
}

// expireInto remembers only a few queues for each message, as subscriptions share one or else each has its own.
func (ms *messages) expireInto(ref *queue.Ref, to destination.Name) (repeated bool) {
	hash := fnv.New64a()
	hash.Write([]byte(to))
	recent := ms.shares.Edit(ref.ID).expiredInto[:]
	at := slices.Index(recent, hash.Sum64())
	if repeated = at >= 0; !repeated {
		at = len(recent) - 1
	}
	copy(recent[1:], recent[:at])
	recent[0] = hash.Sum64()
	return repeated
}

// meterOf is what a message with these references is charged to.
func (ms *messages) meterOf(ref *queue.Ref, s shares) *sat.Size {
	if s.count == 0 {
		return ms.root.usage.History()
	}
	return ms.root.usage.MeterOf(ref)
}

func (ms *messages) checkFallbacks(messages []Message) *refusal.Error {
	var fresh []destination.Name
	for i := range messages {
		name := messages[i].DeadLetter
		if name == "" || slices.Contains(ms.root.fallbacks, name) || slices.Contains(fresh, name) {
			continue
		}
		if fresh = append(fresh, name); len(ms.root.fallbacks)+len(fresh) > maxFallbacks {
			return refusal.New(refusal.TooLarge, "messages have named %d different dead-letter queues, which is the limit, and %q is another; "+
				"name it in the queue's policy instead", maxFallbacks, name)
		}
	}
	return nil
}

func (ms *messages) fallbackNumber(name destination.Name) uint8 {
	if !slices.Contains(ms.root.fallbacks, name) {
		ms.root.fallbacks = append(ms.root.fallbacks, name)
	}
	return uint8(slices.Index(ms.root.fallbacks, name) + 1)
}
