package queue

import (
	"cmp"
	"slices"
	"sort"
)

// A FIFO is sorted by Place, so a message in its middle is found by halving.

// maxTrim bounds the empty pages that one removal deletes.
const maxTrim = 8

type refPage = Page[Ref, *Ref]

// stretch is the front, a page or the back of a FIFO.
type stretch struct {
	refs *[]Ref
	// page is nil at either end. Otherwise number says which of the pages it is.
	page   *refPage
	number int
}

// stretchOf returns the stretch in which a place belongs. Read is a table's Peek or Edit.
func (f *fifo) stretchOf(place uint64, read func(PageID) *refPage) stretch {
	l := &f.refs
	switch {
	case l.short(), place <= l.front[len(l.front)-1].Place:
		return stretch{refs: &l.front}
	case len(l.back) > 0 && place >= l.back[0].Place:
		return stretch{refs: &l.back}
	}
	found := stretch{refs: &l.back}
	sort.Search(l.pages(), func(i int) bool {
		page := read(l.page(i))
		candidate := stretch{&page.Items, page, i}
		if candidate.end() < place {
			return false
		}
		found = candidate
		return true
	})
	return found
}

// end is the last place that belongs in the stretch.
func (s stretch) end() (place uint64) {
	if refs := *s.refs; len(refs) > 0 {
		place = refs[len(refs)-1].Place
	}
	if s.page != nil {
		place = max(place, s.page.vacated)
	}
	return place
}

func (s stretch) index(place uint64) (at int, found bool) {
	return slices.BinarySearchFunc(*s.refs, place, func(ref Ref, place uint64) int { return cmp.Compare(ref.Place, place) })
}

// find returns the message at a place, or nil.
func (f *fifo) find(env *Env, place uint64) *Ref {
	s := f.stretchOf(place, env.RefPages.Edit)
	if at, found := s.index(place); found {
		return &(*s.refs)[at]
	}
	return nil
}

// remove takes out the message at a place, which must be there.
func (f *fifo) remove(env *Env, place uint64) Ref {
	l := &f.refs
	if l.head().Place == place {
		return l.pop(env.RefPages)
	}
	s := f.stretchOf(place, env.RefPages.Edit)
	at, _ := s.index(place)
	ref := (*s.refs)[at]
	*s.refs = slices.Delete(*s.refs, at, at+1)
	if s.page == nil {
		return ref
	}
	s.page.vacated = max(s.page.vacated, place)
	l.paged--
	for range maxTrim {
		if l.pages() == 0 || len(env.RefPages.Edit(l.page(0)).Items) > 0 {
			break
		}
		l.deleteFirstPage(env.RefPages)
	}
	return ref
}

// remove is take for a message whose turn it need not be.
func (b *Backlog) remove(env *Env, h head, place uint64) Ref {
	ref := h.fifo.remove(env, place)
	b.ready--
	b.bytes.Sub(ref.Size)
	emptied, parkedWith := h.fifo.refs.empty(), h.lane.parkedWith
	b.watchLane(env, h.key, h.lane)
	if emptied {
		b.tidy(env, ref.Priority, parkedWith)
	}
	return ref
}

// tidy follows the emptying of a lane out of turn, whose key cannot be taken from the middle
// of a rotation or a parking, and would stay for as long as nobody takes turns. Looking at two
// keys for each one left behind keeps those from outnumbering the keys in use.
func (b *Backlog) tidy(env *Env, priority uint8, parkedWith *ConsumerID) {
	for range 2 {
		if parkedWith != nil {
			b.unpark(env, *parkedWith, false)
		}
		if rotation := &b.rotations[priority]; !rotation.empty() {
			key := rotation.pop(env.KeyPages)
			lane := b.lane(env, key)
			lane.fifo(priority).rotating = false
			b.settleLane(env, key, lane)
		}
	}
}
