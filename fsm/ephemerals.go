package fsm

import (
	"cmp"
	"maps"
	"slices"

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

// ephemerals is who holds what. Client ids are kept apart, since every connection has one and
// every new connection lists the temporaries.
type ephemerals struct {
	clientIDs, temporaries *store.Table[Ephemeral, registration, *registration]
	queues                 *queues
	effects                *Effects

	// The rest is derived.
	bySession      map[SessionID]map[Ephemeral]struct{}
	temporaryCount int
}

func openEphemerals(s *store.Store, queues *queues, effects *Effects) *ephemerals {
	appendKey := func(buf []byte, e Ephemeral) []byte { return append(append(buf, byte(e.Kind)), e.Name...) }
	keyOf := func(r *registration) Ephemeral { return r.name }
	es := &ephemerals{
		clientIDs:   store.Resident(s, store.ClientIDs, appendKey, keyOf),
		temporaries: store.Resident(s, store.Temporaries, appendKey, keyOf),
		queues:      queues,
		effects:     effects,
		bySession:   map[SessionID]map[Ephemeral]struct{}{},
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

func (es *ephemerals) of(e Ephemeral) *registration { return es.table(e).Peek(e) }

func (es *ephemerals) index(r *registration) {
	if es.bySession[r.session] == nil {
		es.bySession[r.session] = map[Ephemeral]struct{}{}
	}
	es.bySession[r.session][r.name] = struct{}{}
	if r.name.Kind != ClientID {
		es.temporaryCount++
	}
}

func (es *ephemerals) add(r *registration) *refusal.Error {
	switch kind, name := r.name.Kind, r.name.Destination().Name; {
	case kind != ClientID && es.temporaryCount >= maxTemporaries:
		return refusal.New(refusal.TooLarge, "the cluster has its limit of %d temporary queues and topics; delete those that are done with", maxTemporaries)
	case kind == TemporaryQueue && es.queues.full():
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

func (es *ephemerals) remove(session SessionID, e Ephemeral) {
	es.table(e).Delete(e)
	if delete(es.bySession[session], e); len(es.bySession[session]) == 0 {
		delete(es.bySession, session)
	}
	if e.Kind == ClientID {
		return
	}
	es.temporaryCount--
	gone := e.Destination()
	es.effects.Temporaries = append(es.effects.Temporaries, EphemeralChange{Destination: gone, Gone: true})
	if !gone.Topic && es.queues.peek(gone.Name) != nil {
		es.queues.delete(es.queues.edit(gone.Name))
	}
}

func (es *ephemerals) endSession(session SessionID) {
	for _, e := range slices.SortedFunc(maps.Keys(es.bySession[session]), func(a, b Ephemeral) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	}) {
		es.remove(session, e)
	}
}

func (es *ephemerals) endIncarnation(owner uint64) {
	var numbers []uint64
	for session := range es.bySession {
		if session.Owner == owner {
			numbers = append(numbers, session.Number)
		}
	}
	slices.Sort(numbers)
	for _, number := range numbers {
		es.endSession(SessionID{owner, number})
	}
}

// check refuses a temporary queue or topic that does not exist.
func (es *ephemerals) check(d destination.Destination) *refusal.Error {
	if !d.Name.IsTemporary() || es.of(Temporary(d)) != nil {
		return nil
	}
	return refusal.New(refusal.NotFound, "the temporary destination %q does not exist: it was deleted, or the connection that made it has ended", d.Name)
}
