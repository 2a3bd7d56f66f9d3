package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

// A gap is the numbers from one up to another, whose pages were emptied and deleted. Without gaps, the
// message before a million purged ones would cost a read of each of their pages.
type gap struct{ from, to uint64 }

func (g *gap) Code(c *codec.Coder) {
	codec.Int(c, &g.from)
	codec.Int(c, &g.to)
}

// startAt moves the first number, which is never in a gap.
func (l *list[T, P]) startAt(number uint64) {
	if l.first = number; len(l.gaps) > 0 && l.gaps[0].from == number {
		l.first, l.gaps = l.gaps[0].to, l.gaps[1:]
	}
}

// deletePages deletes the pages from one index up to another, which must be empty.
func (l *list[T, P]) deletePages(pages Table[PageID, Page[T, P]], from, to int) {
	for i := from; i < to; i++ {
		pages.Delete(l.page(i))
	}
	listed := len(l.splits)
	if to > listed {
		l.addGap(gap{l.page(max(from, listed)).Number, l.page(to-1).Number + 1})
	}
	l.splits = slices.Delete(l.splits, min(from, listed), min(to, listed))
}

// addGap joins a gap with those that it touches.
func (l *list[T, P]) addGap(added gap) {
	l.gaps = slices.DeleteFunc(l.gaps, func(g gap) bool {
		touches := g.from <= added.to && added.from <= g.to
		if touches {
			added = gap{min(added.from, g.from), max(added.to, g.to)}
		}
		return touches
	})
	at := slices.IndexFunc(l.gaps, func(g gap) bool { return g.from > added.from })
	if at < 0 {
		at = len(l.gaps)
	}
	l.gaps = slices.Insert(l.gaps, at, added)
	l.startAt(l.first)
}
