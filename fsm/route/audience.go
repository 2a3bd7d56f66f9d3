package route

import (
	"cmp"
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/internal/destination"
)

const treeDegree = 16

// Audience is all the queues that are fed by exactly the same topics. It lasts while it has members.
type Audience struct {
	// Source is what [destination.Name.FedFrom] says of each member.
	Source  destination.Name
	members *btree.BTreeG[destination.Name]
}

// Len is the number of members.
func (a *Audience) Len() int { return a.members.Len() }

// From yields the members in the order of their names, from first on. None may come or go meanwhile.
func (a *Audience) From(first destination.Name) iter.Seq[destination.Name] {
	return func(yield func(destination.Name) bool) { a.members.AscendGreaterOrEqual(first, yield) }
}

// audiences finds an audience by its source, or by a topic that feeds it.
type audiences struct {
	bySource map[destination.Name]*Audience
	// byPattern has each audience of subscriptions under every member of its list.
	byPattern destination.Trie[map[*Audience]struct{}]
	// version changes whenever an audience begins or ends.
	version uint64
	// spareNodes is shared, as a list for each would outweigh a small audience.
	spareNodes *btree.FreeListG[destination.Name]
}

func newAudiences() audiences {
	return audiences{
		bySource:   map[destination.Name]*Audience{},
		spareNodes: btree.NewFreeListG[destination.Name](btree.DefaultFreeListSize),
	}
}

func (as *audiences) join(source, queue destination.Name) {
	a := as.bySource[source]
	if a == nil {
		a = &Audience{Source: source, members: btree.NewWithFreeListG(treeDegree, cmp.Less[destination.Name], as.spareNodes)}
		as.bySource[source] = a
		as.version++
		if queue.IsSubscription() {
			as.index(a)
		}
	}
	a.members.ReplaceOrInsert(queue)
}

func (as *audiences) leave(source, queue destination.Name) {
	a := as.bySource[source]
	if a == nil {
		return
	}
	if a.members.Delete(queue); a.Len() == 0 {
		delete(as.bySource, source)
		as.version++
		as.unindex(a)
	}
}

func (as *audiences) index(a *Audience) {
	for pattern := range a.Source.Members() {
		listing, ok := as.byPattern.Get(pattern)
		if !ok {
			listing = map[*Audience]struct{}{}
			as.byPattern.Put(pattern, listing)
		}
		listing[a] = struct{}{}
	}
}

func (as *audiences) unindex(a *Audience) {
	for pattern := range a.Source.Members() {
		listing, _ := as.byPattern.Get(pattern)
		if delete(listing, a); len(listing) == 0 {
			as.byPattern.Delete(pattern)
		}
	}
}

// of lists the audiences that a topic feeds, each once, in the order of their sources.
func (as *audiences) of(topic destination.Name) (fed []*Audience) {
	add := func(listing map[*Audience]struct{}) {
		for a := range listing {
			fed = append(fed, a)
		}
	}
	if topic.IsTemporary() { // which no wildcard covers
		listing, _ := as.byPattern.Get(topic)
		add(listing)
	} else {
		for listing := range as.byPattern.Matching(topic) {
			add(listing)
		}
	}
	if a := as.bySource[topic.VirtualSource()]; a != nil {
		fed = append(fed, a)
	}
	slices.SortFunc(fed, func(a, b *Audience) int { return cmp.Compare(a.Source, b.Source) })
	return slices.Compact(fed)
}
