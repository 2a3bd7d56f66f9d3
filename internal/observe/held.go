package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/replica"
)

const (
	// heldTime bounds one request's search of lanes and retries.
	heldTime = 250 * time.Millisecond
	// A count that took longer than quickCount stands for restFactor times as long, however many ask.
	quickCount, restFactor = 25 * time.Millisecond, 4
)

// Held counts the messages that delivery quotas hold back, by quota and then by queue. It must not be altered.
type Held map[string]map[string]int

func (h Held) add(quota string, name destination.Name, messages int64) {
	if quota == "" || messages == 0 {
		return
	}
	if h[quota] == nil {
		h[quota] = map[string]int{}
	}
	h[quota][string(name)] += int(messages)
}

// holdups finds those messages. A count in the state would answer at once, but every publish and delivery
// would pay for it. Most queues wait as a whole, and say for what; only the others are searched.
// Its fields belong to whoever has put a token in turn.
type holdups struct {
	replica *replica.Replica
	turn    chan struct{}

	latest     Held
	restsUntil time.Time
	searches   map[destination.Name]*heldSearch
	// steps counts those of all searches, so that the one which has waited longest can go first.
	steps uint64
}

// Held searches the replica for a bounded time. A search that takes longer goes on with the next call,
// and the outcome of the one before it stands meanwhile.
func (o *Observer) Held(ctx context.Context) (Held, error) {
	hs := o.holdups
	select {
	case hs.turn <- struct{}{}:
		defer func() { <-hs.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began := time.Now()
	if began.Before(hs.restsUntil) {
		return hs.latest, nil
	}
	held, err := hs.review()
	if err == nil {
		err = hs.search(ctx, held)
	}
	if err != nil {
		return nil, err
	}
	if took := time.Since(began); took > quickCount {
		hs.restsUntil = time.Now().Add(restFactor * min(took, surveyTime))
	}
	hs.latest = held
	return held, nil
}

// standing is what one look shows of a queue.
type standing struct {
	name           destination.Name
	ready, delayed int64
	// wanted says that its messages would be delivered, but for the gates.
	wanted bool
	// whole says that all the ready wait for quota or, if that is empty, for a breaker. Some may if it is partly.
	whole, partly bool
	quota         string
	// retryQueue is set if its retries take a quota there.
	retryQueue destination.Name
}

func (s *standing) look(state fsm.View) {
	q, exists := state.Queue(s.name)
	if !exists {
		return
	}
	policy := q.Policy()
	if len(policy.DeliveryQuotas) > 0 {
		s.retryQueue = destination.Name(policy.RetryQueue)
	}
	wait, waits := q.Waiting()
	if !s.wanted || !waits && len(policy.DeliveryQuotas) == 0 {
		return
	}
	keyed := slices.DeleteFunc(gatesOf(state, s.name), func(g gate) bool { return !g.perKey })
	// Dispatch goes on from a key that must wait, so if the last to be tried had to, they all do.
	everyKey := len(keyed) == 1 && wait.Origin == "" && !policy.Ordered
	s.quota, s.whole = wait.Quota, waits && len(q.PausedKeys()) == 0 && (!wait.PerKey || everyKey)
	s.partly = waits || slices.ContainsFunc(keyed, func(g gate) bool { return g.quota != "" })
}

// review counts the queues that wait as a whole, and keeps a search for each that needs one.
func (hs *holdups) review() (Held, error) {
	hs.replica.Lock()
	all, quotas := hs.replica.State().Queues(), len(hs.replica.State().Policy().Quotas)
	hs.replica.Unlock()
	if quotas == 0 {
		hs.searches = nil
		return Held{}, nil
	}
	var queues []standing
	for q := range all {
		if wanted := q.Consumers > 0 && !q.Paused && q.Ready+q.Delayed > 0; wanted || q.Counts.Failed > 0 {
			queues = append(queues, standing{name: q.Name, ready: q.Ready, delayed: q.Delayed, wanted: wanted})
		}
	}
	for some := range slices.Chunk(queues, queuesPerLook) {
		err := hs.replica.Read(func(state fsm.View) error {
			for i := range some {
				some[i].look(state)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	hasRetries := map[destination.Name]bool{}
	for i := range queues {
		hasRetries[queues[i].retryQueue] = true
	}
	held, known := Held{}, hs.searches
	hs.searches = map[destination.Name]*heldSearch{}
	for _, q := range queues {
		parts := heldParts{lanes: q.ready > 0 && (q.partly || hasRetries[q.name]), retries: q.delayed > 0 && hasRetries[q.name]}
		if q.whole && (parts.retries || q.ready <= lanesPerLook) {
			held.add(q.quota, q.name, q.ready)
			parts.lanes = false
		}
		if !q.wanted || parts == (heldParts{}) {
			continue
		}
		s := known[q.name]
		if s == nil || s.parts != parts {
			s = &heldSearch{name: q.name, parts: parts}
		}
		// A long queue may wait as a whole only now and then. Its search keeps its place meanwhile, and that count to go on from.
		if s.spared = q.whole && parts.lanes; s.spared {
			s.counted = map[string]int64{q.quota: q.ready}
		}
		hs.searches[q.name] = s
	}
	return held, nil
}

func (hs *holdups) search(ctx context.Context, held Held) error {
	ctx, cancel := context.WithTimeout(ctx, heldTime)
	defer cancel()
	waiting := slices.SortedFunc(maps.Values(hs.searches), func(a, b *heldSearch) int { return cmp.Compare(a.stepped, b.stepped) })
	waiting = slices.DeleteFunc(waiting, func(s *heldSearch) bool { return s.spared })
	for ; len(waiting) > 0 && ctx.Err() == nil; waiting = waiting[1:] {
		s := waiting[0]
		hs.steps++
		s.stepped = hs.steps
		if done, err := s.step(hs.replica); err != nil {
			return err
		} else if !done {
			waiting = append(waiting, s)
		}
	}
	for _, s := range hs.searches {
		counts := s.counted
		if counts == nil {
			counts = s.counting
		}
		for quota, messages := range counts {
			held.add(quota, s.name, messages)
		}
	}
	return nil
}
