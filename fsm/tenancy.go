package fsm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// TemporaryPrefix starts the name of every temporary queue and topic, and of no other. So a
// publish to one that is gone can be told from the first publish to a new queue.
const TemporaryPrefix = "$temp."

// maxTemporaries bounds those of a cluster, whose records stay in memory.
const maxTemporaries = maxQueues

// IsTemporary reports whether a queue or topic of this name lasts only as long as a session.
func IsTemporary(name string) bool { return strings.HasPrefix(name, TemporaryPrefix) }

// Tenant names a session by its node's incarnation and that node's own number for it.
type Tenant struct{ Owner, Session uint64 }

// TitleKind is a kind of thing that one session at a time can hold.
type TitleKind uint8

// The kinds.
const (
	ClientID TitleKind = iota
	TemporaryQueue
	TemporaryTopic
)

// Title is one such thing.
type Title struct {
	Kind TitleKind
	Name string
}

// TemporaryTitle is the title to a temporary queue or topic.
func TemporaryTitle(name string, topic bool) Title {
	if topic {
		return Title{TemporaryTopic, name}
	}
	return Title{TemporaryQueue, name}
}

// Code lists the stored fields.
func (t *Title) Code(c *codec.Coder) {
	codec.Enum(c, &t.Kind, TemporaryTopic)
	codec.String(c, &t.Name)
}

func appendTitle(buf []byte, t Title) []byte { return append(append(buf, byte(t.Kind)), t.Name...) }

// tenancy is a session's hold on a title.
type tenancy struct {
	title  Title
	tenant Tenant
	user   string
}

func (t *tenancy) Code(c *codec.Coder) {
	t.title.Code(c)
	codec.Int(c, &t.tenant.Owner)
	codec.Int(c, &t.tenant.Session)
	codec.String(c, &t.user)
}

// tenancies is who holds what. Client ids are kept apart, since every connection has one and
// every new connection lists the temporaries.
type tenancies struct {
	clientIDs, temporaries *store.Table[Title, tenancy, *tenancy]
	// The rest is derived.
	titles         map[Tenant]map[Title]struct{}
	temporaryCount int
}

func openTenancies(s *store.Store, clientIDs, temporaries store.Prefix) tenancies {
	titleOf := func(t *tenancy) Title { return t.title }
	ts := tenancies{
		clientIDs:   store.Resident(s, clientIDs, appendTitle, titleOf),
		temporaries: store.Resident(s, temporaries, appendTitle, titleOf),
		titles:      map[Tenant]map[Title]struct{}{},
	}
	for t := range ts.clientIDs.All() {
		ts.index(t)
	}
	for t := range ts.temporaries.All() {
		ts.index(t)
	}
	return ts
}

func (ts *tenancies) table(title Title) *store.Table[Title, tenancy, *tenancy] {
	if title.Kind == ClientID {
		return ts.clientIDs
	}
	return ts.temporaries
}

func (ts *tenancies) of(title Title) *tenancy { return ts.table(title).Peek(title) }

func (ts *tenancies) index(t *tenancy) {
	if ts.titles[t.tenant] == nil {
		ts.titles[t.tenant] = map[Title]struct{}{}
	}
	ts.titles[t.tenant][t.title] = struct{}{}
	if t.title.Kind != ClientID {
		ts.temporaryCount++
	}
}

// TitleChange is the coming or going of a temporary queue or topic.
type TitleChange struct {
	Title
	Gone bool
}

// Occupy gives a title to a session, and creates a temporary queue.
type Occupy struct {
	Session uint64
	Title   Title
	User    string
	// TakeOver evicts a session of the same user that holds it, with all else that it holds.
	TakeOver bool
}

func (*Occupy) kind() kind { return kindOccupy }

// Code lists the logged fields.
func (o *Occupy) Code(c *codec.Coder) {
	codec.Int(c, &o.Session)
	o.Title.Code(c)
	codec.String(c, &o.User)
	codec.Bool(c, &o.TakeOver)
}

func (o *Occupy) apply(m *Machine, from Address) {
	tenant := Tenant{from.Owner, o.Session}
	switch held := m.tenancies.of(o.Title); {
	case held == nil:
	case held.tenant == tenant:
		m.reply(from, nil)
		return
	case o.TakeOver && held.user == o.User:
		m.effects.Evictions = append(m.effects.Evictions, held.tenant)
		m.evict(held.tenant)
	default:
		m.reply(from, inUse(o.Title))
		return
	}
	m.reply(from, m.occupy(&tenancy{o.Title, tenant, o.User}))
}

func (m *Machine) occupy(t *tenancy) *refusal.Error {
	switch kind := t.title.Kind; {
	case kind != ClientID && m.tenancies.temporaryCount >= maxTemporaries:
		return refusal.New(refusal.TooLarge, "the cluster has its limit of %d temporary queues and topics; delete those that are done with", maxTemporaries)
	case kind == TemporaryQueue && m.queueCount >= maxQueues:
		return tooManyQueues(t.title.Name)
	case kind == TemporaryQueue:
		m.needQueue(t.title.Name, queue.Plain)
	}
	m.tenancies.table(t.title).Put(t.title, t)
	m.tenancies.index(t)
	if t.title.Kind != ClientID {
		m.effects.Temporaries = append(m.effects.Temporaries, TitleChange{Title: t.title})
	}
	return nil
}

func inUse(title Title) *refusal.Error {
	if title.Kind == ClientID {
		return refusal.New(refusal.InUse, "the client id %q is held by another connection; close that one, or choose another id", title.Name)
	}
	return refusal.New(refusal.InUse, "the temporary destination %q belongs to another connection, and only that one can create or delete it", title.Name)
}

// Vacate gives up one of a session's titles or, if Title has no name, all of them.
type Vacate struct {
	Session uint64
	Title   Title
}

func (*Vacate) kind() kind { return kindVacate }

// Code lists the logged fields.
func (v *Vacate) Code(c *codec.Coder) {
	codec.Int(c, &v.Session)
	v.Title.Code(c)
}

func (v *Vacate) apply(m *Machine, from Address) {
	var refused *refusal.Error
	switch tenant, held := (Tenant{from.Owner, v.Session}), m.tenancies.of(v.Title); {
	case v.Title.Name == "":
		m.evict(tenant)
	case held == nil:
	case held.tenant == tenant:
		m.vacate(tenant, v.Title)
	default:
		refused = inUse(v.Title)
	}
	m.reply(from, refused)
}

func (m *Machine) vacate(tenant Tenant, title Title) {
	ts := &m.tenancies
	ts.table(title).Delete(title)
	if delete(ts.titles[tenant], title); len(ts.titles[tenant]) == 0 {
		delete(ts.titles, tenant)
	}
	if title.Kind == ClientID {
		return
	}
	ts.temporaryCount--
	m.effects.Temporaries = append(m.effects.Temporaries, TitleChange{Title: title, Gone: true})
	if title.Kind == TemporaryQueue && m.queues.Peek(title.Name) != nil {
		m.deleteQueue(m.editQueue(title.Name))
	}
}

func (m *Machine) evict(tenant Tenant) {
	for _, title := range slices.SortedFunc(maps.Keys(m.tenancies.titles[tenant]), func(a, b Title) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	}) {
		m.vacate(tenant, title)
	}
}

func (m *Machine) evictAll(owner uint64) {
	var sessions []uint64
	for tenant := range m.tenancies.titles {
		if tenant.Owner == owner {
			sessions = append(sessions, tenant.Session)
		}
	}
	slices.Sort(sessions)
	for _, session := range sessions {
		m.evict(Tenant{owner, session})
	}
}

// checkTemporary refuses the name of a temporary queue or topic that does not exist.
func (m *Machine) checkTemporary(name string, topic bool) *refusal.Error {
	if !IsTemporary(name) || m.tenancies.of(TemporaryTitle(name, topic)) != nil {
		return nil
	}
	return refusal.New(refusal.NotFound, "the temporary destination %q does not exist: it was deleted, or the connection that made it has ended", name)
}

// HoldsTemporary reports whether the temporaries of a name exist, and are all the user's.
func (m *Machine) HoldsTemporary(user, name string) bool {
	q, topic := m.tenancies.of(TemporaryTitle(name, false)), m.tenancies.of(TemporaryTitle(name, true))
	return (q != nil || topic != nil) && (q == nil || q.user == user) && (topic == nil || topic.user == user)
}

// Temporaries lists the temporary queues and topics.
func (m *Machine) Temporaries() (titles []Title) {
	for _, t := range m.tenancies.temporaries.Select(everything) {
		titles = append(titles, t.title)
	}
	return titles
}
