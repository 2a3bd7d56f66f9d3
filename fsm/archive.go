package fsm

import (
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// A topic with keep_acked has an archive of its recent messages, whether or not it has subscriptions. The archive is given
// each message as that is published, and not by a feed. So a new subscription either finds a message there or is fed it.

// maxQueuesForArchives is how many queues the cluster may have and still make an archive. The rest is for those that cannot do without.
const maxQueuesForArchives = maxQueues * 4 / 5

// archives reports whether a topic keeps its messages now. Like any history, that claims no room, and gives way.
func (m *Machine) archives(topic destination.Name, policy *queue.Policy) bool {
	if policy.KeepAcked == 0 || topic.IsTemporary() || !m.env.Stepwise() {
		return false
	}
	return m.queues.peek(destination.Archive(topic)) != nil ||
		m.queues.table.Len() < maxQueuesForArchives && !m.accounts.Meters.Full(account.QueueMetadata)
}

// storeFor is messages.add for a message's holders, of which the archives have it at once.
func (m *Machine) storeFor(h *holders, msg *Message, at sat.Time) queue.Ref {
	if len(h.archived) == 0 {
		return m.messages.add(msg, h.count)
	}
	ref := m.messages.add(msg, h.count+len(h.archived)+1) // it must count as shared, even if nobody else has it yet
	m.messages.free(ref, 1)
	for _, topic := range h.archived {
		m.effects.Work.items++
		m.store.Retain(refWeight)
		m.queues.need(destination.Archive(topic), queue.Plain).Archive(m.env, queue.Key(msg.Key), ref, at)
	}
	return ref
}

// recovery gives a new subscription what the archives of its topics hold.
type recovery struct {
	queueRef
	// The subscription is fed the messages from the id firstFed on.
	firstFed uint64
	// It has come to this member of its list of topics, to that archive, and to that position there.
	member  int
	archive destination.Name
	at      queue.Position
}

func (m *Machine) startRecovery(q *queue.Queue) {
	q.BeginRecovery()
	m.jobs.start(&recovery{queueRef: refOf(q), firstFed: m.messages.bodies.NextID()})
}

func (*recovery) jobKind() jobKind { return kindRecovery }

func (r *recovery) Code(c *codec.Coder) {
	r.queueRef.Code(c)
	codec.Int(c, &r.firstFed)
	codec.Int(c, &r.member)
	codec.String(c, &r.archive)
	r.at.Code(c)
}

func (r *recovery) weight() int { return r.queueRef.weight() + len(r.archive) + len(r.at.Key) }

func (r *recovery) resume(m *Machine, _ *job) {
	if q := r.peek(m); q != nil {
		q.BeginRecovery()
	}
}

func (r *recovery) run(m *Machine) bool {
	q := r.edit(m)
	if q == nil {
		return true
	}
	for members := slices.Collect(r.name.Source().Members()); r.member < len(members); r.member++ {
		if !r.search(m, q, members[r.member], members[:r.member]) {
			return false
		}
		r.archive, r.at = "", queue.Position{}
	}
	q.EndRecovery()
	return true
}

// search goes through the archives that a pattern is the first to cover, and reports whether it came to their end.
func (r *recovery) search(m *Machine, q *queue.Queue, pattern destination.Name, earlier []destination.Name) bool {
	first := destination.Archive(destination.Name(pattern.Prefix()))
	for r.archive = max(r.archive, first); m.env.Step(); r.archive, r.at = r.archive+"\x00", (queue.Position{}) {
		archive := m.queues.table.From(r.archive)
		if archive == nil || !strings.HasPrefix(string(archive.Name), string(first)) || !pattern.IsPattern() && archive.Name != first {
			return true
		}
		if archive.Name != r.archive {
			r.archive, r.at = archive.Name, queue.Position{}
		}
		covers := func(pattern destination.Name) bool { return pattern.Matches(archive.Name.Source()) }
		if covers(pattern) && !slices.ContainsFunc(earlier, covers) && !r.read(m, q, archive) {
			break
		}
	}
	return false
}

// read reports whether it came to the end of an archive.
func (r *recovery) read(m *Machine, q, archive *queue.Queue) bool {
	for held := range archive.History.From(m.env, r.at) {
		if held.Ref.ID >= r.firstFed {
			break
		}
		if r.at = held.Position(); !m.env.Step() || !m.recover(q, &held) {
			return false
		}
	}
	return true
}

// recover passes over a message that has expired, or has no room. It reports false if the steps ran out first.
func (m *Machine) recover(q *queue.Queue, held *queue.Held) bool {
	ref, meters := &held.Ref, m.accounts.Meters
	if ref.Expires.DueBy(m.env.Now) || !ref.Is(queue.Shared) {
		return true
	}
	fits := !meters.Full(account.QueueMetadata) &&
		(m.messages.holders(ref, true).count > 0 || meters.Read(account.UsageID(ref.Is(queue.NonPersistent))).Fits(ref.Size.Int64()))
	if q.Kind != queue.Subscriber {
		fits = fits && meters.Read(account.QueueID(q.Name)).Fits(ref.Size.Int64())
	} else if fits = fits && m.makeRoom(q, ref); m.env.Steps < 0 {
		return false
	}
	switch {
	case !fits:
		q.Counts.Published, q.Counts.Dropped = q.Counts.Published+1, q.Counts.Dropped+1
	case q.Recover(m.env, held.Key, *ref):
		q.Counts.Published++
		m.store.Retain(refWeight)
		m.messages.reshare(ref, shares{}, shares{count: 1})
	}
	return true
}
