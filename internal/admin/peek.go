package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/search"
	"github.com/sluicemq/sluice/queue"
)

// A peek is for a person to read, so a page is cut short.
const (
	MaxPeek   = 1000    // messages
	peekBytes = 2 << 20 // of their contents
)

// Page is some of a queue's messages.
type Page struct {
	Messages []PeekedMessage
	// Next leads the same filter to the next page. It is empty on the last.
	Next string
}

// Peek returns up to the filter's count of the messages that it chooses: the ready ones key by key, then the
// delayed, the unacked and, if the filter asks for them or has an id, the acked. After is a page's Next, or empty.
func (c Messages) Peek(ctx context.Context, name string, f fsm.Filter, after string) (Page, error) {
	queueName, now := destination.Name(name), sat.Time{}
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		if refused := p.NeedToPeek(state, queueName); refused != nil {
			return refused
		}
		if _, exists := state.Queue(queueName); !exists {
			return fsm.NoQueue(queueName)
		}
		now = sat.At(c.replica.Now())
		return nil
	})
	if err != nil {
		return Page{}, c.Queues().hint(ctx, name, err)
	}
	states := queue.LiveStates()
	switch {
	case f.Since > 0 && f.State != queue.Acked:
		return Page{}, refusal.New(refusal.BadRequest, "since is for acked messages; add the state acked, or use a selector on JMSTimestamp")
	case f.ID != "":
		states = queue.States()
	}
	query, err := search.Compile(queueName, &f, states, now)
	if err != nil {
		return Page{}, err
	}
	position, err := readCursor(after)
	if err != nil {
		return Page{}, err
	}
	return c.peek(ctx, query, position, int(min(cmp.Or(f.Count, MaxPeek), MaxPeek)))
}

func (c Messages) peek(ctx context.Context, query *search.Query, after *queue.Position, limit int) (Page, error) {
	first := pager{replica: c.replica, query: query, limit: limit}
	if err := first.fill(ctx, c.searcher, after); err != nil || len(first.missing) == 0 {
		return first.Page, err
	}
	// A content may have been acked just before it was read. Then its message is not met again.
	again := pager{replica: c.replica, query: query, limit: limit}
	err := again.fill(ctx, c.searcher, after)
	for _, id := range again.missing {
		if slices.Contains(first.missing, id) {
			c.replica.ReportUnreadable(id)
		}
	}
	return again.Page, err
}

// pager fills one page.
type pager struct {
	Page
	replica *replica.Replica
	query   *search.Query
	limit   int
	bytes   int64
	last    queue.Position
	seen    sightings
	// missing lists the messages that had no content.
	missing []uint64
}

func (p *pager) full() bool { return len(p.Messages) == p.limit || p.bytes > peekBytes }

func (p *pager) fill(ctx context.Context, searcher *search.Searcher, after *queue.Position) error {
	p.Messages, p.seen = []PeekedMessage{}, sightings{}
	arriving, err := searcher.Arriving(p.query) // first, or one that arrives meanwhile would be met nowhere
	if err != nil {
		return err
	}
	s, err := searcher.Start(p.query, after)
	for err == nil && !s.Done() && p.Next == "" {
		if p.full() && p.query.ReadsContent() { // whether there is another match could take the whole queue to tell
			p.Next = writeCursor(&p.last)
			return nil
		}
		var found []fsm.Located
		if found, err = s.Next(ctx); err == nil {
			err = p.add(slices.DeleteFunc(found, p.seen.repeats))
		}
	}
	if err != nil || p.Next != "" {
		return err
	}
	// What a topic has yet to put in the queue has no position, so the next page begins before it.
	last, walked := p.last, len(p.Messages)
	err = p.add(slices.DeleteFunc(arriving, func(l fsm.Located) bool {
		return slices.ContainsFunc(p.Messages[:walked], func(m PeekedMessage) bool { return m.ID == l.Ref.ID })
	}))
	if p.Next != "" {
		if p.Next = ""; walked > 0 {
			p.Messages, p.Next = p.Messages[:walked], writeCursor(&last)
		}
	}
	return err
}

// add reads one at a time, as any may be the one that uses up the room.
func (p *pager) add(found []fsm.Located) error {
	for i := range found {
		if p.full() {
			p.Next = writeCursor(&p.last)
			return nil
		}
		held := &found[i].Held
		err := p.replica.Load(found[i:i+1], func(_ int, d *message.Delivery) {
			if d == nil {
				p.missing = append(p.missing, held.Ref.ID)
				return
			}
			p.Messages, p.last = append(p.Messages, describeMessage(d, held, p.query.Queue)), held.Position()
			p.bytes += held.Ref.Size.Int64() - int64(max(len(d.Body)-maxPeekBody, 0))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sightings keeps a message from being shown twice, when it was leased or put off between two steps.
type sightings map[sighting]queue.State

// sighting tells apart the copies of a topic's message, which share its id and may meet in one queue.
type sighting struct {
	id, place uint64
	origin    destination.Name
}

func (seen sightings) repeats(l fsm.Located) bool {
	s := sighting{l.Ref.ID, l.Ref.Place, l.Ref.Origin()}
	if seen[s] == "" {
		seen[s] = l.State
	}
	return seen[s] != l.State
}

func writeCursor(p *queue.Position) string {
	data, _ := new(codec.Coder).Append(nil, p)
	return base64.RawURLEncoding.EncodeToString(data)
}

func readCursor(text string) (*queue.Position, error) {
	if text == "" {
		return nil, nil //nolint:nilnil // No position is the beginning.
	}
	var p queue.Position
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || new(codec.Coder).Decode(codec.Original, data, &p) != nil || !slices.Contains(queue.States(), p.State) {
		return nil, refusal.New(refusal.BadRequest, "%.40q leads to no page; pass on what the page before gave, unchanged", text)
	}
	return &p, nil
}
