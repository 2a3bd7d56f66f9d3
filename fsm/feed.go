package fsm

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// A topic's message is not put into its subscriptions by the command that publishes it. It goes on
// the feed of each audience, and a job takes it from there to every member. All that a queue gets
// from topics comes through its one feed, so it gets that in order. And a member's mark on the feed
// says what it has coming, so the messages count as its own, and hold its room, from their confirm.

const (
	// parcelsPerPage is how many messages of a feed are stored together.
	parcelsPerPage = 32
	// roundParcels is how many messages a member is given before the next has any. More would spare
	// visits, and keep the last member waiting longer.
	roundParcels = 1024
	// roundBytes ends a round sooner, or a subscriber that keeps up could be given more at once than it may hold.
	roundBytes = subscriberBytes / 8
	// narrow is the size of an audience whose steps a publish pays for.
	narrow = 32
)

// parcel is a message on a feed.
type parcel struct {
	key queue.Key
	ref queue.Ref
	at  sat.Time
	// weight is the metadata that is kept for each member, and left counts those that have not had it.
	weight sat.Size
	left   int
	// The rest is for members that want only some messages. Pushed is the last number that NewID had given out.
	verdicts queue.Verdicts
	topic    destination.Name
	pushed   uint64
}

func (p *parcel) Code(c *codec.Coder) {
	p.key.Code(c)
	p.ref.Code(c)
	p.at.Code(c)
	p.weight.Code(c)
	codec.Int(c, &p.left)
	p.verdicts.Code(c)
	codec.String(c, &p.topic)
	codec.Int(c, &p.pushed)
}

func (p *parcel) held(now sat.Time) queue.Held {
	if p.at.After(now) {
		return queue.Held{Key: p.key, Ref: p.ref, State: queue.Delayed, Due: p.at}
	}
	return queue.Held{Key: p.key, Ref: p.ref, State: queue.Ready}
}

// mark moves a mark past the parcel.
func (p *parcel) mark(m *queue.FeedMark) {
	m.Messages++
	m.Bytes.Add(p.ref.Size)
	m.Weight.Add(p.weight)
}

type parcels []parcel

func (ps *parcels) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.Records(c, (*[]parcel)(ps))
}

func weighParcels(_ int, ps *parcels) int {
	weight := queue.RecordWeight
	for i := range *ps {
		p := &(*ps)[i]
		weight += queue.RefWeight + len(p.key) + len(p.ref.Account) + len(p.topic) + len(p.verdicts.Matched)
	}
	return weight
}

// feed is the messages that one audience has coming. It lasts while there are any.
type feed struct {
	source destination.Name
	// end is the mark after the last message, and tail holds those that fill no page yet.
	end  queue.FeedMark
	tail parcels
	// The round is the messages from head up to roundEnd. The members before next have had them.
	head, roundEnd int64
	next           destination.Name
	swept          bool
}

func (*feed) jobKind() jobKind { return kindFeed }

func (f *feed) Code(c *codec.Coder) {
	codec.String(c, &f.source)
	f.end.Code(c)
	f.tail.Code(c)
	codec.Int(c, &f.head)
	codec.Int(c, &f.roundEnd)
	codec.String(c, &f.next)
	codec.Bool(c, &f.swept)
}

func (f *feed) weight() int { return len(f.source) + len(f.next) + weighParcels(0, &f.tail) }

func (f *feed) resume(m *Machine, j *job) { m.feeds.active[f.source] = activeFeed{f, j} }

func (f *feed) pageOf(position int64) queue.PageID {
	return queue.PageID{List: f.end.Feed, Number: uint64(position / parcelsPerPage)}
}

// pageAt returns the page of a position, which is the tail or what fetch gives.
func (f *feed) pageAt(position int64, fetch func(queue.PageID) *parcels) *parcels {
	if id := f.pageOf(position); id != f.pageOf(f.end.Messages) {
		return fetch(id)
	}
	return &f.tail
}

// from returns the parcels from a position to the end of its page, for changing.
func (f *feed) from(m *Machine, position int64) parcels {
	return (*f.pageAt(position, m.feeds.pages.Edit))[position%parcelsPerPage:]
}

func (f *feed) run(m *Machine) bool {
	for f.head < f.end.Messages {
		if f.head == f.roundEnd {
			f.roundEnd, f.next, f.swept = f.nextRoundEnd(m), "", false
		}
		if f.swept = f.swept || f.sweep(m); !f.swept || !f.clear(m) {
			return false
		}
	}
	delete(m.feeds.active, f.source)
	return true
}

func (f *feed) nextRoundEnd(m *Machine) int64 {
	end, last, size := f.head, min(f.head+roundParcels, f.end.Messages), sat.Size{}
	for end < last {
		page := f.from(m, end) // the sweep will change it, and so need not read it again
		for i := 0; i < len(page) && end < last; i++ {
			if size.Add(page[i].ref.Size); size.Exceeds(roundBytes) && end > f.head {
				return end
			}
			end++
		}
	}
	return end
}

// sweep gives the round to each member, and reports whether all have had it.
func (f *feed) sweep(m *Machine) bool {
	audience := m.routes.Audience(f.source)
	if audience == nil {
		return true
	}
	for name := range audience.From(f.next) {
		if f.next = name; !m.env.Step() || !f.serve(m, m.queues.edit(name)) {
			return false
		}
	}
	return true
}

func (f *feed) serve(m *Machine, q *queue.Queue) bool {
	if q.Fed.Feed != f.end.Feed {
		q.Fed = queue.FeedMark{Feed: f.end.Feed}
	}
	for q.Fed.Messages < f.roundEnd {
		page := f.from(m, q.Fed.Messages)
		for i := range page[:min(int64(len(page)), f.roundEnd-q.Fed.Messages)] {
			p := &page[i]
			if !m.env.Step() || !m.give(q, p) {
				return false
			}
			p.left--
			p.mark(&q.Fed)
			m.feeds.meter.Sub(p.weight)
		}
	}
	return true
}

// clear ends a round. What is left of it was for members that have been purged or deleted.
func (f *feed) clear(m *Machine) bool {
	for ; f.head < f.roundEnd; f.head++ {
		if !m.env.Step() {
			return false
		}
		if p := &f.from(m, f.head)[0]; p.left > 0 {
			m.messages.free(p.ref, p.left)
		}
		if (f.head+1)%parcelsPerPage == 0 {
			m.feeds.pages.Delete(f.pageOf(f.head))
		}
	}
	return true
}
