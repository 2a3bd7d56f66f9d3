package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/search"
	"github.com/sluicemq/sluice/queue"
)

const (
	// A summary looks at about maxSummarized messages, tells apart the first maxCounted groups that it
	// meets, and returns the maxDeadGroups largest. Reasons that quote an id are all different.
	maxSummarized = 100_000
	maxCounted    = 4096
	maxDeadGroups = 20
)

// DeadLetters sums up those in one queue.
type DeadLetters struct {
	// Groups has the largest first. Others counts the dead letters that are in none of them.
	Groups        []DeadGroup
	Total, Others int64
	// Partial says that the queue has more messages than were looked at.
	Partial bool
}

// DeadGroup is the dead letters that came from one queue for one reason.
type DeadGroup struct {
	Reason, Origin string
	Count          int64
	// Oldest is the lowest of their ids.
	Oldest uint64
}

// DeadLetters groups a queue's dead letters by reason and origin. It reads no contents.
func (c Messages) DeadLetters(ctx context.Context, name string) (DeadLetters, error) {
	queueName := destination.Name(name)
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error { return p.NeedToPeek(state, queueName).OrNil() })
	if err != nil {
		return DeadLetters{}, err
	}
	s, err := c.searchUnfinished(queueName)
	tally := deadTally{groups: map[[2]string]*DeadGroup{}}
	for err == nil && !s.Done() && s.Examined < maxSummarized {
		var found []fsm.Located
		found, err = s.Next(ctx)
		for i := range found {
			tally.add(&found[i].Ref)
		}
	}
	if err != nil {
		return DeadLetters{}, err
	}
	summary := tally.summary()
	summary.Partial = !s.Done()
	return summary, nil
}

// HasDeadLetters looks only at a queue's first messages, so a list can ask it of every row. It is
// false for a queue that the caller may not view.
func (c Queues) HasDeadLetters(ctx context.Context, name string) bool {
	queueName := destination.Name(name)
	if c.look(func(_ fsm.View, p *auth.Permissions) error { return p.Need(access.View, queueName).OrNil() }) != nil {
		return false
	}
	s, err := c.searchUnfinished(queueName)
	if err != nil {
		return false
	}
	first, _ := s.Next(ctx) // a queue that has gone has none
	return slices.ContainsFunc(first, func(l fsm.Located) bool { return l.Ref.IsDead() })
}

func (c *Caller) searchUnfinished(name destination.Name) (*search.Search, error) {
	query, err := search.Compile(name, &fsm.Filter{}, queue.LiveStates(), sat.Time{})
	if err != nil {
		return nil, err
	}
	return c.searcher.Start(query, nil)
}

type deadTally struct {
	groups map[[2]string]*DeadGroup
	total  int64
}

func (t *deadTally) add(ref *queue.Ref) {
	if !ref.IsDead() {
		return
	}
	t.total++
	reason, origin := ref.Note.Reason(), string(ref.Origin())
	if g := t.groups[[2]string{reason, origin}]; g != nil {
		g.Count, g.Oldest = g.Count+1, min(g.Oldest, ref.ID)
	} else if len(t.groups) < maxCounted {
		t.groups[[2]string{reason, origin}] = &DeadGroup{Reason: reason, Origin: origin, Count: 1, Oldest: ref.ID}
	}
}

func (t *deadTally) summary() DeadLetters {
	summary := DeadLetters{Total: t.total, Others: t.total}
	for _, g := range t.groups {
		summary.Groups = append(summary.Groups, *g)
	}
	slices.SortFunc(summary.Groups, func(a, b DeadGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Oldest, b.Oldest), cmp.Compare(a.Origin, b.Origin))
	})
	summary.Groups = summary.Groups[:min(len(summary.Groups), maxDeadGroups)]
	for _, g := range summary.Groups {
		summary.Others -= g.Count
	}
	return summary
}
