package broker

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// shownPerConnection bounds the consumers, and the temporaries, that are named for one connection.
const shownPerConnection = 16

// ConnectionStats is a connection, and what it holds.
type ConnectionStats struct {
	ID    ConnectionID
	Login *auth.Login
	// Since is in log time.
	Since int64
	// Readings are those of its Consumers that hold the most.
	Consumers int
	Readings  []Reading
	Unacked   Amount
	Blocked   Amount
	Permits   int
	// Temporaries are the first of TemporaryCount.
	TemporaryCount int
	Temporaries    []destination.Destination
}

// Amount is so many messages of so many bytes in all.
type Amount struct {
	Messages int
	Bytes    int64
}

// Reading is a consumer: what it reads, and what it has not settled.
type Reading struct {
	// Sources is one queue or subscription, unless the consumer named a list or a pattern.
	Sources []destination.Name
	Browses bool
	Unacked Amount
}

// ConnectionFilter picks connections. An empty field picks all.
type ConnectionFilter struct {
	User string
	// Queue is one that the connection consumes.
	Queue destination.Name
}

// Connections yields those that came after one, the oldest first. It holds the lock only for a few at
// a time, and never while it yields.
func (b *Broker) Connections(after ConnectionID, filter ConnectionFilter) iter.Seq[ConnectionStats] {
	return func(yield func(ConnectionStats) bool) {
		var some []ConnectionStats
		for more := true; more; {
			some, more = some[:0], false
			steps := visitsPerWatch
			b.replica.Lock()
			b.sessions.directory.after(after, func(s *Session) bool {
				after, steps = s.connectionID(), steps-1-len(s.consumers)
				if s.matches(filter) {
					stats := s.stats()
					some, steps = append(some, stats), steps-len(s.producers)-stats.TemporaryCount
				}
				more = steps <= 0
				return !more
			})
			b.replica.Unlock()
			for _, stats := range some {
				if !yield(stats) {
					return
				}
			}
		}
	}
}

func (s *Session) matches(filter ConnectionFilter) bool {
	if filter.User != "" && filter.User != s.identity.User {
		return false
	}
	if filter.Queue == "" {
		return true
	}
	for _, c := range s.consumers {
		if m, merges := c.feed.(*merge); c.queue == filter.Queue || merges && m.sources[filter.Queue] != nil {
			return true
		}
	}
	return false
}

func (s *Session) stats() ConnectionStats {
	b := s.broker
	stats := ConnectionStats{ID: s.connectionID(), Login: &s.identity.Login, Since: s.since, Consumers: len(s.consumers), Permits: len(s.permits)}
	var fullest []*consumer
	for _, c := range s.consumers {
		stats.Unacked.Messages += c.len()
		stats.Unacked.Bytes += c.bytes
		if at, _ := slices.BinarySearchFunc(fullest, c, holdsMore); at < shownPerConnection {
			fullest = slices.Insert(fullest[:min(len(fullest), shownPerConnection-1)], at, c)
		}
	}
	for _, c := range fullest {
		stats.Readings = append(stats.Readings, c.reading())
	}
	for _, p := range s.producers {
		stats.Blocked.Messages += len(p.waiting) + len(p.bounced)
	}
	stats.Blocked.Bytes = s.blocked
	if s.number != 0 {
		stats.Temporaries, stats.TemporaryCount = b.replica.State().TemporariesOf(fsm.SessionID{Owner: b.proposals.Owner(), Number: s.number}, shownPerConnection)
	}
	return stats
}

func holdsMore(a, b *consumer) int {
	return cmp.Or(cmp.Compare(b.len(), a.len()), cmp.Compare(a.id, b.id))
}

func (c *consumer) reading() Reading {
	r := Reading{Unacked: Amount{c.len(), c.bytes}}
	switch feed := c.feed.(type) {
	case *merge:
		r.Sources = feed.patterns
	case *browser:
		if r.Browses = true; len(feed.sources) > 0 {
			r.Sources = []destination.Name{feed.sources[0].queue}
		}
	default:
		r.Sources = []destination.Name{c.queue}
	}
	return r
}

// Disconnect ends a connection for an operator, and returns what it held. Its messages go back with
// no attempt spent.
func (b *Broker) Disconnect(id ConnectionID) (held ConnectionStats, found bool) {
	b.replica.Lock()
	defer b.replica.Unlock()
	s := b.sessions.directory.find(id)
	if s == nil || id.Node != b.replica.Name() {
		return held, false
	}
	held = s.stats()
	s.end(refusal.New(refusal.Canceled, "an operator closed this connection (%s), and its unacked messages have gone back; `sluice audit` says who", id), false)
	if s.disconnected = true; s.hangUp != nil {
		s.hangUp()
	}
	return held, true
}

// OnDisconnect names a function that is called once an operator has ended the session. Events
// reports that too, but not to a transport that is stuck writing to its client. The function runs
// under the broker's lock, and must not block.
func (s *Session) OnDisconnect(hangUp func()) {
	s.broker.replica.Lock()
	defer s.broker.replica.Unlock()
	if s.hangUp = hangUp; s.disconnected {
		hangUp()
	}
}
