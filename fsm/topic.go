package fsm

import (
	"cmp"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

const (
	// subscriberBytes is what a non-durable subscriber may hold if no policy says.
	subscriberBytes = 32 << 20
	// subscriberShare keeps one stalled subscriber from filling a small store or temp.
	subscriberShare = 4
)

func (m *Machine) fanOut(targets []destination.Name, key queue.Key, ref queue.Ref, at int64) {
	m.store.Retain(len(targets) * refWeight)
	for _, name := range targets {
		q := m.queues.edit(name)
		q.Counts.Published++
		if q.Kind == queue.Subscriber && !m.makeRoom(q, &ref) {
			q.Counts.Dropped++
			m.messages.free(ref)
			continue
		}
		q.Add(&m.queues.env, key, ref, at)
	}
}

// makeRoom drops a slow subscriber's oldest unsent messages until ref fits, if it can.
func (m *Machine) makeRoom(q *queue.Queue, ref *queue.Ref) bool {
	limit := cmp.Or(q.Policy().MemoryLimit, q.Policy().StoreLimit, subscriberBytes)
	if shared := m.accounts.Meters.Read(account.UsageID(ref.Is(queue.NonPersistent))).Limit; shared > 0 {
		limit = min(limit, shared/subscriberShare)
	}
	for q.Bytes() > 0 && q.Bytes()+ref.Size > limit {
		_, oldest, ok := q.TakeNext(&m.queues.env)
		if !ok {
			return false
		}
		q.Counts.Dropped++
		m.messages.free(oldest)
	}
	return true
}
