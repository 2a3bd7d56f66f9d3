package fsm

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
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

// shares counts the references to a message that went to several subscriptions.
type shares struct{ count int }

func (s *shares) Code(c *codec.Coder) { codec.Int(c, &s.count) }

// add stores and charges a message that so many queues are to hold.
func (ms *messages) add(msg *Message, holders int) queue.Ref {
	now := ms.root.now()
	ref := queue.Ref{ID: ms.bodies.Add(msg.level, msg.tail), Size: msg.Size, Priority: uint8(msg.Priority), Published: now}
	if msg.TTL > 0 {
		ref.Expires = now.Add(msg.TTL)
	}
	if ms.root.level >= codec.Stepwise {
		ref.Surplus = msg.surplus()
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
func (ms *messages) skip() { ms.bodies.Add(codec.Original, nil) }

// holders counts the queues that hold a message.
func (ms *messages) holders(ref *queue.Ref) int {
	if ref.Is(queue.Shared) {
		if s := ms.shares.Peek(ref.ID); s != nil {
			return s.count
		}
	}
	return 1
}

// free drops so many references, and the message with the last.
func (ms *messages) free(ref queue.Ref, references int) {
	if ref.Is(queue.Shared) {
		s := ms.shares.Edit(ref.ID)
		if s.count -= references; s.count > 0 {
			return
		}
		ms.shares.Delete(ref.ID)
	}
	ms.root.usage.MeterOf(&ref).Sub(ref.Size)
	ms.bodies.Delete(ref.ID)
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
