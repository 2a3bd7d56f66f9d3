package fsm

import (
	"fmt"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/route"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// Machine is one replica of the state. Each part keeps its own records, and commands join them up.
type Machine struct {
	store *store.Store
	roots *store.Table[struct{}, root, *root]
	root  *root

	documents *store.Table[struct{}, document, *document]
	policy    *policy.Document

	accounts   account.Accounts
	routes     *route.Table
	queues     *queues
	messages   *messages
	producers  producers
	ephemerals *ephemerals
	users      users
	chores     chores
	jobs       *jobs
	feeds      *feeds
	upkeep     *upkeep
	operations *operations
	revisions  revisions
	audit      *auditLog
	schedules  *schedules
	branches   *branches
	env        *queue.Env

	checkpoints checkpoints

	// The rest lasts for one entry.
	coder    codec.Coder
	frequent frequent
	claims   []account.Claim
	caps     caps
	oneEnd   [1]destination.Destination
	holders  holders
	room     room
	effects  Effects
	digest   digest
}

// Open returns the machine whose state is on disk.
func Open(disk *store.Disk) (*Machine, error) {
	s := store.New(disk)
	m := &Machine{store: s, roots: openRoots(s), documents: openDocuments(s), routes: route.NewTable()}
	if m.root = m.roots.Peek(struct{}{}); m.root == nil {
		m.root = &root{nextMessage: 1}
	}
	doc, err := m.documents.Peek(struct{}{}).parse()
	if err != nil {
		return nil, fmt.Errorf("reading the stored policy: %w", err)
	}
	m.env = openEnv(s, m.root, host{m})
	m.env.Mourn = host{m}.Mourn
	m.accounts = account.Open(s, &m.root.usage, host{m})
	m.usePolicy(doc)
	m.chores = openChores(s, m.root, host{m})
	m.jobs = openJobs(m)
	m.messages = openMessages(s, m.root, m.chores)
	m.feeds = openFeeds(m)
	m.upkeep, m.operations = newUpkeep(m), openOperations(m)
	m.queues = openQueues(m)
	m.branches = openBranches(m)
	m.operations.resume()
	m.producers = openProducers(s, m.root, m.chores, m.accounts.Meters)
	m.ephemerals = openEphemerals(s, m.queues, &m.effects)
	m.users = openUsers(s)
	m.checkpoints = openCheckpoints(m)
	m.audit = openAuditLog(m)
	m.schedules = openSchedules(m)
	m.revisions.reviews = map[string]*job{}
	for _, j := range m.jobs.stored.Sorted() {
		j.resume(m, j)
	}
	m.queues.indexAll()
	if !m.env.Stepwise() { // the meters are not stored yet
		for meter, total := range s.Reweigh() {
			*meter = total
		}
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

// Store is for the one who decides when to write back, and how readers reach the disk.
func (m *Machine) Store() *store.Store { return m.store }
