package admin

import (
	"context"
	"iter"
	"strconv"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/search"
	"github.com/sluicemq/sluice/queue"
)

// maxCopies bounds what is shown of a message that a topic has given to many queues.
const maxCopies = 100

// FoundMessage is a message with where it is, and why.
type FoundMessage struct {
	Queue string `json:"queue"`
	PeekedMessage
	// HeldBack is empty only for an acked message.
	HeldBack []Barrier `json:"held_back"`
}

// Show finds a message by its number or its JMSMessageID, in the queues that the caller may read. A topic's
// message has a copy in each subscription.
func (c Messages) Show(ctx context.Context, id string) ([]FoundMessage, error) {
	number, _, err := search.ParseID(id)
	if err != nil {
		return nil, err
	}
	var all iter.Seq[queue.Stats]
	var may *auth.Permissions
	var lastID uint64
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		all, may, lastID = state.Queues(), p, state.LastID()
		return p.NeedAny(access.Read, access.Consume).OrNil()
	})
	if err != nil {
		return nil, err
	}
	stored := search.Stored{Found: true}
	if number != 0 {
		if stored, err = c.searcher.Stored(number); err != nil {
			return nil, err
		}
	}
	var found []FoundMessage
	// A message for a queue is in one place, and most often still there.
	single := number != 0 && !stored.Topic
	for name := range suspects(all, stored) {
		if found, err = c.showIn(ctx, name, id, may, found); err != nil {
			return nil, err
		}
		if single && len(found) > 0 || len(found) == maxCopies {
			break
		}
	}
	switch {
	case len(found) > 0:
		return found, nil
	case number > lastID:
		return nil, refusal.New(refusal.NotFound, "no message has had the id %d yet; check the id, and that this is the right cluster", number)
	}
	return nil, refusal.New(refusal.NotFound, "message %.200s is in no queue that you may read: it is in another, or has been acked, purged or dropped; "+
		"`sluice audit` shows purges, and a queue with keep_acked remembers what was acked", strconv.Quote(id))
}

// suspects yields the queues that may have a message, the likeliest first.
func suspects(all iter.Seq[queue.Stats], stored search.Stored) iter.Seq[destination.Name] {
	return func(yield func(destination.Name) bool) {
		var first destination.Name
		if !stored.Topic {
			first = stored.Name
		}
		if !stored.Found || first != "" && !yield(first) {
			return
		}
		for q := range all {
			if q.Name != first && q.Held()+q.Kept > 0 && !yield(q.Name) {
				return
			}
		}
	}
}

// showIn appends the copies in one queue.
func (c Messages) showIn(ctx context.Context, name destination.Name, id string, may *auth.Permissions, found []FoundMessage) ([]FoundMessage, error) {
	if c.replica.Read(func(state fsm.View) error { return may.NeedToPeek(state, name).OrNil() }) != nil {
		return found, nil //nolint:nilerr // To this caller the queue is not there.
	}
	query, err := search.Compile(name, &fsm.Filter{ID: id}, queue.States(), sat.Time{})
	if err != nil {
		return nil, err
	}
	page, err := c.peek(ctx, query, nil, maxCopies-len(found))
	for i := 0; err == nil && i < len(page.Messages); i++ {
		m := FoundMessage{Queue: string(name), PeekedMessage: page.Messages[i]}
		err = c.replica.Read(func(state fsm.View) error {
			q, exists := state.Queue(name)
			if !exists {
				return fsm.NoQueue(name)
			}
			m.HeldBack = barriersOf(q, &m.PeekedMessage)
			return nil
		})
		if err == nil {
			found = append(found, m)
		}
	}
	if refusal.CodeOf(err) == refusal.NotFound {
		err = nil
	}
	return found, err
}
