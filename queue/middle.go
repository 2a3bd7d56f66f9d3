package queue

import (
	"cmp"
	"slices"
	"sort"
)

// A FIFO is sorted by Place, so a message in its middle is found by halving.

// maxTrim bounds the empty pages that one removal deletes.
const maxTrim = 8

// seekSteps is what it costs to find a message in the middle of a FIFO, and take it out.
const seekSteps = 3

// minGap is the shortest run of empty pages that is deleted from the middle of a FIFO.
const minGap = 32

type refPage = Page[Ref, *Ref]

// stretch is the front, a page or the back of a FIFO.
type stretch struct {
	refs *[]Ref
	// page is nil at either end. Number says which of the pages it is: -1 for the front, and their count for the back.
	page   *refPage
	number int
}

// stretchOf returns the stretch in which a place belongs. Read is a table's Peek or Edit.
func (f *fifo) stretchOf(place uint64, read func(PageID) *refPage) stretch {
	l := &f.refs
	switch {
	case l.short(), place <= l.front[len(l.front)-1].Place:
		return stretch{refs: &l.front, number: -1}
	case len(l.back) > 0 && place >= l.back[0].Place:
		return stretch{refs: &l.back, number: l.pages()}
	}
	found := stretch{refs: &l.back, number: l.pages()}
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

// after returns the stretch that follows one, which must not be the back.
func (f *fifo) after(s stretch, read func(PageID) *refPage) stretch {
	l, number := &f.refs, s.number+1
	if number == l.pages() {
		return stretch{refs: &l.back, number: number}
	}
	page := read(l.page(number))
	return stretch{&page.Items, page, number}
}

// from returns the first message from an index in a stretch on, for changing, or nil.
func (f *fifo) from(env *Env, s stretch, at int) *Ref {
	for ; at == len(*s.refs); at = 0 {
		if s.refs == &f.refs.back {
			return nil
		}
		s = f.after(s, env.RefPages.Edit)
		env.Spend(1)
	}
	return &(*s.refs)[at]
}

// cut takes out a message that is not the first.
func (f *fifo) cut(env *Env, s stretch, at int) Ref {
	l, ref := &f.refs, (*s.refs)[at]
	*s.refs = slices.Delete(*s.refs, at, at+1)
	if s.page == nil {
		return ref
	}
	s.page.vacated = max(s.page.vacated, ref.Place)
	if l.paged--; len(s.page.Items) == 0 && env.Stepwise() {
		f.closeUp(env, s.number)
	}
	for range maxTrim {
		if l.pages() == 0 || len(env.RefPages.Edit(l.page(0)).Items) > 0 {
			break
		}
		l.deleteFirstPage(env.RefPages)
	}
	return ref
}

// closeUp deletes the empty pages around one that has just been emptied, if they are many.
func (f *fifo) closeUp(env *Env, emptied int) {
	l, from, to := &f.refs, emptied, emptied+1
	empty := func(i int) bool { return 0 <= i && i < l.pages() && len(env.RefPages.Edit(l.page(i)).Items) == 0 }
	for emptied-from < minGap && empty(from-1) {
		from--
	}
	for to-emptied < minGap && empty(to) {
		to++
	}
	if env.Spend(1 + (to-from)/4); to-from >= minGap {
		l.deletePages(env.RefPages, from, to)
	}
}

// remove is take for a message whose turn it need not be. It must be there.
func (b *Backlog) remove(env *Env, h head, place uint64) (ref Ref) {
	if h.ref().Place == place {
		ref = b.pop(env, h)
	} else {
		s := h.fifo.stretchOf(place, env.RefPages.Edit)
		at, _ := s.index(place)
		if b.expiring {
			b.watchExpiry(env, h.key, h.fifo.from(env, s, at+1))
		}
		ref = h.fifo.cut(env, s, at)
		b.uncount(env, h, &ref)
	}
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
