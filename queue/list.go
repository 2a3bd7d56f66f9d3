package queue

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
)

// pageLength is how many items of a list are stored and read together. Up to twice as many are
// read and written again with each use of their lane, which is what many short queues pay.
const pageLength = 32

// PageID names one page of one list.
type PageID struct{ List, Number uint64 }

// Code lists the stored fields.
func (id *PageID) Code(c *codec.Coder) {
	codec.Int(c, &id.List)
	codec.Int(c, &id.Number)
}

// Page is a stretch from the middle of a list.
type Page[T any, P codec.Pointer[T]] struct {
	Items []T
	// vacated is the last place that a message was taken from, so that even an empty page
	// says where in its FIFO it lies.
	vacated uint64
}

// Code lists the stored fields.
func (p *Page[T, P]) Code(c *codec.Coder) {
	codec.Records[T, P](c, &p.Items)
	codec.Int(c, &p.vacated)
}

// list is first in, first out, and of any length. Its two ends live in its owner's record,
// so a short list costs no more than that; each page between is written and read once.
type list[T any, P codec.Pointer[T]] struct {
	front []T
	// splits lists the pages that come before the numbered ones. They hold what was put back, so
	// one may be added anywhere among them.
	splits []PageID
	// The pages from first up to last belong to the list id, which is 0 until it needs one.
	id, first, last uint64
	// gaps are the runs of numbers between first and last that have no page any more, in order.
	gaps []gap
	// paged counts the items in all pages.
	paged int
	back  []T
}

func (l *list[T, P]) Code(c *codec.Coder) {
	codec.Records[T, P](c, &l.front)
	codec.Int(c, &l.id)
	codec.Int(c, &l.first)
	codec.Int(c, &l.last)
	codec.Int(c, &l.paged)
	codec.Records[T, P](c, &l.back)
	codec.AddedRecords(c, codec.Stepwise, &l.splits)
	codec.AddedRecords(c, codec.Stepwise, &l.gaps)
}

// The front is empty only when the whole list is.
func (l *list[T, P]) empty() bool { return len(l.front) == 0 }

func (l *list[T, P]) single() bool { return len(l.front) == 1 && l.short() }

// short reports whether the front is all of it.
func (l *list[T, P]) short() bool { return l.pages() == 0 && len(l.back) == 0 }

func (l *list[T, P]) pages() int {
	numbered := l.last - l.first
	for _, g := range l.gaps {
		numbered -= g.to - g.from
	}
	return len(l.splits) + int(numbered)
}

func (l *list[T, P]) page(i int) PageID {
	if i < len(l.splits) {
		return l.splits[i]
	}
	number := l.first + uint64(i-len(l.splits))
	for _, g := range l.gaps {
		if number < g.from {
			break
		}
		number += g.to - g.from
	}
	return PageID{l.id, number}
}

// deleteFirstPage leaves the count of paged items to the caller.
func (l *list[T, P]) deleteFirstPage(pages Table[PageID, Page[T, P]]) {
	if pages.Delete(l.page(0)); len(l.splits) > 0 {
		l.splits = l.splits[1:]
	} else {
		l.startAt(l.first + 1)
	}
}

func (l *list[T, P]) head() *T { return &l.front[0] }

func (l *list[T, P]) push(host Host, pages Table[PageID, Page[T, P]], item T) {
	if l.short() && len(l.front) < pageLength {
		l.front = append(l.front, item)
		return
	}
	if l.back = append(l.back, item); len(l.back) >= pageLength {
		l.pageBack(host, pages)
	}
}

func (l *list[T, P]) pageBack(host Host, pages Table[PageID, Page[T, P]]) {
	if l.id == 0 {
		l.id = host.NewID()
	}
	pages.Insert(PageID{l.id, l.last}, &Page[T, P]{Items: l.back})
	l.last++
	l.paged += len(l.back)
	l.back = nil
}

func (l *list[T, P]) pushFront(item T) { l.front = slices.Insert(l.front, 0, item) }

func (l *list[T, P]) pop(pages Table[PageID, Page[T, P]]) T {
	item := l.front[0]
	l.front = l.front[1:]
	for len(l.front) == 0 && l.pages() > 0 {
		l.front = pages.Edit(l.page(0)).Items
		l.paged -= len(l.front)
		l.deleteFirstPage(pages)
	}
	if len(l.front) == 0 {
		l.front, l.back = l.back, nil
	}
	return item
}
