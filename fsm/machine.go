package fsm

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/queue"
)

// Machine is one replica of the state.
type Machine struct {
	store *store.Store
	tables
	tenancies tenancies
	root      *root
	env       queue.Env
	coder     codec.Coder
	effects   Effects
	digest    digest

	// The rest is derived from the tables, or lasts for one entry.
	policy        *policy.Document
	quotas        map[string]*quota
	subscriptions []*queue.Queue
	routes        map[routeKey]*route
	queueCount    int
	queueAgenda   agenda
	lineAgenda    agenda
	waiters       map[Address]CounterID
	touched       map[string]*queue.Queue
	returned      []CounterID
	claims        []Claim
	frequent      frequent
}

// tables is every kind of stored record. A prefix keeps its meaning for good.
type tables struct {
	roots     *store.Table[struct{}, root, *root]
	documents *store.Table[struct{}, document, *document]
	queues    *store.Table[string, queue.Queue, *queue.Queue]
	consumers *store.Table[queue.ConsumerID, queue.Consumer, *queue.Consumer]
	purged    *store.Table[uint64, queue.Backlog, *queue.Backlog]
	tallies   *store.Table[string, tally, *tally]
	lines     *store.Table[CounterID, line, *line]
	permits   *store.Table[uint64, permit, *permit]
	users     *store.Table[string, User, *User]

	lanes     *store.Table[queue.LaneID, queue.Lane, *queue.Lane]
	shares    *store.Table[uint64, shares, *shares]
	producers *store.Table[string, producer, *producer]
	dedups    *store.Table[dedupID, dedup, *dedup]
	counters  *store.Table[CounterID, counter, *counter]
	chores    *store.Timeline[chore, *chore]
	bodies    *store.Bodies
}

// Open returns the machine whose state is on disk.
func Open(disk *store.Disk) (*Machine, error) {
	s := store.New(disk)
	m := &Machine{
		store:       s,
		routes:      map[routeKey]*route{},
		queueAgenda: newAgenda(),
		lineAgenda:  newAgenda(),
		waiters:     map[Address]CounterID{},
		touched:     map[string]*queue.Queue{},
	}
	m.roots = openRoots(s)
	m.documents = store.Resident(s, 'b', appendNothing, func(*document) struct{} { return struct{}{} }).Summed()
	m.queues = store.Resident(s, 'c', appendString, func(q *queue.Queue) string { return q.Name })
	m.consumers = store.Resident(s, 'd', appendConsumerID, func(c *queue.Consumer) queue.ConsumerID { return c.ID })
	m.purged = store.Resident(s, 'e', binary.BigEndian.AppendUint64, (*queue.Backlog).ID)
	m.tallies = store.Resident(s, 'f', appendString, func(t *tally) string { return t.quota }).Summed()
	m.lines = store.Resident(s, 'g', appendCounterID, func(l *line) CounterID { return l.id })
	m.permits = store.Resident(s, 'h', binary.BigEndian.AppendUint64, func(p *permit) uint64 { return p.id }).Summed()
	m.lanes = store.Paged[queue.LaneID, queue.Lane](s, 'i', appendLaneID)
	m.shares = store.Paged[uint64, shares](s, 'j', binary.BigEndian.AppendUint64)
	m.producers = store.Paged[string, producer](s, 'k', appendString)
	m.dedups = store.Paged[dedupID, dedup](s, 'l', appendDedupID)
	m.counters = store.Paged[CounterID, counter](s, 'm', appendCounterID).Summed()
	m.chores = store.NewTimeline[chore](s, 'n')
	m.env = queue.Env{
		Lanes:     m.lanes,
		RefPages:  store.Paged[queue.PageID, queue.Page[queue.Ref, *queue.Ref]](s, 'o', appendPageID),
		KeyPages:  store.Paged[queue.PageID, queue.Page[queue.Key, *queue.Key]](s, 'p', appendPageID),
		Timers:    store.NewTimeline[queue.Timer](s, 'q'),
		ScanLanes: m.scanLanes,
		LaneKeys:  m.laneKeys,
		Host:      host{m},
	}
	m.tenancies = openTenancies(s, 'r', 's')
	m.users = store.Resident(s, 't', appendString, func(u *User) string { return u.Name }).Summed()
	if m.root = m.roots.Peek(struct{}{}); m.root == nil {
		m.root = &root{nextMessage: 1}
	}
	m.bodies = store.NewBodies(s, m.root.nextMessage)
	m.env.Now = m.root.Time
	if err := m.derive(); err != nil {
		return nil, fmt.Errorf("reading the stored policy: %w", err)
	}
	return m, nil
}

// Stored returns the position of the state on disk, and reads nothing else.
func Stored(disk *store.Disk) Position {
	if stored := openRoots(store.New(disk)).Peek(struct{}{}); stored != nil {
		return stored.Position
	}
	return Position{}
}

func openRoots(s *store.Store) *store.Table[struct{}, root, *root] {
	return store.Resident(s, 'a', appendNothing, func(*root) struct{} { return struct{}{} })
}

func (m *Machine) derive() error {
	doc, err := m.documents.Peek(struct{}{}).parse()
	if err != nil {
		return err
	}
	m.usePolicy(doc)
	for _, q := range m.queues.Select(everything) {
		q.Open(doc.Resolve(queue.PolicyName(q.Name)))
		m.listQueue(q)
		m.queueAgenda.set(CounterID{Name: q.Name}, q.NextDue())
	}
	for c := range m.consumers.All() {
		m.queues.Peek(c.Queue).Attach(c)
	}
	for l := range m.lines.All() {
		m.lineAgenda.set(l.id, l.due)
		for _, w := range l.waiters {
			m.waiters[w.from] = l.id
		}
	}
	return nil
}

func (m *Machine) scanLanes(backlog uint64) iter.Seq2[queue.Key, *queue.Lane] {
	return func(yield func(queue.Key, *queue.Lane) bool) {
		m.lanes.Scan(queue.LaneID{Backlog: backlog}, queue.LaneID{Backlog: backlog + 1}, func(key []byte, lane *queue.Lane) bool {
			return yield(queue.Key(key[8:]), lane)
		})
	}
}

func everything[V any](*V) bool { return true }

func appendNothing(buf []byte, _ struct{}) []byte { return buf }

func appendString(buf []byte, s string) []byte { return append(buf, s...) }

func appendConsumerID(buf []byte, id queue.ConsumerID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, id.Owner), id.Number)
}

func appendPageID(buf []byte, id queue.PageID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, id.List), id.Number)
}

func appendLaneID(buf []byte, id queue.LaneID) []byte {
	return append(binary.BigEndian.AppendUint64(buf, id.Backlog), id.Key...)
}

// Names hold no control characters, so a zero byte ends one.
func appendCounterID(buf []byte, id CounterID) []byte {
	return append(append(append(buf, id.Name...), 0), id.Key...)
}

func appendDedupID(buf []byte, id dedupID) []byte { return appendCounterID(buf, CounterID(id)) }
