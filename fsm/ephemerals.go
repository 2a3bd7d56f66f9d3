package fsm

import (
	"cmp"
	"slices"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// maxTemporaries bounds those of a cluster, whose records stay in memory.
const maxTemporaries = maxQueues

// registration is a session's hold on an Ephemeral.
type registration struct {
	name    Ephemeral
	session SessionID
	user    string
}

func (r *registration) Code(c *codec.Coder) {
	codeEphemeral(c, &r.name)
	codec.Int(c, &r.session.Owner)
	codec.Int(c, &r.session.Number)
	codec.String(c, &r.user)
}

func registeredBefore(a, b *registration) bool {
	return cmp.Or(cmp.Compare(a.session.Owner, b.session.Owner), cmp.Compare(a.session.Number, b.session.Number),
		cmp.Compare(a.name.Kind, b.name.Kind), cmp.Compare(a.name.Name, b.name.Name)) < 0
}

// sessions is one session, or all those of a node's incarnation.
type sessions struct {
	owner, number uint64
	all           bool
}

func only(id SessionID) sessions { return sessions{owner: id.Owner, number: id.Number} }

// ephemerals is who holds what. Client ids are kept apart, since every connection has one and
// every new connection lists the temporaries.
type ephemerals struct {
	clientIDs, temporaries *store.Table[Ephemeral, registration, *registration]
	queues                 *queues
	effects                *Effects

	// The rest is derived.
	bySession *btree.BTreeG[*registration]
	// ending counts the jobs that are removing the names of some sessions.
	ending         map[sessions]int
	temporaryCount int
}

func openEphemerals(s *store.Store, queues *queues, effects *Effects) *ephemerals {
	appendKey := func(buf []byte, e Ephemeral) []byte { return append(append(buf, byte(e.Kind)), e.Name...) }
	keyOf := func(r *registration) Ephemeral { return r.name }
	meter := queues.root.usage.MetadataMeter(account.QueueMetadata)
	weigh := func(keyBytes int, r *registration) int { return queue.RecordWeight + 2*keyBytes + len(r.user) }
	es := &ephemerals{
		clientIDs:   store.Resident(s, store.ClientIDs, appendKey, keyOf).Metered(meter, weigh),
		temporaries: store.Resident(s, store.Temporaries, appendKey, keyOf).Metered(meter, weigh),
		queues:      queues,
		effects:     effects,
		bySession:   btree.NewG(16, registeredBefore),
		ending:      map[sessions]int{},
	}
	for r := range es.clientIDs.All() {
		es.index(r)
	}
	for r := range es.temporaries.All() {
		es.index(r)
	}
	return es
}

func (es *ephemerals) table(e Ephemeral) *store.Table[Ephemeral, registration, *registration] {
	if e.Kind == ClientID {
		return es.clientIDs
	}
	return es.temporaries
}

// of returns nil for a name that is free, which it is as soon as its session has ended.
func (es *ephemerals) of(e Ephemeral) *registration {
	r := es.table(e).Peek(e)
	if r != nil && es.ending[only(r.session)]+es.ending[sessions{owner: r.session.Owner, all: true}] > 0 {
		return nil
	}
	return r
}

func (es *ephemerals) index(r *registration) {
	es.bySession.ReplaceOrInsert(r)
	if r.name.Kind != ClientID {
		es.temporaryCount++
	}
}

func (es *ephemerals) add(r *registration) *refusal.Error {
	if ended := es.table(r.name).Peek(r.name); ended != nil {
		es.remove(ended)
	}
	switch kind, name := r.name.Kind, r.name.Destination().Name; {
	case kind != ClientID && es.temporaryCount >= maxTemporaries:
		return refusal.New(refusal.TooLarge, "the cluster has its limit of %d temporary queues and topics; delete those that are done with", maxTemporaries)
	case kind == TemporaryQueue && !es.queues.makeRoom(1):
		return tooManyQueues(name)
	case kind == TemporaryQueue:
		es.queues.need(name, queue.Plain)
	}
	es.table(r.name).Put(r.name, r)
	es.index(r)
	if r.name.Kind != ClientID {
		es.effects.Temporaries = append(es.effects.Temporaries, EphemeralChange{Destination: r.name.Destination()})
	}
	return nil
}

func (es *ephemerals) remove(r *registration) {
	e := r.name
	es.table(e).Delete(e)
	es.bySession.Delete(r)
	if e.Kind == ClientID {
		return
	}
	es.temporaryCount--
	gone := e.Destination()
	es.effects.Temporaries = append(es.effects.Temporaries, EphemeralChange{Destination: gone, Gone: true})
	if !gone.Topic && es.queues.peek(gone.Name) != nil {
		es.queues.delete(es.queues.edit(gone.Name), false)
	}
}

// end removes the names of some sessions for as long as there are steps, and reports whether that was all.
func (es *ephemerals) end(env *queue.Env, of sessions) (done bool) {
	for r := es.first(of); r != nil; r = es.first(of) {
		if !env.Step() {
			return false
		}
		es.remove(r)
	}
	if es.ending[of]--; es.ending[of] == 0 {
		delete(es.ending, of)
	}
	return true
}

func (es *ephemerals) first(of sessions) (first *registration) {
	es.bySession.AscendGreaterOrEqual(&registration{session: SessionID{of.owner, of.number}}, func(r *registration) bool {
		if r.session.Owner == of.owner && (of.all || r.session.Number == of.number) {
			first = r
		}
		return false
	})
	return first
}

// sortedTemporaries lists those whose sessions have not ended.
func (es *ephemerals) sortedTemporaries() (all []destination.Destination) {
	for r := range es.temporaries.All() {
		if es.of(r.name) != nil {
			all = append(all, r.name.Destination())
		}
	}
	slices.SortFunc(all, func(a, b destination.Destination) int {
		return cmp.Or(cmp.Compare(Temporary(a).Kind, Temporary(b).Kind), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// check refuses a temporary queue or topic that does not exist.
func (es *ephemerals) check(d destination.Destination) *refusal.Error {
	if !d.Name.IsTemporary() || es.of(Temporary(d)) != nil {
		return nil
	}
	return refusal.New(refusal.NotFound, "the temporary destination %q does not exist: it was deleted, or the connection that made it has ended", d.Name)
}
