package search

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/periodic"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

const (
	// One hold of the replica's lock takes at most so many steps, and ends once it has met so many messages.
	stepsPerLook    = 256
	messagesPerLook = 512
	// Contents lie in the order of their ids, and lanes do not, so they are read in batches that are sorted by id.
	// The first is small, for a quick first page, and they grow up to largestBatch.
	firstBatch, largestBatch = 64, 1 << 16
	// smallBatch is the largest that needs none of a node's maxLarge turns, which bound the memory and the cores of all searches.
	smallBatch, maxLarge = 1024, 2
	// maxArriving bounds what is shown of the messages that a topic has yet to put into a queue.
	maxArriving = 1000
	arrivalPoll = 5 * time.Millisecond
)

// largeBuffers hold the candidates of a large batch, which may overshoot by one read.
var largeBuffers = sync.Pool{New: func() any { return new(make([]fsm.Located, 0, largestBatch+largestBatch/16)) }}

// Searcher starts the searches of one node.
type Searcher struct {
	replica *replica.Replica
	large   chan struct{}
}

// New returns the searcher of a replica.
func New(r *replica.Replica) *Searcher { return &Searcher{r, make(chan struct{}, maxLarge)} }

// Search is one pass through a queue. A message that moves meanwhile may be met twice, or not at all.
type Search struct {
	*Searcher
	query *Query
	walk  *queue.Walk
	batch int
	// Examined counts the messages that it has looked at.
	Examined int64
}

// Start begins after a position that the same query has found, or at the beginning if that is nil.
func (s *Searcher) Start(q *Query, after *queue.Position) (*Search, error) {
	scope := q.scope
	if scope.ID != 0 {
		stored, err := s.Stored(scope.ID)
		switch key := queue.Key(stored.Key); {
		case err != nil:
			return nil, err
		case !stored.Found, stored.Tracked && scope.Key != nil && *scope.Key != key:
			scope.States = nil
		case stored.Tracked:
			scope.Key = &key
		}
	}
	return &Search{Searcher: s, query: q, walk: scope.Walk(after), batch: firstBatch}, nil
}

// Stored is what a message's content says of where to look for it.
type Stored struct {
	// Found may still be set for a while after the message has gone.
	Found bool
	destination.Destination
	// Key is known if the message is Tracked.
	Key     string
	Tracked bool
}

// Stored reads it.
func (s *Searcher) Stored(id uint64) (stored Stored, err error) {
	var located [1]fsm.Located
	err = s.replica.Read(func(state fsm.View) error {
		located[0], stored.Tracked = state.Locate(queue.Held{Ref: queue.Ref{ID: id}}), state.Tracks(id)
		return nil
	})
	if err != nil {
		return stored, err
	}
	err = s.replica.Load(located[:], func(_ int, d *message.Delivery) {
		if d != nil {
			stored.Found, stored.Destination, stored.Key = true, d.Destination(), d.Key
		}
	})
	return stored, err
}

// Done reports whether it has come to the end.
func (s *Search) Done() bool { return s.walk.Done() }

// Next goes a bounded way further, and returns the matches there in the order of the walk. There may be none.
func (s *Search) Next(ctx context.Context) (found []fsm.Located, err error) {
	batch := s.batch
	if s.batch = min(4*batch, largestBatch); !s.query.ReadsContent() {
		batch = min(batch, smallBatch)
	}
	if batch > smallBatch {
		select {
		case s.large <- struct{}{}:
			defer func() { <-s.large }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		buffer := largeBuffers.Get().(*[]fsm.Located)
		defer largeBuffers.Put(buffer) // Sift returns copies
		found = *buffer
	}
	for until := s.Examined + int64(batch); err == nil && !s.Done() && s.Examined < until; {
		if err = ctx.Err(); err == nil {
			err = s.look(&found)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.Sift(s.query, found)
}

// look takes one read's worth of steps. The read is run again after each miss, and goes on where it was.
func (s *Search) look(found *[]fsm.Located) error {
	steps, until := 0, s.Examined+messagesPerLook
	return s.replica.Read(func(state fsm.View) error {
		q, exists := state.Queue(s.query.Queue)
		if !exists {
			return fsm.NoQueue(s.query.Queue)
		}
		for ; steps < stepsPerLook && s.Examined < until && !s.Done() && !q.Missed(); steps++ {
			met := s.walk.Step(q)
			s.Examined += int64(len(met))
			for i := range met {
				if s.query.MayMatch(&met[i]) {
					*found = append(*found, state.Locate(met[i]))
				}
			}
		}
		return nil
	})
}

// Sift keeps those of a query's candidates whose contents match. One whose content is gone does not.
func (s *Searcher) Sift(q *Query, candidates []fsm.Located) ([]fsm.Located, error) {
	if !q.ReadsContent() {
		return candidates, nil
	}
	type entry struct {
		id    uint64
		index int
	}
	byID, matches := make([]entry, len(candidates)), make([]bool, len(candidates))
	for i := range candidates {
		byID[i] = entry{candidates[i].Ref.ID, i}
	}
	slices.SortFunc(byID, func(a, b entry) int { return cmp.Compare(a.id, b.id) })
	some := make([]fsm.Located, 0, min(len(candidates), smallBatch))
	for entries := range slices.Chunk(byID, smallBatch) {
		some = some[:0]
		for _, e := range entries {
			some = append(some, candidates[e.index])
		}
		if err := s.replica.Load(some, func(i int, d *message.Delivery) { matches[entries[i].index] = d != nil && q.matches(d) }); err != nil {
			return nil, err
		}
	}
	var kept []fsm.Located
	for i := range candidates {
		if matches[i] {
			kept = append(kept, candidates[i])
		}
	}
	return kept, nil
}

// AwaitArrivals waits until topics have put into a queue all that they had for it, or until ctx ends. It
// reports whether they have.
func (s *Searcher) AwaitArrivals(ctx context.Context, name destination.Name) bool {
	confirmed := int64(-1)
	err := periodic.Until(ctx, arrivalPoll, func() (arrived bool) {
		s.replica.Lock()
		defer s.replica.Unlock()
		q, exists := s.replica.State().Queue(name)
		if !exists {
			return true
		}
		stats := q.Stats()
		if confirmed < 0 {
			confirmed = stats.Counts.Published
		}
		return stats.HasReceived(confirmed)
	})
	return err == nil
}

// Arriving returns the matches among the first messages that a topic has yet to put into the queue. They
// have no position.
func (s *Searcher) Arriving(q *Query) ([]fsm.Located, error) {
	var found []fsm.Located
	err := s.replica.Read(func(state fsm.View) error {
		found = nil
		for _, held := range state.Arriving(q.Queue, maxArriving) {
			if q.MayMatch(&held) {
				found = append(found, state.Locate(held))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.Sift(q, found)
}
