package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/search"
	"github.com/sluicemq/sluice/queue"
)

// KeyInfo describes one key of a queue.
type KeyInfo struct {
	Queue   string `json:"queue"`
	Key     string `json:"key"`
	Ready   int64  `json:"ready"`
	Delayed int64  `json:"delayed"`
	Unacked int64  `json:"unacked"`
	Bytes   int64  `json:"bytes"`
	// Limit is the queue's key_limit, or 0.
	Limit  int64 `json:"limit"`
	Paused bool  `json:"paused"`
	// Oldest is when the first of its ready messages was published.
	Oldest   time.Time `json:"oldest,omitzero"`
	HeldBack []Barrier `json:"held_back"`
	// Elsewhere has the retry queue, if there is one, and the dead-letter queue if the key has messages there.
	Elsewhere []KeyElsewhere `json:"elsewhere,omitempty"`
}

// KeyElsewhere is what a key has waiting in a queue that its messages go on to. A pause or a purge does not reach there.
type KeyElsewhere struct {
	Queue    string `json:"queue"`
	Messages int64  `json:"messages"`
	Retries  bool   `json:"retries,omitempty"`
}

func elsewhere(state fsm.View, p *auth.Permissions, name destination.Name, key queue.Key) (found []KeyElsewhere) {
	policy := state.PolicyOf(name)
	others := []destination.Name{destination.Name(policy.RetryQueue), destination.Name(policy.DeadLetter)}
	if policy.DeadLetter == "" {
		others = append(others, name.DeadLetter(), destination.SharedDeadLetter)
	}
	for i, other := range others {
		e := KeyElsewhere{Queue: string(other), Retries: i == 0}
		if q, exists := state.Queue(other); exists {
			lane := q.Lane(key)
			e.Messages = lane.Length + lane.Delayed
		}
		if other != "" && other != name && (e.Retries || e.Messages > 0) && p.Allows(access.View, other) {
			found = append(found, e)
		}
	}
	return found
}

// Key describes a key, which need have no messages.
func (c Messages) Key(ctx context.Context, name, key string) (info KeyInfo, err error) {
	queueName := destination.Name(name)
	query, err := search.Compile(queueName, &fsm.Filter{Key: queue.Key(key), State: queue.Unacked}, nil, sat.Time{})
	if err = cmp.Or(err, checkKey(key)); err != nil {
		return info, err
	}
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		if refused := p.Need(access.View, queueName); refused != nil {
			return refused
		}
		q, exists := state.Queue(queueName)
		if !exists {
			return fsm.NoQueue(queueName)
		}
		lane := q.Lane(queue.Key(key))
		info = KeyInfo{
			Queue: name, Key: key, Ready: lane.Length, Delayed: lane.Delayed, Bytes: lane.Bytes.Int64(), Limit: q.Policy().KeyLimit,
			Paused: lane.Paused, Oldest: timeOf(lane.Oldest.Published), HeldBack: keyBarriers(q, &lane),
			Elsewhere: elsewhere(state, p, queueName, lane.Key),
		}
		return nil
	})
	if err != nil {
		return info, c.Queues().hint(ctx, name, err)
	}
	s, err := c.searcher.Start(query, nil)
	for err == nil && !s.Done() {
		var held []fsm.Located
		held, err = s.Next(ctx)
		for i := range held {
			info.Unacked, info.Bytes = info.Unacked+1, info.Bytes+held[i].Ref.Size.Int64()
		}
	}
	return info, err
}
