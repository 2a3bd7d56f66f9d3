package fsm

import (
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/route"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// feeds is those that have messages, by the sources of their audiences.
type feeds struct {
	m      *Machine
	active map[destination.Name]activeFeed
	pages  *store.Table[queue.PageID, parcels, *parcels]
	// meter holds the metadata for every reference that is still to be added.
	meter *sat.Size
}

type activeFeed struct {
	*feed
	job *job
}

func openFeeds(m *Machine) *feeds {
	meter := m.root.usage.MetadataMeter(account.QueueMetadata)
	pages := store.Paged[queue.PageID, parcels](m.store, store.FeedPages, appendPageID).Metered(meter, weighParcels)
	return &feeds{m, map[destination.Name]activeFeed{}, pages, meter}
}

// push gives a message to the members that an audience has now.
func (fs *feeds) push(to *route.Audience, p parcel) {
	jobs := fs.m.jobs
	f, active := fs.active[to.Source]
	if !active {
		f.feed = &feed{source: to.Source, end: queue.FeedMark{Feed: fs.m.env.NewID()}}
		f.job = jobs.start(f.feed)
		fs.active[to.Source] = f
	}
	jobs.edit(f.job)
	if p.left = to.Len(); p.left <= narrow && active {
		jobs.pay(p.left + 1)
	} else if p.left <= narrow {
		jobs.pay(p.left*(2+visitSteps) + 2)
	}
	if f.tail = append(f.tail, p); len(f.tail) == parcelsPerPage {
		fs.pages.Insert(f.pageOf(f.end.Messages), new(f.tail))
		f.tail = nil
	}
	p.mark(&f.end)
	fs.meter.Add(p.weight.Times(p.left))
}

// endFor is the mark after the last message on a queue's feed, or zero if that has none.
func (fs *feeds) endFor(name destination.Name) queue.FeedMark {
	if len(fs.active) == 0 {
		return queue.FeedMark{}
	}
	source, _ := name.FedFrom()
	if f, active := fs.active[source]; active {
		return f.end
	}
	return queue.FeedMark{}
}

func (fs *feeds) ends() map[destination.Name]queue.FeedMark {
	ends := make(map[destination.Name]queue.FeedMark, len(fs.active))
	for source, f := range fs.active {
		ends[source] = f.end
	}
	return ends
}

// owedTo sums what a queue has coming.
func (fs *feeds) owedTo(q *queue.Queue) queue.FeedMark {
	end := fs.endFor(q.Name)
	return end.Since(q.Fed)
}

// owedBy counts a round as owed until it is over.
func (fs *feeds) owedBy(topic destination.Name) (copies int64, feeds int) {
	if len(fs.active) == 0 {
		return 0, 0
	}
	for _, audience := range fs.m.routes.To(destination.Destination{Name: topic, Topic: true}).Audiences {
		if f, active := fs.active[audience.Source]; active {
			copies, feeds = copies+(f.end.Messages-f.head)*int64(audience.Len()), feeds+1
		}
	}
	return copies, feeds
}

// firstFor returns the first messages that a queue has coming, without those on a page that is not in memory.
func (fs *feeds) firstFor(q *queue.Queue, limit int) (held []queue.Held) {
	owed := fs.owedTo(q).Messages
	if owed == 0 {
		return nil
	}
	source, _ := q.Name.FedFrom()
	f := fs.active[source]
	first := f.end.Messages - owed
	for at := first; at < first+min(owed, int64(limit)); at += parcelsPerPage - at%parcelsPerPage {
		if page := f.pageAt(at, fs.pages.Peek); page != nil {
			for _, p := range (*page)[at%parcelsPerPage:] {
				held = append(held, p.held(fs.m.root.now()))
			}
		}
	}
	return held[:min(len(held), limit)]
}

// cancelFor drops what a queue has coming, and counts it.
func (fs *feeds) cancelFor(q *queue.Queue) int64 {
	owed := fs.owedTo(q)
	fs.meter.Sub(owed.Weight)
	q.Counts.Published += owed.Messages
	q.Fed = fs.endFor(q.Name)
	return owed.Messages
}

// recountReserved is what the meter should hold for references that are still to be added.
func (fs *feeds) recountReserved() (reserved sat.Size) {
	for q := range fs.m.queues.table.All() {
		reserved.Add(fs.owedTo(q).Weight)
	}
	return reserved
}
