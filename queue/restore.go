package queue

import (
	"cmp"
	"slices"
)

// maxStretch is the length at which a stretch that messages return to is cut up, so that putting
// one back costs the same however many came before.
const maxStretch = 2 * pageLength

// restore puts back a message that was leased, into the stretch where it belongs.
func (f *fifo) restore(env *Env, s stretch, ref Ref) {
	if !env.Stepwise() && s.refs != &f.refs.back && len(*s.refs) > maxStretch && ref.Place < (*s.refs)[len(*s.refs)-1].Place {
		env.returning.add(s.refs, ref)
	} else {
		at, _ := s.index(ref.Place)
		*s.refs = slices.Insert(*s.refs, at, ref)
	}
	if s.page != nil {
		f.refs.paged++
	}
	f.split(env, s)
}

// split cuts a long stretch into pages.
func (f *fifo) split(env *Env, s stretch) {
	l := &f.refs
	if len(*s.refs) <= maxStretch || !env.Stepwise() {
		return
	}
	if s.refs == &l.back {
		l.pageBack(env.Host, env.RefPages)
		return
	}
	rest, at := (*s.refs)[pageLength:], 0
	*s.refs = slices.Clone((*s.refs)[:pageLength])
	var vacated uint64
	if s.page == nil {
		l.paged += len(rest)
	} else {
		// Numbered pages leave no room between them, so those up to this one are listed instead.
		for at = s.number + 1; len(l.splits) < at; l.startAt(l.first + 1) {
			l.splits = append(l.splits, PageID{l.id, l.first})
		}
		vacated, s.page.vacated = s.page.vacated, 0
	}
	var added []PageID
	var page *refPage
	for refs := range slices.Chunk(rest, maxStretch/2+1) {
		page = &refPage{Items: slices.Clone(refs)}
		added = append(added, PageID{List: env.NewID()})
		env.RefPages.Insert(added[len(added)-1], page)
		env.Spend(1)
	}
	page.vacated = vacated
	l.splits = slices.Insert(l.splits, at, added...)
}

// returning holds the messages on their way back to a stretch that may not be cut up, as below the
// level Stepwise. They are merged into it together, since each alone would shift all the rest.
type returning map[*[]Ref][]Ref

// add keeps the stretch's first message true, which is all that is read of it before the merge.
func (r *returning) add(stretch *[]Ref, ref Ref) {
	if *r == nil {
		*r = returning{}
	}
	if first := &(*stretch)[0]; ref.Place < first.Place {
		*first, ref = ref, *first
	}
	(*r)[stretch] = append((*r)[stretch], ref)
}

func (r returning) merge() {
	for stretch, refs := range r {
		slices.SortFunc(refs, func(a, b Ref) int { return cmp.Compare(a.Place, b.Place) })
		old := len(*stretch)
		all := append(*stretch, refs...)
		for to := len(all) - 1; len(refs) > 0; to-- {
			if last := len(refs) - 1; all[old-1].Place > refs[last].Place {
				all[to], old = all[old-1], old-1
			} else {
				all[to], refs = refs[last], refs[:last]
			}
		}
		*stretch = all
	}
	clear(r)
}
