package broker

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// Stats is a copy of the node's own figures.
type Stats struct {
	Connections, Consumers, BlockedProducers int
	// The two meters share Config.MemoryLimit.
	ProducerMemory, ConsumerMemory limits.Meter
}

// Stats copies them.
func (b *Broker) Stats() Stats {
	b.replica.Lock()
	defer b.replica.Unlock()
	s := Stats{Connections: b.sessions.connections, Consumers: len(b.consumers), ProducerMemory: b.memory.producers, ConsumerMemory: b.memory.consumers}
	s.ProducerMemory.Used += int64(b.memory.frames.Used())
	s.BlockedProducers = b.admission.blocked.Len()
	return s
}

// ConsumerStats is one consumer as its node sees it.
type ConsumerStats struct {
	Connection       ConnectionID
	Login            *auth.Login
	Paced, Selective bool
	// For one that is not paced, Workers and Running are inferred from its acks.
	Prefetch, Workers, Running, Buffered int
	// MaxUnacked is the node's limit on what one consumer holds, if this one is at it, and otherwise 0.
	MaxUnacked int
	// RunningFor and BufferedFor are the longest that a message has now been in that state.
	RunningFor, BufferedFor time.Duration
	// Oldest is the id of the first message that it holds, which it has had for HeldFor.
	Oldest  uint64
	HeldFor time.Duration
	// HeldBack says that it waits for a quota or a breaker to admit another run of a message that has failed.
	HeldBack bool
	// Crowd is nil unless it names its process, and that has finished some messages.
	Crowd *CrowdStats
	WorkStats
}

// reader is a consumer under the name of a queue that it reads.
type reader struct {
	queue destination.Name
	*consumer
}

func (r reader) before(other reader) bool {
	return r.queue < other.queue || r.queue == other.queue && r.number < other.number
}

// ConsumersOf describes this node's consumers of a queue, up to limit of them.
func (b *Broker) ConsumersOf(name destination.Name, limit int) (found []ConsumerStats) {
	b.replica.Lock()
	defer b.replica.Unlock()
	members, busy := map[*crowd][]int{}, map[*crowd]int{}
	b.readers.AscendGreaterOrEqual(reader{name, new(consumer)}, func(r reader) bool {
		if r.queue != name {
			return false
		}
		if r.crowd != nil {
			members[r.crowd] = append(members[r.crowd], len(found))
			busy[r.crowd] += min(r.len(), 1)
		}
		found = append(found, r.stats(b.replica.Now()))
		return len(found) < limit
	})
	for crowd, indexes := range members {
		stats := crowd.stats(busy[crowd], b.replica.Now())
		for _, i := range indexes {
			found[i].Crowd = stats
		}
	}
	return found
}

func (c *consumer) stats(now int64) ConsumerStats {
	s := ConsumerStats{
		Login: &c.session.identity.Login, Paced: c.paced, Selective: c.selective, Prefetch: c.prefetch,
		Workers: c.takenCount + c.idle, Running: c.takenCount, WorkStats: c.work.stats(now),
	}
	s.HeldBack = len(c.readmissions) > 0
	if c.session.connection {
		s.Connection = c.session.connectionID()
	}
	if c.len() > 0 && c.oldest().since != 0 {
		s.Oldest, s.HeldFor = c.oldest().id, time.Duration(max(now-c.oldest().since, 0))
	}
	var freeSince int64
	if !c.paced {
		// It can have started a message no earlier than it finished the one before.
		s.Workers, freeSince = c.credit.Workers, c.finishedAt
		s.Running = min(c.len(), s.Workers)
	}
	s.Buffered = c.len() - s.Running - len(c.standby)
	if s.Running > 0 && c.oldest().since != 0 {
		s.RunningFor = time.Duration(max(now-max(c.oldest().since, freeSince), 0))
	}
	if s.Buffered > 0 {
		if since := c.nth(s.Running).since; since != 0 {
			s.BufferedFor = time.Duration(max(now-since, 0))
		}
	}
	if most := c.session.broker.config.MaxUnacked; c.len() >= most {
		s.MaxUnacked = most
	}
	return s
}

// BlockedProducer is a producer that has found no room.
type BlockedProducer struct {
	Login *auth.Login
	// To is where its first message goes. It has no name if there is none.
	To    destination.Destination
	Cause *refusal.Error
	// Since is in log time, and Waiting counts the publications that wait.
	Since   int64
	Waiting int
}

// BlockedProducers lists those of this node that wait for room. It lets go of the lock now and then.
func (b *Broker) BlockedProducers() (found []BlockedProducer) {
	b.replica.Lock()
	listings := b.admission.blocked.Clone()
	b.replica.Unlock()
	producers := make([]*producer, 0, listings.Len())
	listings.Ascend(func(l listing) bool {
		producers = append(producers, l.producer)
		return true
	})
	found = make([]BlockedProducer, 0, len(producers))
	for some := range slices.Chunk(producers, visitsPerWatch) {
		b.replica.Lock()
		for _, p := range some {
			if p.waitlist != nil && len(p.waiting) > 0 && len(p.waiting[0].command.Messages) > 0 {
				blocked := p.waiting[0].blocked(p.waitlist.cause, p.waiting[0].firstSent)
				blocked.Waiting = len(p.waiting)
				found = append(found, blocked)
			}
		}
		b.replica.Unlock()
	}
	return found
}

func (pub *publication) blocked(cause *refusal.Error, since int64) BlockedProducer {
	blocked := BlockedProducer{Login: &pub.producer.session.identity.Login, Cause: cause, Since: since}
	if messages := pub.command.Messages; len(messages) > 0 {
		blocked.To = messages[0].Destination()
	}
	return blocked
}
