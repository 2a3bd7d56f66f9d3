package fsm

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/queue"
)

const (
	// maxRoutes bounds the cache of routes, which starts afresh when it is full.
	maxRoutes = 4096
	// subscriberBytes is what a non-durable subscriber may hold if no policy says.
	subscriberBytes = 32 << 20
	// subscriberShare keeps one stalled subscriber from filling a small store or temp.
	subscriberShare = 4
)

type routeKey struct {
	name  string
	topic bool
}

// route is where a destination's messages go, and under what policy.
type route struct {
	policy *queue.Policy
	// targets is a topic's subscriptions, in the order of their names.
	targets []*queue.Queue
}

func (m *Machine) route(name string, topic bool) route {
	if !topic {
		if q := m.queues.Peek(name); q != nil {
			return route{policy: q.Policy()}
		}
	}
	key := routeKey{name, topic}
	if r := m.routes[key]; r != nil {
		return *r
	}
	policy := m.policy.Resolve(queue.PolicyName(name))
	r := &route{policy: &policy}
	for _, q := range m.subscriptions {
		if topic && feeds(name, q) {
			r.targets = append(r.targets, q)
		}
	}
	if len(m.routes) == maxRoutes {
		clear(m.routes)
	}
	m.routes[key] = r
	return *r
}

// PolicyOf returns the policy of a queue or a topic, which need not exist, for reading only.
func (m *Machine) PolicyOf(name string) *queue.Policy { return m.route(name, false).policy }

// shares counts the references to a message that went to several subscriptions.
type shares struct{ count int }

func (s *shares) Code(c *codec.Coder) { codec.Int(c, &s.count) }

func (m *Machine) fanOut(targets []*queue.Queue, key queue.Key, ref queue.Ref, at int64) {
	if len(targets) > 1 {
		ref.Flags |= queue.Shared
		m.shares.Insert(ref.ID, &shares{count: len(targets)})
	}
	m.store.Retain(len(targets) * refWeight)
	for _, q := range targets {
		m.editQueue(q.Name)
		q.Counts.Published++
		if q.Kind == queue.Subscriber && !m.makeRoom(q, &ref) {
			q.Counts.Dropped++
			m.free(ref)
			continue
		}
		q.Add(&m.env, key, ref, at)
	}
}

// makeRoom drops a slow subscriber's oldest unsent messages until ref fits, if it can.
func (m *Machine) makeRoom(q *queue.Queue, ref *queue.Ref) bool {
	limit := cmp.Or(q.Policy().MemoryLimit, q.Policy().StoreLimit, subscriberBytes)
	if shared := m.meter(meterOf(ref.Is(queue.NonPersistent))).Limit; shared > 0 {
		limit = min(limit, shared/subscriberShare)
	}
	for q.Bytes() > 0 && q.Bytes()+ref.Size > limit {
		_, oldest, ok := q.TakeNext(&m.env)
		if !ok {
			return false
		}
		q.Counts.Dropped++
		m.free(oldest)
	}
	return true
}

// free drops one reference, and the message with the last.
func (m *Machine) free(ref queue.Ref) {
	if ref.Is(queue.Shared) {
		s := m.shares.Edit(ref.ID)
		if s.count--; s.count > 0 {
			return
		}
		m.shares.Delete(ref.ID)
	}
	*m.used(&ref) -= ref.Size
	m.bodies.Delete(ref.ID)
}
